"""Group zones into rooms, by what kind of room each looks like and by which adjoin."""

from itertools import pairwise

import numpy as np

from vidloci.core._types import Floats, Indices

_NEW_ROOM_COST = 3.0  # log-odds by which two names must beat one for neighbouring zones


def group_rooms(logits: Floats, zone_labels: Indices) -> tuple[list[int], list[int]]:
    """From zones x kinds of room: each zone's room, and each room's kind. Rooms are in order of entry."""
    seconds = np.bincount(zone_labels)
    rooms = {zone: [zone] for zone in range(len(logits))}
    adjoining = {(min(pair), max(pair)) for pair in pairwise(zone_labels.tolist()) if pair[0] != pair[1]}

    def looks(members: list[int]) -> Floats:
        return np.average(logits[members], axis=0, weights=np.sqrt(seconds[members]))

    def cost(pair: tuple[int, int]) -> float:
        """What the two lose by sharing the name that suits both best."""
        first, second = (looks(rooms[room]) for room in pair)
        return float(first.max() + second.max() - (first + second).max())

    while adjoining and cost(cheapest := min(sorted(adjoining), key=cost)) < _NEW_ROOM_COST:
        kept, gone = cheapest
        rooms[kept] += rooms.pop(gone)
        renamed = ([kept if room == gone else room for room in pair] for pair in adjoining)
        adjoining = {(min(pair), max(pair)) for pair in renamed if pair[0] != pair[1]}
    room_of = {zone: number for number, members in enumerate(rooms.values()) for zone in members}
    return [room_of[zone] for zone in range(len(logits))], [
        int(looks(each).argmax()) for each in rooms.values()
    ]
