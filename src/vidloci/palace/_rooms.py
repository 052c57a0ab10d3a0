"""Group zones into rooms, by what kind of room each looks like and by how often the camera passed between."""

from collections import Counter
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from vidloci.core import Floats, Indices

_LEAST_TIE = 0.13  # the chance that two neighbours are of one kind, times the passes between them
_NAMED_FROM = 0.3  # a close view of a wall or a screen says little about its room


def group_rooms(logits: Floats, zone_labels: Indices) -> tuple[list[int], list[int | None]]:
    """From zones x kinds of room: each zone's room, in order of entry, and each room's kind if clear."""
    seconds, room_of = np.bincount(zone_labels), np.arange(len(logits))
    changes = [pair for pair in pairwise(zone_labels.tolist()) if pair[0] != pair[1]]

    def chances(room: int) -> Floats:
        members = room_of == room
        return softmax(np.average(logits[members], axis=0, weights=np.sqrt(seconds[members])))

    while True:
        passes = Counter(tuple(sorted(room_of[[a, b]])) for a, b in changes if room_of[a] != room_of[b])
        ties = {(a, b): count * chances(a) @ chances(b) for (a, b), count in passes.items()}
        if max(ties.values(), default=0) < _LEAST_TIE:
            break
        kept, gone = max(ties, key=ties.__getitem__)
        room_of[room_of == gone] = kept
    rooms, numbers = np.unique(room_of, return_inverse=True)
    return numbers.tolist(), [
        int(each.argmax()) if each.max() >= _NAMED_FROM else None for each in map(chances, rooms)
    ]
