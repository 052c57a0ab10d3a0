"""When a thing was picked up and put down."""

from collections.abc import Iterator, Sequence

import numpy as np

from vidloci.palace._graph import Move, MoveKind
from vidloci.palace.build._objects import ZoneOf
from vidloci.palace.build._sampling import Sampling
from vidloci.palace.build._segments import Segment

_PAUSE_S = 10.0  # for which a thing must be out of hand


def moves_of(segments: Sequence[Segment], sampling: Sampling, zone_of: ZoneOf) -> Iterator[Move]:
    """Read one thing's segments in order. One that is out of hand briefly may only have left the view."""

    def move(kind: MoveKind, edge: int, best: int) -> Move:
        start_s, end_s = sampling.span(edge - 1, edge)
        frame_s = sampling.time_s(best)
        return Move(kind=kind, zone=zone_of(best, best), start_s=start_s, end_s=end_s, frame_s=frame_s)

    edges_s = sampling.edges_s
    # At either end of the video, half the pause is enough.
    free_from_s = [-_PAUSE_S / 2, *(edges_s[segment.last + 1] for segment in segments)]
    free_until_s = [*(edges_s[segment.first] for segment in segments), edges_s[-1] + _PAUSE_S / 2]
    is_free = np.subtract(free_until_s, free_from_s) >= _PAUSE_S
    for n, segment in enumerate(segments):
        if is_free[n]:
            yield move("picked up", segment.first, min(segment.best, segment.first + 2))
        if is_free[n + 1]:
            yield move("put down", segment.last + 1, max(segment.best, segment.last - 3))
