"""Corrections: what a user changed in a palace's file, completed on reading and carried into a new mapping.

A file holds a packed copy of the graph as it was mapped, and a correction is any difference from that copy.
"""

import base64
import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any, TypeVar

from vidloci.core import Span
from vidloci.palace._graph import Edge, Graph, Id, Interaction, Room, Thing, Zone

AnyGraph = TypeVar("AnyGraph", bound=Graph)
_MOST_UNPACKED_BYTES = 1 << 28
_PLACES = ("rooms", "zones", "zone_edges", "room_edges")


def packed(graph: Graph) -> str:
    content = json.dumps(graph.model_dump(exclude={"as_mapped"}, exclude_defaults=True))
    return base64.b64encode(zlib.compress(content.encode(), 9)).decode()


def as_mapped(graph: Graph) -> Graph | None:
    """Return the graph as it was mapped, or None if the file's copy of that is missing or damaged."""
    try:
        content = zlib.decompressobj().decompress(
            base64.b64decode(graph.as_mapped or ""), _MOST_UNPACKED_BYTES
        )
        return Graph.model_validate(json.loads(content))
    except (ValueError, RecursionError, zlib.error):
        return None


def apply_edits(graph: AnyGraph) -> AnyGraph:
    """Carries a thing's new name, its deletion, and each `same_as` through the rest of the graph."""
    if mapped := as_mapped(graph):
        names: dict[Id | None, str] = {thing.id: thing.name for thing in graph.objects}
        old_names: dict[Id | None, str] = {thing.id: thing.name for thing in mapped.objects}
        deleted = old_names.keys() - names.keys()
        interactions = tuple(
            _changed(each, object=names[each.object_id])
            if old_names.get(each.object_id) == each.object
            else each
            for each in graph.interactions
            if each.object_id not in deleted
        )
        graph = _changed(graph, interactions=interactions)
        graph = _with_thing_ids(graph, dict.fromkeys(deleted))
    return _merge_zones(_merge_things(graph))


def is_corrected(graph: Graph, mapped: Graph) -> bool:
    return graph.model_dump(exclude={"as_mapped"}) != mapped.model_dump(exclude={"as_mapped"})


def three_way_merge(corrected: Graph, mapped: Graph, fresh: AnyGraph) -> tuple[AnyGraph, AnyGraph]:
    """Give the fresh graph the corrections, and what they corrected, so that they stay corrections.

    Whatever the user changed stays as the user has it, and takes the place of its fresh counterpart.
    """
    ids = dict.fromkeys([*_thing_ids(mapped), *_thing_ids(corrected)])
    touched = [each for each in ids if _story(corrected, each) != _story(mapped, each)]
    replaced = {
        each for each in _thing_ids(fresh) if any(_is_same_thing(fresh, each, mapped, old) for old in touched)
    }
    kept = _with_thing_ids(_only(fresh, set(_thing_ids(fresh)) - replaced), dict.fromkeys(replaced))
    kept = _with_thing_ids(kept, _unused_ids(set(_thing_ids(kept)), set(ids), touched))
    names = _new_names(corrected, mapped, fresh)
    stories = [_only(each, set(touched)).objects for each in (corrected, mapped)]
    beside = {
        each.object_id
        for things in stories
        for thing in things
        for seen in thing.sightings
        for each in seen.relations
    }
    counterparts = {
        old: next((new for new in _thing_ids(kept) if _is_same_thing(kept, new, mapped, old)), None)
        for old in beside - set(touched)
    }

    def graft(source: Graph) -> AnyGraph:
        places = source if names is None else fresh
        base = _rezoned(kept, places)
        own = _rezoned(_with_thing_ids(_only(source, set(touched)), counterparts), places)
        return _changed(
            base,
            objects=base.objects + own.objects,
            interactions=tuple(sorted(base.interactions + own.interactions, key=lambda each: each.start_s)),
            actions=base.actions if corrected.actions == mapped.actions else own.actions,
            **{name: getattr(places, name) for name in _PLACES},
        )

    result = graft(corrected)
    renamed = {
        kind: tuple(_changed(each, name=own.get(each.id, each.name)) for each in getattr(result, kind))
        for kind, own in (names or {}).items()
    }
    return _changed(result, **renamed), graft(mapped)


def _changed(node: Any, **fields: Any) -> Any:
    return node.model_copy(update=fields)


def _targets(nodes: Sequence[Thing] | Sequence[Zone], kind: str) -> dict[Id, Id]:
    """Map each node that has a `same_as` to the id of the one that it joins."""
    staying = {node.id for node in nodes if node.same_as is None}
    for n, target in enumerate([node.same_as for node in nodes]):
        if target is not None and target not in staying:
            raise ValueError(f"{kind}[{n}].same_as: {target!r} is not the id of one that stays")
    return {node.id: node.same_as for node in nodes if node.same_as is not None}


def _merge_things(graph: AnyGraph) -> AnyGraph:
    targets = _targets(graph.objects, "objects")
    things = {thing.id: thing for thing in graph.objects if thing.id not in targets}
    for thing in (each for each in graph.objects if each.id in targets):
        into = things[targets[thing.id]]
        sightings = _in_order(into.sightings + thing.sightings)
        things[into.id] = _changed(into, sightings=sightings, moves=_in_order(into.moves + thing.moves))
    interactions = tuple(
        _changed(each, object=things[targets[each.object_id]].name) if each.object_id in targets else each
        for each in graph.interactions
    )
    return _with_thing_ids(
        _changed(graph, objects=tuple(things.values()), interactions=interactions), targets
    )


def _merge_zones(graph: AnyGraph) -> AnyGraph:
    targets = _targets(graph.zones, "zones")
    if not targets:
        return graph
    zones = {zone.id: zone for zone in graph.zones if zone.id not in targets}
    for zone in (each for each in graph.zones if each.id in targets):
        into = zones[targets[zone.id]]
        visits = tuple(sorted(into.visits + zone.visits))
        parts = filter(None, (graph.recording_at(start_s) for start_s, _ in visits))
        zones[into.id] = _changed(into, visits=visits, visit_recordings=tuple(part.video for part in parts))
    edges: dict[tuple[Id, Id], Edge] = {}
    for edge in graph.zone_edges:
        origin, to = (targets.get(end, end) for end in (edge.origin, edge.to))
        if origin != to:
            edges.setdefault((origin, to), _changed(edge, origin=origin, to=to))
    merged = _changed(graph, zones=tuple(zones.values()), zone_edges=tuple(edges.values()))
    return with_each_claim(merged, lambda each: _changed(each, zone=targets.get(each.zone, each.zone)))


def with_each_claim(graph: AnyGraph, change: Callable[[Any], Any]) -> AnyGraph:
    """Changes every interaction, action, sighting and move. One that becomes None is dropped."""

    def all_of(claims: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(filter(None, map(change, claims)))

    things = (
        _changed(each, sightings=all_of(each.sightings), moves=all_of(each.moves)) for each in graph.objects
    )
    return _changed(
        graph, objects=tuple(things), interactions=all_of(graph.interactions), actions=all_of(graph.actions)
    )


def _with_thing_ids(graph: AnyGraph, new_ids: Mapping[Any, Id | None]) -> AnyGraph:
    # A relation to a thing whose new id is None is dropped.

    def renumbered(thing: Thing) -> Thing:
        sightings = []
        for seen in thing.sightings:
            relations = (
                _changed(each, object_id=new_ids.get(each.object_id, each.object_id))
                for each in seen.relations
            )
            sightings.append(
                _changed(seen, relations=tuple(each for each in relations if each.object_id is not None))
            )
        return _changed(thing, id=new_ids.get(thing.id, thing.id), sightings=tuple(sightings))

    interactions = (
        _changed(each, object_id=new_ids.get(each.object_id, each.object_id)) for each in graph.interactions
    )
    return _changed(graph, objects=tuple(map(renumbered, graph.objects)), interactions=tuple(interactions))


def _thing_ids(graph: Graph) -> list[Id | None]:
    # None stands for the interactions that name no id.
    return list(
        dict.fromkeys(
            [*(each.id for each in graph.objects), *(each.object_id for each in graph.interactions)]
        )
    )


def _only(graph: AnyGraph, ids: set[Id | None]) -> AnyGraph:
    things = tuple(each for each in graph.objects if each.id in ids)
    return _changed(
        graph,
        objects=things,
        interactions=tuple(each for each in graph.interactions if each.object_id in ids),
    )


def _story(graph: Graph, object_id: Id | None) -> tuple[list[Thing], list[Interaction]]:
    things = [each for each in graph.objects if each.id == object_id]
    return things, [each for each in graph.interactions if each.object_id == object_id]


def _is_same_thing(graph: Graph, object_id: Id | None, other: Graph, other_id: Id | None) -> bool:
    """It has the same name, and is there at the same time. One that has no times goes by its id."""

    def named_spans(things: list[Thing], interactions: list[Interaction]) -> tuple[set[str], list[Span]]:
        claims = [*interactions, *(seen for thing in things for seen in thing.sightings)]
        return {thing.name for thing in things}, [(each.start_s, each.end_s) for each in claims]

    names, spans = named_spans(*_story(graph, object_id))
    other_names, other_spans = named_spans(*_story(other, other_id))
    is_then = _shared_s(spans, other_spans) > 0 if other_spans else object_id == other_id
    return bool(names & other_names) and is_then


def _unused_ids(
    fresh: set[Id | None], old: set[Id | None], touched: Sequence[Id | None]
) -> dict[Id | None, Id]:
    """New ids for the fresh things whose ids the user's things have."""
    return {
        each: next(name for n in count(2) if (name := f"{each}.{n}") not in fresh | old)
        for each in touched
        if each in fresh
    }


def _new_names(corrected: Graph, mapped: Graph, fresh: Graph) -> dict[str, dict[Id, str]] | None:
    """Return the user's names for the fresh rooms and zones.

    None if the user's places must stay whole, since more than names changed, or a name fits no one place.
    """

    def nameless(graph: Graph) -> list[Any]:
        return [
            [_changed(each, name="") for each in graph.rooms + graph.zones],
            graph.zone_edges,
            graph.room_edges,
        ]

    if nameless(corrected) != nameless(mapped):
        return None
    names: dict[str, dict[Id, str]] = {"rooms": {}, "zones": {}}
    for kind, own in names.items():
        for new, old in zip(getattr(corrected, kind), getattr(mapped, kind), strict=True):
            if new.name != old.name:
                alike = [
                    each.id
                    for each in getattr(fresh, kind)
                    if _is_same_place(_visits(fresh, each), _visits(mapped, old))
                ]
                if not alike:
                    return None
                own[alike[0]] = new.name
    return names


def _visits(graph: Graph, place: Room | Zone) -> list[Span]:
    return [
        visit
        for zone in graph.zones
        if zone is place or (place in graph.rooms and zone.room == place.id)
        for visit in zone.visits
    ]


def _is_same_place(visits: Sequence[Span], others: Sequence[Span]) -> bool:
    """They share most of the time of each."""
    return 2 * _shared_s(visits, others) > max(_shared_s(visits, visits), _shared_s(others, others))


def _rezoned(graph: AnyGraph, places: Graph) -> AnyGraph:
    """Move each claim to the zone of `places` that holds most of its time, or drop it with its zone."""
    if [(zone.id, zone.visits) for zone in graph.zones] == [(zone.id, zone.visits) for zone in places.zones]:
        return graph

    def moved(claim: Any) -> Any:
        span = claim.start_s - 0.01, claim.end_s + 0.01  # a sighting may be an instant
        shared_s = {zone.id: _shared_s([span], zone.visits) for zone in places.zones}
        zone = max(shared_s, key=shared_s.__getitem__, default=None)
        return (
            None if zone is None or shared_s[zone] < (span[1] - span[0]) / 10 else _changed(claim, zone=zone)
        )

    return with_each_claim(graph, moved)


def _shared_s(spans: Iterable[Span], others: Sequence[Span]) -> float:
    return sum(max(0, min(end, stop) - max(start, begin)) for start, end in spans for begin, stop in others)


def _in_order(claims: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(sorted(claims, key=lambda each: each.start_s))
