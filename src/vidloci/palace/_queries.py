"""Order, last seen, between and route: plain functions of the graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import TYPE_CHECKING, Literal

import numpy as np

from vidloci.core import VidlociError, bare
from vidloci.palace._names import named
from vidloci.palace._nodes import Edge, Id, Interaction, Sighting, Thing, Zone

if TYPE_CHECKING:
    from vidloci.palace._palace import Palace

_MOST_DETOUR = 1.2  # a zone is between two others if going by it is at most this much longer


class NotInGraph(VidlociError):
    """The graph has nothing of that name."""

    def __init__(self, name: str, which: Literal["first", "last"] = "last") -> None:
        super().__init__(f"the palace has no object or zone called '{name}'")
        self.name, self.which = name, which
        """Which of its appearances was wanted."""


@dataclass(frozen=True)
class LastSeen:
    name: str
    object_id: Id | None
    zone: Zone
    start_s: float
    end_s: float
    relations: tuple[str, ...]
    """Such as "on the table" and "right of the book"."""


def handlings(palace: "Palace", name: str) -> list[Interaction]:
    return named([each for each in palace.interactions if each.is_likely], name)


def knows(palace: "Palace", name: str) -> bool:
    return bool(named(palace.zones, name) or named(palace.objects, name) or handlings(palace, name))


def zone_called(palace: "Palace", name: str) -> Zone | None:
    """Exactly that: a zone called "dish rack" is not where a "rack" was left."""
    return next((zone for zone in palace.zones if bare(zone.name) == bare(name)), None)


def first_time_s(palace: "Palace", name: str) -> float:
    handled = [each.start_s for each in handlings(palace, name)]
    visited = [start_s for zone in _zones_of(palace, name) for start_s, _ in zone.visits]
    seen = [each.start_s for thing in named(palace.objects, name) for each in thing.sightings]
    if not (times_s := handled + visited or seen):
        raise NotInGraph(name, "first")
    return min(times_s)


def order(palace: "Palace", names: Sequence[str]) -> list[str]:
    return sorted(names, key=lambda name: first_time_s(palace, name))


def last_seen(palace: "Palace", name: str) -> LastSeen | None:
    zones, names = (
        {zone.id: zone for zone in palace.zones},
        {thing.id: thing.name for thing in palace.objects},
    )
    moments = [
        LastSeen(
            each.object,
            each.object_id,
            _left_in(palace, each) or zones[each.zone],
            each.start_s,
            each.end_s,
            (),
        )
        for each in handlings(palace, name)
    ]
    for thing in named(palace.objects, name):
        for seen in thing.sightings:
            relations = tuple(f"{each.relation} the {names[each.object_id]}" for each in seen.relations)
            moments.append(
                LastSeen(thing.name, thing.id, zones[seen.zone], seen.start_s, seen.end_s, relations)
            )
    return max(moments, key=lambda moment: (moment.end_s, len(moment.relations)), default=None)


def _left_in(palace: "Palace", handled: Interaction) -> Zone | None:
    """The zone to which it was carried, if it was."""
    entered = [
        (start_s, zone)
        for zone in palace.zones
        for start_s, _ in zone.visits
        if handled.start_s < start_s < handled.end_s
    ]
    return max(entered, key=lambda pair: pair[0])[1] if entered else None


def _zones_of(palace: "Palace", name: str) -> list[Zone]:
    """Those of that name, or else a room's, with the busiest first."""
    rooms = {room.id for room in named(palace.rooms, name)}
    if not rooms or zone_called(palace, name):
        return named(palace.zones, name)
    inside = (zone for zone in palace.zones if zone.room in rooms)
    return sorted(inside, key=lambda zone: sum(start_s - end_s for start_s, end_s in zone.visits))


def find_zone(palace: "Palace", name: str) -> Zone:
    """By its id, its name or its room's, or else the zone in which an object of that name was last seen."""
    if zones := [zone for zone in palace.zones if str(zone.id) == name] or _zones_of(palace, name):
        return zones[0]
    if seen := last_seen(palace, name):
        return seen.zone
    raise NotInGraph(name)


def zone_at(palace: "Palace", time_s: float) -> Zone:
    """The zone visited then, or else nearest to then."""
    visits = [(max(start - time_s, time_s - end), -start, z) for z in palace.zones for start, end in z.visits]
    if not visits:
        raise VidlociError("the palace has no visits, so no time can be placed in it")
    return min(visits, key=lambda visit: (max(visit[0], 0), visit[1] < -time_s, visit[1]))[2]


def with_sighting(palace: "Palace", name: str, time_s: float) -> "Palace":
    name, time_s = bare(name), round(time_s, 2)
    seen = Sighting(zone=zone_at(palace, time_s).id, start_s=time_s, end_s=time_s, found_by="search")
    taken = {thing.id for thing in palace.objects} | {each.object_id for each in palace.interactions}
    unused = next(f"{name} {number}" for number in count(1) if f"{name} {number}" not in taken)
    thing = next((each for each in palace.objects if each.name == name), Thing(id=unused, name=name))
    if any(each.start_s <= time_s <= each.end_s for each in thing.sightings):
        return palace
    sightings = tuple(sorted((*thing.sightings, seen), key=lambda each: each.start_s))
    things = {each.id: each for each in palace.objects}
    things[thing.id] = thing.model_copy(update={"sightings": sightings})
    return palace.model_copy(update={"objects": tuple(things.values())})


def route(palace: "Palace", start: str, end: str) -> list[Edge] | None:
    import networkx

    edges = {(edge.origin, edge.to): edge for edge in palace.zone_edges}
    # A way that was walked can be walked back, though its direction from that end is not known.
    edges = {(b, a): Edge(origin=b, to=a, distance=edge.distance) for (a, b), edge in edges.items()} | edges
    graph = networkx.DiGraph(list(edges))
    graph.add_nodes_from(zone.id for zone in palace.zones)
    try:
        stops = networkx.shortest_path(graph, find_zone(palace, start).id, find_zone(palace, end).id)
    except networkx.NetworkXNoPath:
        return None
    return [edges[step] for step in pairwise(stops)]


def between(palace: "Palace", first: str, second: str) -> list[Zone] | None:
    start, end, zones = find_zone(palace, first), find_zone(palace, second), {z.id: z for z in palace.zones}
    if start.position is None or end.position is None:
        edges = route(palace, first, second)
        return None if edges is None else [zones[edge.to] for edge in edges[:-1]]

    def apart(one: Zone, other: Zone) -> float:
        return float(np.linalg.norm(np.subtract(one.position or np.inf, other.position or np.inf)))

    direct = apart(start, end)
    legs = [(apart(start, zone), apart(zone, end), zone) for zone in palace.zones if zone not in (start, end)]
    on_the_way = [leg for leg in legs if sum(leg[:2]) <= _MOST_DETOUR * direct and max(leg[:2]) < direct]
    return [zone for _, _, zone in sorted(on_the_way, key=lambda leg: leg[0])]
