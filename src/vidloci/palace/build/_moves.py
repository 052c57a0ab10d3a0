"""When a thing was picked up and put down."""

from collections.abc import Iterator, Sequence

import numpy as np

from vidloci.core import TuningConfig
from vidloci.palace._graph import Move, MoveKind
from vidloci.palace.build._objects import ZoneOf
from vidloci.palace.build._sampling import Sampling
from vidloci.palace.build._spells import Spell


def moves_of(
    spells: Sequence[Spell], sampling: Sampling, zone_of: ZoneOf, tuning: TuningConfig
) -> Iterator[Move]:
    """From one thing's spells, in order. A thing that is out of hand briefly may only have left the view."""

    def move(kind: MoveKind, edge: int, best: int) -> Move:
        start_s, end_s = sampling.span(edge - 1, edge)
        frame_s = sampling.on_clock(sampling.times_s[best])
        return Move(kind=kind, zone=zone_of(best, best), start_s=start_s, end_s=end_s, frame_s=frame_s)

    edges_s = sampling.edges_s
    # At either end of the video, half the pause is enough.
    free_from_s = [-tuning.pause_s / 2, *(edges_s[spell.last + 1] for spell in spells)]
    free_until_s = [*(edges_s[spell.first] for spell in spells), edges_s[-1] + tuning.pause_s / 2]
    is_free = np.subtract(free_until_s, free_from_s) >= tuning.pause_s
    for n, spell in enumerate(spells):
        # The best frame is in the glance at the spell's end, or in the one beside it.
        if is_free[n] and spell.starts_clearly:
            yield move("picked up", spell.first, min(spell.best, spell.first + 2))
        if is_free[n + 1] and spell.ends_clearly:
            yield move("put down", spell.last + 1, max(spell.best, spell.last - 3))
