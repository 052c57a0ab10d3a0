"""Which K frames to show. Each pick lowers the frames that overlap it, by amounts that the policy learns."""

import numpy as np

from vidloci.core import Floats, Indices
from vidloci.search._moment_head import Timeline

UNTRAINED_CROWDING = (1.0, 0.0, 0.0)
"""A weight for each kind of overlap. An untrained head goes by time alone, as plain similarity does."""
_FULL_OVERLAP = 8.0  # in logits
_MOMENT_S = 10.0


def moment_length_s(duration_s: float, k: int) -> float:
    """Return how far apart selected frames should lie, for want of anything better."""
    return min(_MOMENT_S, duration_s / k / 4)


class Overlaps:
    """Says how much of what a frame at one of `times_s` shows is also shown by another."""

    def __init__(self, timeline: Timeline, times_s: Floats, moment_s: float) -> None:
        places = np.searchsorted((timeline.times_s[:-1] + timeline.times_s[1:]) / 2, times_s)
        self._times_s = times_s
        self._moment_s = moment_s
        embeddings = np.asarray(timeline.embeddings, np.float32)
        centred = embeddings[places] - embeddings.mean(0)
        self._directions = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)

    def __call__(self, picks: Indices) -> Floats:
        """Return picks x times x 3: near in time, near and alike, and very near."""
        apart = (self._times_s - self._times_s[picks, None]) / self._moment_s
        likeness = (self._directions[picks] @ self._directions.T).clip(min=0)
        kinds = [
            np.exp(-((apart / 1.5) ** 2)),
            np.exp(-(apart**2)) * likeness,
            np.exp(-((apart / 0.3) ** 2)),
        ]
        return np.stack(kinds, axis=-1, dtype=np.float32) * _FULL_OVERLAP


def select(logits: Floats, overlaps: Overlaps, crowding: Floats, k: int) -> tuple[Indices, Floats]:
    """Pick the best, one at a time, and return their places and their logits as they stood when picked."""
    crowded = np.zeros((len(logits), len(crowding)))
    picked: dict[int, float] = {}
    for _ in range(min(k, len(logits))):
        lowered = logits - crowded @ crowding
        lowered[list(picked)] = -np.inf
        place = int(lowered.argmax())
        picked[place] = lowered[place]
        crowded = np.maximum(crowded, overlaps(np.array([place]))[0])
    return np.array(list(picked)), np.minimum.accumulate(list(picked.values()))
