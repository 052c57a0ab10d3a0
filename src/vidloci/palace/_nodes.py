"""Small changes that reach through a whole graph."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import Any, TypeVar

from vidloci.core import Span
from vidloci.palace._graph import Edge, Graph, Id, Thing, Zone

AnyGraph = TypeVar("AnyGraph", bound=Graph)
_INSTANT_S = 0.01  # Times are rounded to this, and a sighting may have no length.


def changed(node: Any, **fields: Any) -> Any:
    return node.model_copy(update=fields)


def in_order(claims: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(sorted(claims, key=lambda each: each.start_s))


def shared_s(spans: Iterable[Span], others: Sequence[Span]) -> float:
    return sum(max(0, min(end, stop) - max(start, begin)) for start, end in spans for begin, stop in others)


def overlaps(span: Span, others: Iterable[Span]) -> bool:
    """Tell whether it shares more than an end with another. An instant need only lie in one."""
    start, end = span
    return any(
        start <= stop and begin <= end if start == end or begin == stop else start < stop and begin < end
        for begin, stop in others
    )


def unused(stem: str, taken: Collection[Any], first: int = 1) -> str:
    return next(name for number in count(first) if (name := f"{stem}{number}") not in taken)


def with_each_claim(graph: AnyGraph, change: Callable[[Any], Any]) -> AnyGraph:
    """Change every interaction, action, sighting, move and episode. One that becomes None is dropped."""

    def all_of(claims: Iterable[Any]) -> tuple[Any, ...]:
        return in_order(filter(None, map(change, claims)))

    things = (
        changed(each, sightings=all_of(each.sightings), moves=all_of(each.moves)) for each in graph.objects
    )
    lists = {name: all_of(getattr(graph, name)) for name in ("interactions", "actions", "episodes")}
    return changed(graph, objects=tuple(things), **lists)


def with_thing_ids(graph: AnyGraph, new_ids: Mapping[Any, Id | None]) -> AnyGraph:
    """Change things' ids. A relation to a thing whose new id is None is dropped."""

    def renumbered(node: Any) -> Any:
        return changed(node, object_id=new_ids.get(node.object_id, node.object_id))

    def thing(each: Thing) -> Thing:
        sightings = []
        for seen in each.sightings:
            relations = (one for one in map(renumbered, seen.relations) if one.object_id is not None)
            sightings.append(changed(seen, relations=tuple(relations)))
        return changed(each, id=new_ids.get(each.id, each.id), sightings=tuple(sightings))

    things = tuple(map(thing, graph.objects))
    return changed(graph, objects=things, interactions=tuple(map(renumbered, graph.interactions)))


def with_things_of(graph: AnyGraph, other: Graph) -> AnyGraph:
    """Add the other's things, interactions and actions. Things are the same if their ids and names are."""
    names = {thing.id: thing.name for thing in graph.objects}
    taken = {*names, *(thing.id for thing in other.objects)}
    ids: dict[Id, Id] = {}
    for thing in other.objects:
        if names.get(thing.id, thing.name) != thing.name:
            namesakes = (each for each, name in names.items() if name == thing.name)
            ids[thing.id] = next(namesakes, unused(f"{thing.name} ", taken | {*ids.values()}))
    other = with_thing_ids(other, ids)
    things = {thing.id: thing for thing in graph.objects}
    for thing in other.objects:
        known = things.get(thing.id, Thing(id=thing.id, name=thing.name))
        things[thing.id] = changed(
            known, sightings=known.sightings + thing.sightings, moves=known.moves + thing.moves
        )
    lists = {name: getattr(graph, name) + getattr(other, name) for name in ("interactions", "actions")}
    return changed(graph, objects=tuple(things.values()), **lists)


def relinked(edges: Iterable[Edge], new_ids: Mapping[Id, Id | None]) -> tuple[Edge, ...]:
    """Change the edges' ends, and keep the first between each two. An end that is not listed has gone."""
    kept: dict[tuple[Id, Id], Edge] = {}
    for edge in edges:
        origin, to = new_ids.get(edge.origin), new_ids.get(edge.to)
        if origin is not None and to is not None and origin != to:
            kept.setdefault((origin, to), changed(edge, origin=origin, to=to))
    return tuple(kept.values())


def with_zones(graph: AnyGraph, zones: Sequence[Zone]) -> AnyGraph:
    """Keep only these zones, with their rooms, their edges and whatever happened in them."""
    ids = {zone.id: zone.id for zone in zones}
    rooms = {zone.room: zone.room for zone in zones}
    return changed(
        with_each_claim(graph, lambda claim: claim if claim.zone in ids else None),
        zones=tuple(zones),
        rooms=tuple(room for room in graph.rooms if room.id in rooms),
        zone_edges=relinked(graph.zone_edges, ids),
        room_edges=relinked(graph.room_edges, rooms),
    )


def pruned(graph: AnyGraph) -> AnyGraph:
    """Drop the zones that have no visit, and the things that nothing refers to."""
    return without_idle_things(with_zones(graph, [zone for zone in graph.zones if zone.visits]))


def without_idle_things(graph: AnyGraph) -> AnyGraph:
    sightings = (seen for thing in graph.objects for seen in thing.sightings)
    used = {each.object_id for seen in sightings for each in seen.relations}
    things = {each.object_id for each in graph.interactions} | used
    kept = (each for each in graph.objects if each.sightings or each.moves or each.id in things)
    return changed(graph, objects=tuple(kept))


def zone_of(spans: Sequence[Span], graph: Graph) -> Zone | None:
    """Give the zone that holds most of that time."""
    widened = [
        (start_s - _INSTANT_S, end_s + _INSTANT_S) if start_s == end_s else (start_s, end_s)
        for start_s, end_s in spans
    ]
    seconds = [shared_s(widened, zone.visits) for zone in graph.zones]
    return graph.zones[seconds.index(max(seconds))] if any(seconds) else None


def rezoned(claim: Any, graph: Graph) -> Any:
    """Keep a claim in its zone if that was visited then, or move it to the one that was, or give None."""
    own = next((zone for zone in graph.zones if zone.id == claim.zone), None)
    if own and overlaps(claim.span, own.visits):
        return claim
    zone = zone_of([claim.span], graph)
    return zone and changed(claim, zone=zone.id)


def with_recordings_named(graph: AnyGraph) -> AnyGraph:
    """Have every claim and visit say which recording it is in. Visits that touch within one become one."""

    def video_at(time_s: float) -> str | None:
        part = graph.recording_at(time_s)
        return part.video if part else None

    zones = []
    for zone in graph.zones:
        visits: list[Span] = []
        for start_s, end_s in sorted(zone.visits):
            if visits and start_s <= visits[-1][1] and video_at(start_s) == video_at(visits[-1][0]):
                visits[-1] = visits[-1][0], max(end_s, visits[-1][1])
            else:
                visits.append((start_s, end_s))
        names = tuple(filter(None, (video_at(start_s) for start_s, _ in visits)))
        zones.append(changed(zone, visits=tuple(visits), visit_recordings=names))
    named = with_each_claim(graph, lambda claim: changed(claim, recording=video_at(claim.start_s)))
    return changed(named, zones=tuple(zones))
