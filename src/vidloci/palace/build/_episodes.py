"""Cut a recording's visits into episodes, and give each an embedding and a best frame."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vidloci.core import WHOLE, Floats, Indices
from vidloci.palace.build._sampling import GLANCE_EVERY, Sampling, visits_in


@dataclass(frozen=True, eq=False)
class Stretch:
    """An episode, in frames."""

    frames: Indices
    best: int
    views: Floats
    """The mean embedding of its whole frames, and that of the part where a wearer's hands work."""


def cut_episodes(sampling: Sampling, zones: Indices, most_s: float, is_worn: bool) -> list[Stretch]:
    parts = list(_parts(sampling, zones, most_s))
    # An episode between two glances is looked at in its middle.
    shown = [
        [n for n in part.tolist() if n % GLANCE_EVERY == 0] or [int(part[len(part) // 2])] for part in parts
    ]
    frames = [frame for own in shown for frame in own]
    wholes = dict(zip(frames, sampling.embed([(frame, WHOLE) for frame in frames]), strict=True))
    crops = dict(zip(sampling.glance_frames, sampling.glances().views[:, 1], strict=True)) if is_worn else {}
    episodes = []
    for part, own in zip(parts, shown, strict=True):
        whole = np.mean([wholes[frame] for frame in own], axis=0)
        best = max(own, key=lambda frame: float(wholes[frame] @ whole))
        worked_at = [crops[n] for n in own if n in crops and n < part[-1]] or [whole]
        episodes.append(Stretch(part, best, np.stack([whole, np.mean(worked_at, axis=0)])))
    return episodes


def _parts(sampling: Sampling, zones: Indices, most_s: float) -> Iterator[Indices]:
    for visit in visits_in(zones):
        start_s, end_s = sampling.span(visit[0], visit[-1])
        yield from np.array_split(visit, np.clip(math.ceil((end_s - start_s) / most_s), 1, len(visit)))
