"""A belief seeded by the index: log-odds for the indexed frames, and guesses for the times between them."""

from collections.abc import Callable

import numpy as np

from vidloci.core import Floats, Indices, logit, sigmoid
from vidloci.index._index import Index

# All in log-odds.
_UNSEEN = 1.0  # what a time between indexed frames starts below them
_UNCHECKED = 1.0  # what a frame loses at selection for not having been looked at closely

# How much a pick lowers the frames around it, and over how many widths of a moment.
_CROWDING_WHEN_DRAWING = 1.5, 1.0
_CROWDING_WHEN_SELECTING = 8.0, 1.5

_SPREAD = 0.5  # of a cell's surprise, to its neighbours
_MOMENT_S = 10.0
_SPREAD_S = 4.0


class IndexBelief:
    """`hints` gives log-odds from other signals, such as subtitles.

    `apart_s` is the width of one moment, or 0 to select on score alone. If `replaces`, cell scores are on
    the index's scale. Otherwise they are further evidence.
    """

    def __init__(
        self,
        index: Index,
        index_logits: Floats,
        hints: Callable[[Floats], Floats],
        k: int,
        apart_s: float | None,
        replaces: bool,
    ) -> None:
        self.times_s = index.zoom_times_s
        if len(self.times_s) < k:
            self.times_s = np.union1d(self.times_s, index.footage.spread(k))
        self._indexed = np.isin(self.times_s, index.times_s)
        self._logits = np.interp(self.times_s, index.times_s, index_logits) - _UNSEEN * ~self._indexed
        self._hints, self._favours = hints(self.times_s), np.zeros(len(self.times_s))
        self.seeded_logits = (self._logits + self._hints)[self._indexed]
        self._seeds, self._visited = self._logits.copy(), np.zeros(len(self.times_s), bool)
        self._apart_s = min(_MOMENT_S, index.footage.duration_s / k / 4) if apart_s is None else apart_s
        self._replaces = replaces

    def favour(self, log_odds: Floats) -> None:
        """Steer the search in time, without changing how sure it is of what it sees."""
        self._favours += log_odds

    def forget(self) -> None:
        """Keep only what was favoured."""
        self._logits[:] = 0

    def draw(self, count: int) -> Indices:
        priorities = np.where(self._visited, -np.inf, self._logits + self._hints + self._favours)
        return self._pick(priorities, min(count, int((~self._visited).sum())), _CROWDING_WHEN_DRAWING)[0]

    def update(self, places: Indices, scores: Floats) -> None:
        if self._replaces:
            self._logits[places] = logit(scores)
        else:  # a cell that scores twice its grid's mean doubles its odds
            self._logits[places] += np.log((scores + 1e-6) / (scores.mean() + 1e-6))
        self._visited[places] = True
        # Unvisited times share in the surprise at visited ones: on average, and more where one is near.
        surprises = (self._logits - self._seeds)[self._visited]
        estimate = self._seeds + surprises.mean()
        pull, weight = np.zeros(len(estimate)), np.zeros(len(estimate))
        for time_s, surprise in zip(self.times_s[self._visited], surprises - surprises.mean(), strict=True):
            window, nearness = self._around(time_s, _SPREAD_S)
            pull[window] += nearness * surprise
            weight[window] += nearness
        estimate += _SPREAD * pull / np.maximum(weight, 1)
        self._logits = np.where(self._visited, self._logits, estimate)

    def select(self, k: int) -> tuple[Floats, Floats]:
        """Times and scores, best first."""
        logits = (
            self._logits + self._hints + self._favours - _UNCHECKED * (self._visited.any() & ~self._visited)
        )
        if not self._apart_s:
            logits = np.where(self._indexed | self._visited, logits, logits - np.ptp(logits))
        places, lowered = self._pick(logits, min(k, len(logits)), _CROWDING_WHEN_SELECTING)
        return self.times_s[places], sigmoid(lowered)

    @property
    def scores(self) -> Floats:
        return sigmoid(self._logits + self._hints + self._favours)

    def signs_of_presence(self) -> tuple[float, float]:
        """How well the best frame matches, and by how much it stands out from the video's other good ones."""
        best = float((self._logits + self._hints).max())
        return best, best - float(np.quantile(self._logits, 0.95))

    def _pick(self, logits: Floats, count: int, crowding: tuple[float, float]) -> tuple[Indices, Floats]:
        """The best, one at a time. Each lowers its own moment's other frames, which would add little."""
        logits, places, values = logits.copy(), [], []
        penalty, widths = crowding
        for _ in range(count):
            places.append(place := int(logits.argmax()))
            values.append(logits[place])
            if self._apart_s:
                window, nearness = self._around(self.times_s[place], widths * self._apart_s)
                logits[window] -= penalty * nearness
            logits[place] = -np.inf
        return np.array(places, int), np.array(values)

    def _around(self, time_s: float, width_s: float) -> tuple[slice, Floats]:
        window = slice(*np.searchsorted(self.times_s, [time_s - 3 * width_s, time_s + 3 * width_s]))
        return window, np.exp(-(((self.times_s[window] - time_s) / width_s) ** 2))
