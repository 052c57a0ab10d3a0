"""The stretches of a search's belief, which give lengths and counts."""

from dataclasses import dataclass

import numpy as np

from vidloci.core import Floats, Span, logit
from vidloci.search import SearchResult

_SMOOTHING_S = 2.0
_RULED_OUT = 20.0  # log-odds below the best, where words such as "last" have put the rest of the video
_LEAST_RISE = 1.0  # log-odds. What goes on for most of a video stands little above its median
_MOST_STRETCHES = 12
_HALF = 0.5
_AS_CLEAR = 0.8  # the height at which a stretch counts as the same thing happening again


@dataclass(frozen=True)
class Stretch:
    start_s: float
    end_s: float
    peak_s: float
    score: float
    height: float
    """From 0 at the video's usual score to 1 at its best."""

    @property
    def span(self) -> Span:
        return self.start_s, self.end_s


def stretches_of(found: SearchResult, duration_s: float) -> list[Stretch]:
    """Find where the belief is mostly above half its height, the largest first. A short dip parts none.

    A moment is a few seconds around one frame, but "how long" means all of an activity.
    """
    times_s, scores = np.array(found.belief).T
    heights = _heights(times_s, logit(scores))
    edges_s = np.concatenate([[0], (times_s[:-1] + times_s[1:]) / 2, [duration_s]])
    gains = (heights - _HALF) * np.diff(edges_s)
    stretches: list[Stretch] = []
    while gains.max() > 0 and len(stretches) < _MOST_STRETCHES:
        totals = np.append(0, gains.cumsum())
        after = int((totals - np.minimum.accumulate(totals)).argmax())
        first = int(totals[: after + 1].argmin())
        peak = first + int(heights[first:after].argmax())
        span = float(edges_s[first]), float(edges_s[after])
        stretches.append(Stretch(*span, *map(float, (times_s[peak], scores[peak], heights[peak]))))
        gains[first:after] = -duration_s
    return stretches


def occurrences(stretches: list[Stretch]) -> list[Stretch]:
    """Return the stretches that are nearly as clear as the best, in order of time."""
    return sorted((each for each in stretches if each.height >= _AS_CLEAR), key=lambda each: each.start_s)


def _heights(times_s: Floats, logits: Floats) -> Floats:
    allowed = logits > logits.max() - _RULED_OUT
    nearness = np.exp(-np.square((times_s[allowed, None] - times_s[allowed]) / _SMOOTHING_S) / 2)
    smoothed = nearness @ logits[allowed] / nearness.sum(1)
    full_height = max(smoothed.max() - np.median(smoothed), _LEAST_RISE)
    heights = np.full(len(logits), -_RULED_OUT)
    heights[allowed] = 1 - (smoothed.max() - smoothed) / full_height
    return heights
