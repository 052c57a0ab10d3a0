"""The last step of a search: a selection rule picks K frames from a video's scores."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from vidloci.core import Floats, Indices, Query, VidlociError, logit, sigmoid
from vidloci.search._beliefs import Belief
from vidloci.search._state import SearchState


class VideoScores:
    """What a selection rule is given: one video's frames, as the search has scored them for one query.

    Attributes:
        query: What is sought.
        times_s: The frames that have been scored, in time order.
        logits: Their scores, as log-odds. For plain similarity these are linear in the cosine.
        scores: The same, from 0 to 1.
        rounds: The search's rounds so far, each with the belief after it.
        duration_s: The video's length.
        rng: A NumPy generator, seeded by `seed`.
    """

    def __init__(self, search: SearchState, belief: Belief, query: Query, candidates: Indices) -> None:
        self._search = search
        self._belief = belief
        self._candidates = candidates
        scored = candidates[belief.is_scored[candidates]]
        places = scored if len(scored) else candidates
        self.query = query
        self.times_s = belief.times_s[places]
        self.logits = logit(belief.scores[places])
        self.scores = sigmoid(self.logits)
        self.rounds = search.rounds
        self.duration_s = search.recording.video.duration_s
        self.rng = np.random.default_rng(search.config.seed)

    @cached_property
    def embeddings(self) -> Floats:
        """Give the encoder's unit vector for each of `times_s`. An indexed frame has the index's."""
        known: dict[float, Floats] = {}
        if self._search.preset.uses_index:
            index = self._search.index()
            known = dict(zip(index.times_s.tolist(), index.embeddings, strict=True))
        if others := [time_s for time_s in self.times_s.tolist() if time_s not in known]:
            known |= zip(others, self._search.cells(np.array(others)).embeddings, strict=True)
        return np.stack([known[time_s] for time_s in self.times_s.tolist()])

    def look(self, times_s: Sequence[float] | Floats) -> tuple[Floats, Floats]:
        """Score further frames, as one more round. Returns the frames' own times, and their logits."""
        places = np.sort(_nearest(self._belief, self._candidates, times_s))
        if not len(places):
            return np.empty(0), np.empty(0)
        cells = self._search.cells(self._belief.times_s[places])
        scores = self._search.scorer.score(self.query, cells)
        self._belief.update(places, scores)
        self._search.record(self.query, cells, scores, self._belief)
        return cells.times_s, logit(self._belief.scores[places])


Selector: TypeAlias = Callable[[VideoScores, int], Sequence[float] | Floats]
"""Given a video's scores and K, the times of at most K frames, best first."""


def select_best(search: SearchState, belief: Belief, query: Query) -> tuple[Floats, Floats]:
    """Give the K frames' times and scores, by the search's selection rule or else by the belief's own."""
    k = search.config.search.k
    if search.selector is None:
        return belief.select(k)
    candidates = np.flatnonzero(belief.is_allowed)
    video = VideoScores(search, belief, query, candidates)
    times_s = np.asarray(search.selector(video, k), float)
    is_inside = (times_s >= 0) & (times_s <= video.duration_s)
    if times_s.ndim != 1 or not 1 <= len(times_s) <= k or not is_inside.all():
        raise VidlociError(f"a selection rule must give from 1 to {k} times, in seconds, inside the video")
    places = _nearest(belief, candidates, times_s)
    # A folder's frames are merged by their scores, which must therefore keep the rule's order.
    return belief.times_s[places], np.minimum.accumulate(belief.scores[places])


def _nearest(belief: Belief, candidates: Indices, times_s: Sequence[float] | Floats) -> Indices:
    """Give the candidate that is nearest to each time, without repeats."""
    known_s = belief.times_s[candidates]
    places = candidates[np.searchsorted((known_s[:-1] + known_s[1:]) / 2, times_s)]
    return np.array(list(dict.fromkeys(places.tolist())), int)
