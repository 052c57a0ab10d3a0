"""What is known about when to look, apart from the pictures: as log-odds to add to a belief."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from vidloci.core import Floats, Grounding, Span
from vidloci.palace import Palace, mentioned

# In log-odds. The graph misses much, so a mention only nudges; a time that it has worked out decides.
_MENTIONED = 1.0
_WORKED_OUT = 40.0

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


def steer(palace: Palace, grounding: Grounding) -> Prior:
    """Return what the graph knows about the things and places named, as a prior over time for the search."""
    handled, others = _spans_named(palace, grounding.query.text)
    anchors = list(chain(*_spans_named(palace, grounding.anchor.text))) if grounding.anchor else []
    if grounding.ordinal and anchors:
        anchors = sorted(anchors)[grounding.ordinal - (grounding.ordinal > 0) :][:1]
    nearest = {_nearest(handled or others, span, grounding.relation == "after") for span in anchors}
    if worked_out := sorted(filter(None, nearest)):
        return Prior(tuple((span, _WORKED_OUT) for span in worked_out), settles_time=True)
    return Prior(
        tuple((span, _MENTIONED) for span in handled + others), tuple((span, _MENTIONED) for span in anchors)
    )


def _spans_named(palace: Palace, text: str) -> tuple[list[Span], list[Span]]:
    """Return when the named things were handled, and when they were seen or the named places visited."""
    rooms = {room.id for room in mentioned(palace.rooms, text) if len(palace.rooms) > 1}
    zones = {zone.id for zone in mentioned(palace.zones, text)}
    visits = [span for zone in palace.zones if zone.id in zones or zone.room in rooms for span in zone.visits]
    seen = [(s.start_s, s.end_s + 1) for each in mentioned(palace.objects, text) for s in each.sightings]
    handled = mentioned([each for each in palace.interactions if each.is_likely], text)
    return [(each.start_s, each.end_s) for each in handled], visits or seen


def _nearest(spans: list[Span], anchor: Span, after: bool) -> Span | None:
    """Return the nearest stretch on that side of the anchor."""
    if after:
        return min(((max(start, anchor[1]), end) for start, end in spans if end > anchor[1]), default=None)
    earlier = ((start, min(end, anchor[0])) for start, end in spans if start < anchor[0])
    return max(earlier, key=lambda span: span[1], default=None)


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
MOST_MARGIN = 3.0


def appearances(times_s: Floats, logits: Floats, among: Floats | None = None) -> list[Span]:
    """List the stretches that score nearly as well as the best, here or `among` others. A dip parts none."""
    among = logits if among is None else among
    top = among.max()
    margin = min(MOST_MARGIN, _MARGIN_SHARE * float(top - np.quantile(among, 0.1)))
    dips = np.cumsum(logits < top - 2 * margin)
    strong = np.flatnonzero(logits >= top - margin)
    runs = np.split(strong, np.flatnonzero(np.diff(dips[strong])) + 1)
    return [(float(times_s[run[0]]), float(times_s[run[-1]])) for run in runs if len(run)]


def during(times_s: Floats, span: Span) -> Floats:
    away_s = np.maximum(span[0] - times_s, times_s - span[1])
    return np.where(away_s <= 0, 0, RULED_OUT - np.log1p(np.abs(away_s)))


def beside(times_s: Floats, span: Span, after: bool, gap_s: float) -> Floats:
    """Favour what comes just before or after the span, whose true edge may be up to `gap_s` further out."""
    away_s = times_s - span[1] if after else span[0] - times_s
    nearness = np.maximum(-np.abs(away_s - gap_s) / _NEARNESS_S, RULED_OUT / 2 - np.log1p(np.abs(away_s)))
    return np.where(away_s > 0, nearness, RULED_OUT - np.log1p(np.abs(away_s)))
