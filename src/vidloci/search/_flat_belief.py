"""The paper's belief: flat at first, with one candidate a second."""

import warnings

import numpy as np

from vidloci.core import Floats, Indices
from vidloci.video import Video

_SPREAD_S = 5.0
_TOP_QUANTILE = 0.75
_SMOOTHING = 0.5
_SPLINE_POINTS = 4


class FlatBelief:
    def __init__(self, footage: Video, k: int, rng: np.random.Generator) -> None:
        self.times_s = footage.spread(max(k, round(footage.duration_s)))
        self.scores = np.zeros(len(self.times_s))
        self._visited = np.zeros(len(self.times_s), bool)
        self._rng = rng

    def draw(self, count: int) -> Indices:
        """Evenly at first, then from the most promising quarter of what is unvisited."""
        unvisited = np.flatnonzero(~self._visited)
        if len(unvisited) <= count:
            return unvisited
        if not self._visited.any():
            return ((np.arange(count) + 0.5) * len(unvisited) / count).astype(int)
        weights = self._distribution()[unvisited]
        # Ties are broken at random, so that a flat stretch does not favour its start.
        order = np.lexsort((self._rng.random(len(weights)), -weights))
        top = order[: max(count, round(len(order) * (1 - _TOP_QUANTILE)))]
        chances = weights[top] / weights[top].sum()
        return np.sort(self._rng.choice(unvisited[top], count, replace=False, p=chances))

    def update(self, places: Indices, scores: Floats) -> None:
        self.scores[places], self._visited[places] = scores, True
        for place in places[scores >= np.quantile(scores, _TOP_QUANTILE)]:
            distances_s = np.abs(self.times_s - self.times_s[place])
            near = (distances_s <= _SPREAD_S) & ~self._visited
            self.scores[near] = np.maximum(self.scores[near], self.scores[place] / (distances_s[near] + 1))

    def select(self, k: int) -> Indices:
        return np.lexsort((-self.scores, ~self._visited))[:k] if self._visited.any() else self.draw(k)

    def _distribution(self) -> Floats:
        from scipy.interpolate import UnivariateSpline

        known, curve = np.flatnonzero(self._visited), self.scores
        if len(known) >= _SPLINE_POINTS:
            # The paper's smoothing suits scores that reach 1. Scale ours to that, whatever the scorer.
            peak = self.scores.max() or 1.0
            with warnings.catch_warnings(action="ignore"):  # it warns when a rough fit is the best there is
                spline = UnivariateSpline(self.times_s[known], self.scores[known] / peak, s=_SMOOTHING, ext=3)
            curve = np.maximum(spline(self.times_s), self.scores / peak)
        return 1 / (1 + np.exp(-np.maximum(curve, 1 / len(curve))))


class ScanBelief(FlatBelief):
    """Exhaustive retrieval: every candidate in turn, each on its own merit."""

    def draw(self, count: int) -> Indices:
        return np.flatnonzero(~self._visited)[:count]

    def update(self, places: Indices, scores: Floats) -> None:
        self.scores[places], self._visited[places] = scores, True
