"""Join recordings to a palace. The others are not mapped again, and their zones stay as they are."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from vidloci.core import Floats
from vidloci.palace._clock import end_to_end, moved, with_parts
from vidloci.palace._corrections import with_corrections
from vidloci.palace._graph import Id, Recipe, Room, Zone, decoded, unnumbered
from vidloci.palace._marks import corrections_of, sealed
from vidloci.palace._merging import with_rooms_merged, with_zones_merged
from vidloci.palace._nodes import (
    changed,
    relinked,
    unused,
    with_each_claim,
    with_recordings_named,
    with_things_of,
)
from vidloci.palace._palace import Palace

EMPTY = Palace(rooms=(), zones=(), interactions=(), zone_edges=(), room_edges=())


def grown(palace: Palace, newcomer: Palace, is_newer: bool = False) -> Palace:
    """Add the newcomer's recordings, in place of any of the same names.

    The corrections of both are kept. Where they differ the palace's hold, unless the newcomer `is_newer`.
    """
    names = {part.video for part in newcomer.parts}
    others = with_parts(palace, {part: part for part in palace.parts if part.video not in names})
    replaced = moved(
        sealed(palace, corrections_of(palace)), {part: part for part in palace.parts if part.video in names}
    )
    joined = _joined(others, newcomer)
    if is_newer:
        return with_corrections(with_corrections(joined, replaced), newcomer)
    return with_corrections(with_corrections(joined, newcomer, renames_others=False), replaced)


def taken_in(palaces: Sequence[Palace]) -> Palace:
    """Join palaces, of which the later are the newer. Doing so in halves keeps the work near to linear."""
    half = len(palaces) // 2
    return grown(taken_in(palaces[:half]), taken_in(palaces[half:]), is_newer=True) if half else palaces[0]


def in_order_of(palace: Palace, names: Iterable[str]) -> Palace:
    parts = {part.video: part for part in palace.parts}
    return with_parts(palace, {parts[name]: parts[name] for name in names if name in parts})


def _joined(palace: Palace, newcomer: Palace) -> Palace:
    parts = end_to_end([*palace.parts, *newcomer.parts])
    newcomer = moved(newcomer, dict(zip(newcomer.parts, parts[len(palace.parts) :], strict=True)))
    newcomer = _with_unused_ids(newcomer, palace)
    zones = _same_zones(newcomer, palace)
    rooms = _same_rooms(newcomer, palace, zones)
    names = {zones[each.id]: each.name for each in newcomer.zones if each.id in zones and each.is_named}
    # Each recording's poses have their own axes, so only the first's place the zones of the whole.
    is_placed = any(zone.position for zone in palace.zones)
    both = changed(
        with_things_of(palace, newcomer),
        recordings=tuple(parts),
        duration_s=parts[-1].end_s,
        zones=tuple(
            zone if zone.is_named else changed(zone, name=names.get(zone.id, zone.name))
            for zone in palace.zones
        )
        + tuple(changed(zone, position=None) if is_placed else zone for zone in newcomer.zones),
        **{
            name: getattr(palace, name) + getattr(newcomer, name)
            for name in ("rooms", "episodes", "zone_edges", "room_edges")
        },
    )
    both = with_rooms_merged(with_zones_merged(with_recordings_named(both), zones), rooms)
    both = changed(
        both, zones=_told_apart(both.zones, palace.zones), rooms=_told_apart(both.rooms, palace.rooms)
    )
    return sealed(both, corrections_of(palace))


def _with_unused_ids(newcomer: Palace, palace: Palace) -> Palace:
    def renumbered(kind: str, letter: str) -> dict[Id, Id]:
        taken = {node.id for node in getattr(palace, kind)}
        ids: dict[Id, Id] = {}
        for node in getattr(newcomer, kind):
            ids[node.id] = unused(letter, taken | {*ids.values()})
        return ids

    zones = renumbered("zones", "z")
    rooms = renumbered("rooms", "r")
    return changed(
        with_each_claim(newcomer, lambda claim: changed(claim, zone=zones[claim.zone])),
        zones=tuple(changed(zone, id=zones[zone.id], room=rooms[zone.room]) for zone in newcomer.zones),
        rooms=tuple(changed(room, id=rooms[room.id]) for room in newcomer.rooms),
        zone_edges=relinked(newcomer.zone_edges, zones),
        room_edges=relinked(newcomer.room_edges, rooms),
    )


def _same_zones(newcomer: Palace, palace: Palace) -> dict[Id, Id]:
    """Give the palace's zone for each of the newcomer's that looks like it."""
    same: dict[Id, Id] = {}
    for recipe in dict.fromkeys(filter(None, (part.recipe for part in newcomer.parts))):
        known = _places(palace, recipe)
        for zone, place in _places(newcomer, recipe).items() if known else ():
            best = max(known, key=lambda other: known[other] @ place)
            if known[best] @ place >= recipe.same_place:
                same[zone] = best
    return same


def _places(palace: Palace, recipe: Recipe) -> dict[Id, Floats]:
    """Give each zone's direction, from those of its episodes that were embedded in the recipe's way."""
    videos = {part.video for part in palace.parts if part.recipe and part.recipe.places == recipe.places}
    sums: dict[Id, Floats] = defaultdict(lambda: np.zeros(1))
    for episode in palace.episodes:
        if episode.recording in videos:
            sums[episode.zone] = sums[episode.zone] + decoded(episode.place) * (
                episode.end_s - episode.start_s
            )
    return {zone: total / np.linalg.norm(total) for zone, total in sums.items()}


def _same_rooms(newcomer: Palace, palace: Palace, zones: dict[Id, Id]) -> dict[Id, Id]:
    """A room joins the one with which it shares a zone, or else the one of its name."""
    by_name = {room.name: room.id for room in palace.rooms if room.is_named}
    same = {room.id: by_name[room.name] for room in newcomer.rooms if room.name in by_name}
    room_of = {zone.id: zone.room for zone in palace.zones}
    return same | {zone.room: room_of[zones[zone.id]] for zone in newcomer.zones if zone.id in zones}


def _told_apart(places: Sequence[Room] | Sequence[Zone], before: Sequence[Room] | Sequence[Zone]) -> tuple:
    """Number the places whose names are new and are already taken."""
    old = {(place.id, place.name) for place in before}
    taken = {place.name for place in places if (place.id, place.name) in old}
    named = []
    for place in places:
        name = place.name
        if (place.id, name) not in old and name in taken:
            name = unused(f"{unnumbered(name)} ", taken, first=2)
        taken.add(name)
        named.append(changed(place, name=name))
    return tuple(named)
