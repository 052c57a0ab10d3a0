"""Make two things, two zones or two rooms one."""

from collections.abc import Mapping

from vidloci.palace._graph import Id, Interaction
from vidloci.palace._nodes import (
    AnyGraph,
    changed,
    in_order,
    relinked,
    with_each_claim,
    with_recordings_named,
    with_thing_ids,
    with_zones,
)


def with_things_merged(graph: AnyGraph, into: Mapping[Id, Id]) -> AnyGraph:
    """`into` has the id that each going thing joins."""
    things = {thing.id: thing for thing in graph.objects if thing.id not in into}
    for going in (each for each in graph.objects if each.id in into):
        staying = things[into[going.id]]
        sightings = in_order(dict.fromkeys(staying.sightings + going.sightings))
        things[staying.id] = changed(
            staying, sightings=sightings, moves=in_order(staying.moves + going.moves)
        )
    interactions = tuple(
        changed(each, object=things[into[each.object_id]].name)
        if each.object_id is not None and each.object_id in into
        else each
        for each in graph.interactions
    )
    merged = changed(graph, objects=tuple(things.values()), interactions=interactions)
    return without_repeats(with_thing_ids(merged, into))


def with_zones_merged(graph: AnyGraph, into: Mapping[Id, Id]) -> AnyGraph:
    zones = {zone.id: zone for zone in graph.zones if zone.id not in into}
    for going in (each for each in graph.zones if each.id in into):
        staying = zones[into[going.id]]
        zones[staying.id] = changed(staying, visits=staying.visits + going.visits)
    ids = {zone.id: into.get(zone.id, zone.id) for zone in graph.zones}
    graph = with_each_claim(graph, lambda each: changed(each, zone=into.get(each.zone, each.zone)))
    graph = with_zones(changed(graph, zone_edges=relinked(graph.zone_edges, ids)), list(zones.values()))
    return without_repeats(with_recordings_named(graph))


def with_rooms_merged(graph: AnyGraph, into: Mapping[Id, Id]) -> AnyGraph:
    ids = {room.id: into.get(room.id, room.id) for room in graph.rooms}
    zones = [changed(zone, room=ids[zone.room]) for zone in graph.zones]
    return with_zones(changed(graph, room_edges=relinked(graph.room_edges, ids)), zones)


def without_repeats(graph: AnyGraph) -> AnyGraph:
    """Join the interactions that say the same, and overlap or touch."""
    kept: list[Interaction] = []
    latest: dict[tuple, int] = {}
    for each in in_order(graph.interactions):
        key = each.recording, each.zone, each.subject, each.verb, each.object, each.caption
        before = kept[latest[key]] if key in latest else None
        if before and each.start_s <= before.end_s:
            kept[latest[key]] = changed(before, end_s=max(before.end_s, each.end_s))
        else:
            latest[key] = len(kept)
            kept.append(each)
    return changed(graph, interactions=tuple(kept))
