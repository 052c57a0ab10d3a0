"""Carry a palace's corrections into another mapping of its recordings.

Ids differ from one mapping to the next, so corrections are placed by their times.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from vidloci.core import Span
from vidloci.palace._clock import on_clock_of
from vidloci.palace._graph import Edge, Graph, Id, Zone
from vidloci.palace._marks import PLACES, Claim, Corrections, claims_of, corrections_of, sealed
from vidloci.palace._merging import with_rooms_merged, with_zones_merged
from vidloci.palace._nodes import (
    AnyGraph,
    changed,
    overlaps,
    pruned,
    relinked,
    rezoned,
    shared_s,
    unused,
    with_each_claim,
    with_recordings_named,
    with_things_of,
    without_idle_things,
    zone_of,
)

_Visits = Mapping[Id, Sequence[Span]]


def with_corrections(fresh: AnyGraph, corrected: Graph, renames_others: bool = True) -> AnyGraph:
    """Give the fresh graph the other's corrections, for the recordings that the two have in common.

    Without `renames_others`, a place that the user has named in the fresh graph keeps that name.
    """
    old = on_clock_of(corrected, fresh)
    corrections = corrections_of(old)
    if not corrections:
        return fresh
    graph = _with_rooms(_with_zones(fresh, old, corrections), old, corrections)
    graph = _with_claims(graph, old, corrections)
    already = corrections_of(fresh)
    for kind in () if renames_others else PLACES:
        names = {claim.node.id: claim.node.name for claim in already.added if claim.mark.kind == kind}
        places = (changed(each, name=names.get(each.id, each.name)) for each in getattr(graph, f"{kind}s"))
        graph = changed(graph, **{f"{kind}s": tuple(places)})
    return sealed(with_recordings_named(graph), corrections | already)


def _with_zones(fresh: AnyGraph, old: Graph, corrections: Corrections) -> AnyGraph:
    """A zone that the user changed keeps its visits. A fresh zone that mostly lies in it joins it."""
    before, after = ({zone.id: zone.visits for zone in graph.zones} for graph in (old, fresh))
    changed_ids = _kept_places("zone", corrections, before, after, old)
    own = [zone for zone in old.zones if zone.id in changed_ids]
    taken = [visit for zone in own for visit in zone.visits]
    taken += [mark.span for mark in corrections.removed if mark.kind == "zone"]
    heirs = {
        zone.id: [each for each in fresh.zones if _is_heir(each, each.visits, zone, zone.visits, old)]
        for zone in own
    }
    inheriting = {each.id for listed in heirs.values() for each in listed}

    def rest_of(zone: Zone) -> Zone:
        is_deleted = zone.id not in inheriting and _lies_in(zone.visits, taken, old)
        return changed(zone, visits=_minus(zone.visits, _spans(old) if is_deleted else taken))

    zones = {zone.id: rest_of(zone) for zone in fresh.zones}
    rooms = {room.id: room for room in fresh.rooms}
    into: dict[Id, Id] = {}
    used: set[Id] = set()
    # A zone that other recordings still have under its id and name is no other's heir.
    kept = {
        each.id for zone in own for each in heirs[zone.id] if (each.id, each.name) == (zone.id, zone.name)
    }
    for zone in own:
        free = [each for each in heirs[zone.id] if each.id not in used | (kept - {zone.id})]
        free.sort(key=lambda each: -shared_s(each.visits, each.visits))
        used.update(each.id for each in free)
        if free:
            first, *others = (zones[each.id] for each in free)
            into |= {each.id: first.id for each in others}
            position = first.position or zone.position
            zones[first.id] = changed(
                first, name=zone.name, visits=first.visits + zone.visits, position=position
            )
            continue
        host = zone_of(zone.visits, fresh)
        room_id = host.room if host else unused("r", rooms)
        rooms.setdefault(
            room_id, changed(next(each for each in old.rooms if each.id == zone.room), id=room_id)
        )
        new_id = unused("z", zones)
        used.add(new_id)
        zones[new_id] = changed(zone, id=new_id, room=room_id)
    graph = changed(fresh, zones=tuple(zones.values()), rooms=tuple(rooms.values()))
    graph = with_zones_merged(graph, into)
    graph = with_each_claim(
        graph, lambda claim: rezoned(claim, graph) if overlaps(claim.span, taken) else claim
    )
    ids = {zone.id: host.id for zone in old.zones if (host := zone_of(zone.visits, graph))}
    return changed(graph, zone_edges=_with_edges(graph.zone_edges, old.zone_edges, changed_ids, ids))


def _with_rooms(graph: AnyGraph, old: Graph, corrections: Corrections) -> AnyGraph:
    """A room that the user changed takes the zones and the rooms that mostly lie in it."""
    before, after = ({room.id: _visits_to(room.id, each) for room in each.rooms} for each in (old, graph))
    changed_ids = _kept_places("room", corrections, before, after, old)
    used: set[Id] = set()
    for room in (each for each in old.rooms if each.id in changed_ids):
        visits = _visits_to(room.id, old)
        others = {each.name for each in old.rooms if each.is_named} - {room.name}
        free = (each for each in graph.rooms if each.id not in used and each.name not in others)
        heirs = [each.id for each in free if _is_heir(each, _visits_to(each.id, graph), room, visits, old)]
        own = changed(room, id=heirs[0] if heirs else unused("r", {each.id for each in graph.rooms}))
        used.add(own.id)
        rooms = {each.id: each for each in (*graph.rooms, own)}
        zones = (
            changed(each, room=own.id) if _lies_in(each.visits, visits, old) else each for each in graph.zones
        )
        graph = changed(graph, rooms=tuple(rooms.values()), zones=tuple(zones))
        graph = with_rooms_merged(graph, dict.fromkeys(heirs[1:], own.id))
    ids = {room.id: host.room for room in old.rooms if (host := zone_of(_visits_to(room.id, old), graph))}
    return changed(graph, room_edges=_with_edges(graph.room_edges, old.room_edges, changed_ids, ids))


def _kept_places(kind: str, corrections: Corrections, before: _Visits, fresh: _Visits, old: Graph) -> set[Id]:
    """Give the places that the user changed, and those that a fresh place would make one with them."""
    ids = {claim.node.id for claim in corrections.added if claim.mark.kind == kind}
    taken = [
        visit
        for own in fresh.values()
        if any(_lies_in(own, before[each], old) for each in ids)
        for visit in own
    ]
    return ids | {each for each, visits in before.items() if _lies_in(visits, taken, old)}


def _with_claims(graph: AnyGraph, old: Graph, corrections: Corrections) -> AnyGraph:
    """Each claim that the user added or removed rules out the fresh ones of its kind and name at its time."""
    added = [claim for claim in corrections.added if claim.mark.kind not in PLACES]
    ruled_out = defaultdict(list)
    for mark in (*corrections.removed, *(claim.mark for claim in added)):
        ruled_out[mark.kind, mark.name].append(mark.span)
    same = set(map(_identity, added))
    going = {
        id(claim.node)
        for claim in claims_of(graph)
        if overlaps(claim.mark.span, ruled_out[claim.mark.kind, claim.mark.name]) or _identity(claim) in same
    }
    graph = pruned(with_each_claim(graph, lambda node: None if id(node) in going else node))
    own = _only(old, added, graph)
    # A thing that is left only in relations is the one that the user renamed.
    held = {each.object_id for each in graph.interactions}
    ids = {thing.id for thing in own.objects}
    things = (
        each
        for each in graph.objects
        if each.sightings or each.moves or each.id in held or each.id not in ids
    )
    return with_things_of(changed(graph, objects=tuple(things)), own)


def _identity(claim: Claim) -> tuple:
    thing = claim.thing.id if claim.thing else getattr(claim.node, "object_id", None)
    return claim.mark.kind, claim.mark.span, thing or claim.mark.name


def _only(old: Graph, claims: Sequence[Claim], graph: Graph) -> Graph:
    """Keep these claims of the old graph, in the new one's zones, and the things that they need."""
    kept = {id(claim.node) for claim in claims}
    visits = {zone.id: zone.visits for zone in old.zones}

    def placed(node: Any) -> Any:
        if id(node) not in kept:
            return None
        is_elsewhere = not overlaps(node.span, visits[node.zone])
        zone = zone_of(visits[node.zone] if is_elsewhere else [node.span], graph)
        return zone and changed(node, zone=zone.id)

    return without_idle_things(with_each_claim(old, placed))


def _with_edges(
    fresh: Sequence[Edge], old: Sequence[Edge], changed_ids: set[Id], ids: dict[Id, Id]
) -> tuple[Edge, ...]:
    """A changed place keeps its edges. Where they have no direction, the fresh ones may."""
    own = relinked((edge for edge in old if {edge.origin, edge.to} & changed_ids), ids)
    edges = {(edge.origin, edge.to): edge for edge in (*own, *fresh)}
    return tuple((edges | {(edge.origin, edge.to): edge for edge in own if edge.direction}).values())


def _is_heir(fresh: Any, fresh_visits: Sequence[Span], own: Any, visits: Sequence[Span], old: Graph) -> bool:
    """A place that other recordings still have under the same id and name is the same place too."""
    is_kept = (fresh.id, fresh.name) == (own.id, own.name) and bool(_minus(fresh_visits, _spans(old)))
    return is_kept or _lies_in(fresh_visits, visits, old)


def _lies_in(visits: Sequence[Span], others: Sequence[Span], old: Graph) -> bool:
    """Tell whether most of the visits' time in the old graph's recordings lies in the others."""
    return 2 * shared_s(_minus(visits, others), _spans(old)) < shared_s(visits, _spans(old))


def _spans(graph: Graph) -> list[Span]:
    return [(part.start_s, part.end_s) for part in graph.parts]


def _visits_to(room: Id, graph: Graph) -> list[Span]:
    return [visit for zone in graph.zones if zone.room == room for visit in zone.visits]


def _minus(spans: Iterable[Span], holes: Iterable[Span]) -> tuple[Span, ...]:
    pieces = list(spans)
    for begin_s, stop_s in holes:
        sides = (((start_s, min(end_s, begin_s)), (max(start_s, stop_s), end_s)) for start_s, end_s in pieces)
        pieces = [piece for pair in sides for piece in pair if piece[0] < piece[1]]
    return tuple(pieces)
