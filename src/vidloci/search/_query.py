"""What a search looks for."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from vidloci.core import Floats, Span


@dataclass(frozen=True)
class Query:
    """One thing to find, in the forms that different scorers need."""

    text: str
    """A description, for models that read sentences."""
    targets: tuple[str, ...]
    """The objects that must be seen, for detectors."""
    cues: tuple[str, ...] = ()
    """Objects likely to be near the targets."""


@dataclass(frozen=True)
class Grounding:
    """A question taken apart: what to find, and which of its appearances."""

    query: Query
    relation: Literal["before", "after", "nth", "whole"] | None = None
    anchor: Query | None = None
    """For before and after: the event that sets the time."""
    ordinal: int = 0
    """For nth: 1 is the first time, -1 the last."""


@dataclass(frozen=True)
class Prior:
    """What is known from elsewhere about when to look, as (span, log-odds)."""

    subject: tuple[tuple[Span, float], ...] = ()
    anchor: tuple[tuple[Span, float], ...] = ()
    """For the event that a before or after refers to."""
    settles_time: bool = False
    """`subject` already allows for the question's before, after, first or last."""


def log_odds_at(favoured: tuple[tuple[Span, float], ...], times_s: Floats) -> Floats:
    """0 at the most favoured times, so that their scores still say how sure the search is."""
    log_odds = np.zeros(len(times_s))
    for (start_s, end_s), weight in favoured:
        inside = slice(np.searchsorted(times_s, start_s), np.searchsorted(times_s, end_s))
        log_odds[inside] = np.maximum(log_odds[inside], weight)
    return log_odds - log_odds.max()
