"""What is known about when to look, apart from the pictures: as log-odds to add to a belief."""

from dataclasses import dataclass

import numpy as np

from vidloci.core import Floats, Span

Favoured = tuple[tuple[Span, float], ...]
"""Spans, each with its log-odds."""


@dataclass(frozen=True)
class Prior:
    """What a palace knows."""

    subject: Favoured = ()
    anchor: Favoured = ()
    """For the event that a before or after refers to."""
    settles_time: bool = False
    """`subject` already allows for the question's before, after, first or last."""


def log_odds_at(favoured: Favoured, times_s: Floats) -> Floats:
    """0 at the most favoured times, so that their scores still say how sure the search is."""
    log_odds = np.zeros(len(times_s))
    for span, weight in favoured:
        inside = slice(*np.searchsorted(times_s, span))
        log_odds[inside] = np.maximum(log_odds[inside], weight)
    return log_odds - log_odds.max()


# Before, after, and the nth time

RULED_OUT = -40.0
_NEARNESS_S = 4.0  # the time over which "just after" loses one unit of log-odds
_MARGIN_SHARE = 0.3
_MOST_MARGIN = 3.0


def appearances(times_s: Floats, logits: Floats) -> list[Span]:
    """The stretches that score nearly as well as the best, in order. A shallow dip parts none."""
    top = logits.max()
    margin = min(_MOST_MARGIN, _MARGIN_SHARE * float(top - np.quantile(logits, 0.1)))
    dips = np.cumsum(logits < top - 2 * margin)
    strong = np.flatnonzero(logits >= top - margin)
    runs = np.split(strong, np.flatnonzero(np.diff(dips[strong])) + 1)
    return [(float(times_s[run[0]]), float(times_s[run[-1]])) for run in runs]


def during(times_s: Floats, span: Span) -> Floats:
    away_s = np.maximum(span[0] - times_s, times_s - span[1])
    return np.where(away_s <= 0, 0, RULED_OUT - np.log1p(np.abs(away_s)))


def beside(times_s: Floats, span: Span, after: bool, gap_s: float) -> Floats:
    """Favour what comes just before or after the span, whose true edge may be up to `gap_s` further out."""
    away_s = times_s - span[1] if after else span[0] - times_s
    nearness = np.maximum(-np.abs(away_s - gap_s) / _NEARNESS_S, RULED_OUT / 2 - np.log1p(np.abs(away_s)))
    return np.where(away_s > 0, nearness, RULED_OUT - np.log1p(np.abs(away_s)))
