"""95% intervals, and correlations."""

from collections.abc import Sequence

import numpy as np

from vidloci.core import Floats

_Z = 1.959964
_RESAMPLES = 10_000


def wilson_interval(outcomes: Sequence[float]) -> list[float]:
    """In percent, for outcomes that are 0 or 1."""
    count, share = len(outcomes), float(np.mean(outcomes))
    centre, reach = (
        share + _Z**2 / (2 * count),
        _Z * (share * (1 - share) / count + (_Z / count / 2) ** 2) ** 0.5,
    )
    return [100 * min(1, max(0, (centre + sign * reach) / (1 + _Z**2 / count))) for sign in (-1, 1)]


def bootstrap_interval(values: Floats) -> tuple[float, float]:
    """Of the mean, resampling questions. Give it differences, question by question, for a paired interval."""
    distinct, counts = np.unique(values, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(values), counts / len(values), _RESAMPLES)
    low, high = np.percentile(drawn @ distinct / len(values), [2.5, 97.5]).tolist()
    return low, high


def correlations(first: Sequence[float], second: Sequence[float]) -> dict[str, float] | None:
    """None where either never varies."""
    if len(first) < 3 or not (np.ptp(first) and np.ptp(second)):
        return None
    pearson, spearman = np.corrcoef(first, second), np.corrcoef(_ranks(first), _ranks(second))
    return {"pearson": float(pearson[0, 1]), "spearman": float(spearman[0, 1])}


def _ranks(values: Sequence[float]) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places]
