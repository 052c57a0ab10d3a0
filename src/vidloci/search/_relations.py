"""Questions about time, as log-odds to add to a belief."""

import numpy as np

from vidloci.core import Floats, Span

_RULED_OUT = -40.0
_NEARNESS_S = 4.0  # the time over which "just after" loses one unit of log-odds
_MARGIN_SHARE, _MOST_MARGIN = 0.3, 3.0


def appearances(times_s: Floats, logits: Floats) -> list[Span]:
    """The stretches that score nearly as well as the best, in order. A shallow dip parts none."""
    top = logits.max()
    margin = min(_MOST_MARGIN, _MARGIN_SHARE * (top - np.quantile(logits, 0.1)))
    dips = np.cumsum(logits < top - 2 * margin)
    strong = np.flatnonzero(logits >= top - margin)
    runs = np.split(strong, np.flatnonzero(np.diff(dips[strong])) + 1)
    return [(float(times_s[run[0]]), float(times_s[run[-1]])) for run in runs]


def during(times_s: Floats, span: Span) -> Floats:
    away_s = np.maximum(span[0] - times_s, times_s - span[1])
    return np.where(away_s <= 0, 0, _RULED_OUT - np.log1p(np.abs(away_s)))


def beside(times_s: Floats, span: Span, relation: str, gap_s: float) -> Floats:
    """Favour what comes just before or after the span, whose true edge may be up to `gap_s` further out."""
    away_s = times_s - span[1] if relation == "after" else span[0] - times_s
    nearness = np.maximum(-np.abs(away_s - gap_s) / _NEARNESS_S, _RULED_OUT / 2 - np.log1p(np.abs(away_s)))
    return np.where(away_s > 0, nearness, _RULED_OUT - np.log1p(np.abs(away_s)))
