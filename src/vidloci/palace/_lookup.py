"""Find nodes of the graph by what people call them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from vidloci.core import DETERMINER, VidlociError, bare, content_words, stem, words_of
from vidloci.palace._graph import Graph, Id, Interaction, Room, Thing, Zone

Named = TypeVar("Named", Room, Zone, Thing, Interaction)


class NotInGraph(VidlociError):
    """The graph has nothing of that name. `which` of its appearances was wanted."""

    def __init__(self, name: str, which: Literal["first", "last"] = "last") -> None:
        super().__init__(f"the palace has no object or zone called '{name}'")
        self.name = name
        self.which = which


@dataclass(frozen=True)
class LastSeen:
    name: str
    object_id: Id | None
    zone: Zone
    start_s: float
    end_s: float
    relations: tuple[str, ...]
    """Such as "on the table" and "right of the book"."""


def knows(graph: Graph, name: str) -> bool:
    return bool(_named(graph.zones, name) or _named(graph.objects, name) or _handlings(graph, name))


def zone_called(graph: Graph, name: str) -> Zone | None:
    """Exactly that: a zone called "dish rack" is not where a "rack" was left."""
    return next((zone for zone in graph.zones if bare(zone.name) == bare(name)), None)


def find_zone(graph: Graph, name: str) -> Zone:
    """Find a zone by its id, its name or its room's, or else by where a thing of that name was last seen."""
    if zones := [zone for zone in graph.zones if str(zone.id) == name] or _zones_of(graph, name):
        return zones[0]
    if seen := last_seen(graph, name):
        return seen.zone
    raise NotInGraph(name)


def first_time_s(graph: Graph, name: str) -> float:
    """Return when a thing was first handled or visited, or else first seen."""
    handled = [each.start_s for each in _handlings(graph, name)]
    visited = [start_s for zone in _zones_of(graph, name) for start_s, _ in zone.visits]
    seen = [each.start_s for thing in _named(graph.objects, name) for each in thing.sightings]
    if not (handled or visited or seen):
        raise NotInGraph(name, "first")
    return min(handled + visited or seen)


def last_seen(graph: Graph, name: str) -> LastSeen | None:
    return max(_appearances(graph, name), key=lambda each: (each.end_s, len(each.relations)), default=None)


def mentioned(nodes: Sequence[Named], text: str) -> list[Named]:
    """Return the nodes that a description names, in full or as "the pan" names a frying pan."""
    said = " ".join(["", *_stems(text), ""])
    in_full = [node for node in nodes if _is_said(_stems(_kind(node)), said)]
    other_nouns = set(map(_noun, nodes)) - set(map(_noun, in_full))
    nouns = {noun for noun in other_nouns if re.search(rf" {DETERMINER} {noun} ", said)}
    return in_full + [node for node in nodes if _noun(node) in nouns]


def _appearances(graph: Graph, name: str) -> Iterator[LastSeen]:
    zones = {zone.id: zone for zone in graph.zones}
    names = {thing.id: thing.name for thing in graph.objects}
    for handled in _handlings(graph, name):
        zone = _carried_to(graph, handled) or zones[handled.zone]
        yield LastSeen(handled.object, handled.object_id, zone, handled.start_s, handled.end_s, ())
    for thing in _named(graph.objects, name):
        for seen in thing.sightings:
            relations = tuple(f"{each.relation} the {names[each.object_id]}" for each in seen.relations)
            yield LastSeen(thing.name, thing.id, zones[seen.zone], seen.start_s, seen.end_s, relations)


def _carried_to(graph: Graph, handled: Interaction) -> Zone | None:
    entries = [(start_s, zone) for zone in graph.zones for start_s, _ in zone.visits]
    during = [entry for entry in entries if handled.start_s < entry[0] < handled.end_s]
    return max(during, key=lambda entry: entry[0])[1] if during else None


def _handlings(graph: Graph, name: str) -> list[Interaction]:
    return _named([each for each in graph.interactions if each.is_likely], name)


def _zones_of(graph: Graph, name: str) -> list[Zone]:
    """Return the zones of that name, or else a room's, with the busiest first."""
    rooms = {room.id for room in _named(graph.rooms, name)}
    if not rooms or zone_called(graph, name):
        return _named(graph.zones, name)
    inside = (zone for zone in graph.zones if zone.room in rooms)
    return sorted(inside, key=lambda zone: sum(start_s - end_s for start_s, end_s in zone.visits))


def _named(nodes: Sequence[Named], name: str) -> list[Named]:
    """Return the nodes called that.

    Failing those, in the other number; or else narrower kinds, as of "pan".
    """
    for form in (words_of, _stems):
        wanted = form(bare(name))
        if exact := [node for node in nodes if form(_name(node)) == wanted]:
            return exact
    stems = set(_stems(bare(name)))
    return [node for node in nodes if stems <= set(_stems(_name(node))) and _noun(node) in stems]


def _is_said(words: list[str], said: str) -> bool:
    # A name such as "can" is also a small word of English, and counts only as "the can".
    article = "" if content_words(" ".join(words)) else f" {DETERMINER}"
    return bool(words and re.search(rf"{article} {' '.join(words)} ", said))


def _name(node: Named) -> str:
    return bare(node.object if isinstance(node, Interaction) else node.name)


def _kind(node: Named) -> str:
    """Return its name, without what tells a zone from others like it."""
    return _name(node).split(" by the ")[0].rstrip(" 0123456789")


def _noun(node: Named) -> str:
    return "".join(_stems(_kind(node))[-1:])


def _stems(text: str) -> list[str]:
    return list(map(stem, words_of(text)))
