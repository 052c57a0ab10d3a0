"""Beliefs: how likely each time is to show the query. The loop draws from one, and updates it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vidloci.core import Floats, Indices, Span, logit, sigmoid
from vidloci.recording import Index
from vidloci.search._moment_head import HeadOutput
from vidloci.search._priors import RULED_OUT
from vidloci.search._result import Outline
from vidloci.search._selection import Overlaps, select

_OUTLINE_POINTS = 600
_MOMENT_DEPTH = 2.0  # the log-odds below its best frame at which a moment ends


class Belief(Protocol):
    times_s: Floats

    @property
    def scores(self) -> Floats: ...

    @property
    def is_scored(self) -> np.ndarray:
        """Tell which times have a score of their own. The others' are guessed from those."""

    @property
    def is_allowed(self) -> np.ndarray:
        """Tell which times may be selected. A clock time, or a word such as "after", rules out the others."""

    def draw(self, count: int) -> Indices:
        """Unvisited places in `times_s`."""

    def update(self, places: Indices, scores: Floats) -> None: ...

    def select(self, k: int) -> tuple[Floats, Floats]:
        """Times and scores, best first."""

    def bounds(self, time_s: float) -> Span:
        """Return the start and end of the moment around one of `times_s`."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """The times that a search from the index may look at, and what it knows of them beside the pictures."""

    times_s: Floats
    index: Index
    hints: Floats
    """Log-odds from speech and text on screen."""
    apart_s: float
    """How far apart selected frames should lie, or 0 to select on score alone."""
    is_sequence: bool = False
    """Whether the frames should follow each other through a stretch, and not go to distinct moments."""


class IndexBelief:
    """Seeded with log-odds for the indexed frames, from which it guesses the times between them.

    If `replaces`, cell scores are on the index's scale. Otherwise they are further evidence.
    """

    _UNSEEN = 1.0  # the log-odds by which a time between indexed frames starts below them
    _UNCHECKED = 1.0  # and those that a frame loses at selection for not having been looked at closely
    # How much a pick lowers the frames around it, and over how many widths of a moment.
    _CROWDING_WHEN_DRAWING = 1.5, 1.0
    _CROWDING_WHEN_SELECTING = 8.0, 1.5
    _SPREAD = 0.5  # of a cell's surprise, to its neighbours
    _SPREAD_S = 4.0

    def __init__(self, candidates: Candidates, index_logits: Floats, replaces: bool) -> None:
        times_s = self.times_s = candidates.times_s
        index = self._index = candidates.index
        self._indexed = np.isin(times_s, index.times_s)
        self._seeds = np.interp(times_s, index.times_s, index_logits) - self._UNSEEN * ~self._indexed
        self.seeded_logits = (self._seeds + candidates.hints)[self._indexed]
        self.logits = self._seeds.copy()
        """From the pictures alone."""
        self._hints = candidates.hints
        self._favours = np.zeros(len(times_s))
        self._visited = np.zeros(len(times_s), bool)
        self._apart_s = candidates.apart_s
        self._replaces = replaces

    @property
    def scores(self) -> Floats:
        return sigmoid(self._total)

    @property
    def is_scored(self) -> np.ndarray:
        return self._indexed | self._visited

    @property
    def is_allowed(self) -> np.ndarray:
        return self._favours > self._favours.max() + RULED_OUT / 2

    def favour(self, log_odds: Floats) -> None:
        """Steer the search in time, without changing how sure it is of what it sees."""
        self._favours += log_odds

    def forget(self) -> None:
        """Keep only what was favoured."""
        self.logits[:] = 0

    def draw(self, count: int) -> Indices:
        priorities = np.where(self._visited, -np.inf, self._total)
        return self._pick(priorities, min(count, int((~self._visited).sum())), self._CROWDING_WHEN_DRAWING)[0]

    def update(self, places: Indices, scores: Floats) -> None:
        if self._replaces:
            self.logits[places] = logit(scores)
        else:  # a cell that scores twice its grid's mean doubles its odds
            self.logits[places] += np.log((scores + 1e-6) / (scores.mean() + 1e-6))
        self._visited[places] = True
        # Unvisited times share in the surprise at visited ones: on average, and more where one is near.
        surprises = (self.logits - self._seeds)[self._visited]
        pull = np.zeros(len(self.times_s))
        weight = np.zeros(len(self.times_s))
        for time_s, surprise in zip(self.times_s[self._visited], surprises - surprises.mean(), strict=True):
            window, nearness = self._around(time_s, self._SPREAD_S)
            pull[window] += nearness * surprise
            weight[window] += nearness
        estimate = self._seeds + surprises.mean() + self._SPREAD * pull / np.maximum(weight, 1)
        self.logits = np.where(self._visited, self.logits, estimate)

    def select(self, k: int) -> tuple[Floats, Floats]:
        logits = self._total - self._UNCHECKED * (self._visited.any() & ~self._visited)
        if not self._apart_s:
            logits = np.where(self.is_scored, logits, logits - np.ptp(logits))
        places, lowered = self._pick(logits, min(k, len(logits)), self._CROWDING_WHEN_SELECTING)
        return self.times_s[places], sigmoid(lowered)

    def bounds(self, time_s: float) -> Span:
        return until_it_falls(self, time_s, self._index.cuts_s, self._index.duration_s)

    def signs_of_presence(self) -> tuple[float, ...]:
        """Return how well the best frame matches, and how far it leads the video's other good ones."""
        best = float((self.logits + self._hints).max())
        return best, best - float(np.quantile(self.logits, 0.95))

    @property
    def _total(self) -> Floats:
        return self.logits + self._hints + self._favours

    def _pick(self, logits: Floats, count: int, crowding: tuple[float, float]) -> tuple[Indices, Floats]:
        """Pick the best, one at a time. Each lowers its own moment's other frames, which would add little."""
        logits = logits.copy()
        penalty, widths = crowding
        picked = {}
        for _ in range(count):
            place = int(logits.argmax())
            picked[place] = logits[place]
            if self._apart_s:
                window, nearness = self._around(self.times_s[place], widths * self._apart_s)
                logits[window] -= penalty * nearness
            logits[place] = -np.inf
        return np.array(list(picked), int), np.array(list(picked.values()))

    def _around(self, time_s: float, width_s: float) -> tuple[slice, Floats]:
        window = slice(*np.searchsorted(self.times_s, [time_s - 3 * width_s, time_s + 3 * width_s]))
        return window, np.exp(-(((self.times_s[window] - time_s) / width_s) ** 2))


class MomentBelief(IndexBelief):
    """A moment head reads the whole video again after each round, with the visited frames in their places.

    `read` takes the times that have been visited.
    """

    _UNCHECKED = 0.0  # the head knows which frames were looked at closely

    def __init__(self, candidates: Candidates, read: Callable[[Floats], HeadOutput]) -> None:
        self._read = read
        self._reading = read(np.empty(0))
        super().__init__(candidates, self._reading.logits, replaces=True)
        self._signs = self._reading.timeline.signs_of_presence(candidates.hints[self._indexed])
        self._is_sequence = candidates.is_sequence
        self._known = self._indexed & candidates.index.is_exact  # a closer look would show nothing new
        self._visited |= self._known

    def update(self, places: Indices, scores: Floats) -> None:
        self._visited[places] = True
        self._reading = self._read(self.times_s[self._visited & ~self._known])
        guesses = np.interp(self.times_s, self._reading.timeline.times_s, self._reading.logits)
        self.logits = guesses - self._UNSEEN * ~self.is_scored

    def select(self, k: int) -> tuple[Floats, Floats]:
        if self._is_sequence or not self._apart_s:
            return super().select(k)
        if self._reading.crowding is None:
            return super().select(k) if self._reading.together is None else self._of_distinct_moments(k)
        overlaps = Overlaps(self._reading.timeline, self.times_s, self._apart_s)
        places, logits = select(self._total, overlaps, self._reading.crowding, k)
        return self.times_s[places], sigmoid(logits)

    def _of_distinct_moments(self, k: int) -> tuple[Floats, Floats]:
        """Return the best frame of each distinct moment, and only then further frames of the same ones."""
        logits = self._total
        can_wait = ~self.is_scored
        penalty, widths = self._CROWDING_WHEN_SELECTING
        picked = {}
        for _ in range(min(k, len(logits))):
            fresh = np.where(can_wait | (self._favours <= RULED_OUT), -np.inf, logits)
            place = int((fresh if np.isfinite(fresh).any() else logits).argmax())
            picked[place] = logits[place]
            start_s, end_s = self.bounds(self.times_s[place])
            inside = (self.times_s >= start_s) & (self.times_s <= end_s)
            can_wait |= inside
            window, nearness = self._around(self.times_s[place], widths * self._apart_s)
            logits[window] -= penalty * nearness * inside[window]
            logits[place] = -np.inf
        return self.times_s[list(picked)], sigmoid(np.minimum.accumulate(list(picked.values())))

    def bounds(self, time_s: float) -> Span:
        return super().bounds(time_s) if self._reading.together is None else self._reading.bounds(time_s)

    def signs_of_presence(self) -> tuple[float, ...]:
        return self._signs


def outline(belief: Belief) -> Outline:
    """Return the highest point of each short stretch."""
    scores = belief.scores
    stretches = np.array_split(np.arange(len(scores)), min(len(scores), _OUTLINE_POINTS))
    peaks = [stretch[scores[stretch].argmax()] for stretch in stretches]
    return tuple(zip(belief.times_s[peaks].tolist(), scores[peaks].tolist(), strict=True))


def until_it_falls(belief: Belief, time_s: float, cuts_s: Floats, duration_s: float) -> Span:
    """Extend a frame outwards, until the score falls or the picture changes."""
    logits = logit(belief.scores)
    place = int(np.searchsorted(belief.times_s, time_s))
    low_s = belief.times_s[logits < logits[place] - _MOMENT_DEPTH]
    edges_s = np.concatenate([low_s, cuts_s])
    start_s = edges_s[edges_s < time_s].max(initial=0)
    end_s = edges_s[edges_s > time_s].min(initial=duration_s)
    return float(start_s), float(end_s)
