"""T*, the paper's search (Ye et al., "Re-thinking Temporal Search for Long-Form Video Understanding").

Section numbers are those of its appendix. The file follows the algorithm:

1. `ground`: a model names the objects to look for (D.1, question grounding).
2. `FlatBelief`: the belief about when they are on show starts flat.
3. `zoom`: draw frames from the belief, tile them, score each cell, and update the belief (D.1, iterative
   temporal search). A detector scores the cells, or a head trained by `training/tstar/reinforce.py` (D.2).
4. `tstar_search`: keep the K best frames.

The default search, in `_indexed.py`, runs the same `zoom` from a belief that the index has seeded.
"""

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vidloci.core import (
    MOST_OBJECTS,
    Cost,
    Floats,
    Grounding,
    Indices,
    Pixels,
    Query,
    Span,
    content_words,
    log,
    object_phrases,
    sigmoid,
    track,
)
from vidloci.models import Models
from vidloci.recording import index_times_s
from vidloci.search._beliefs import Belief, until_it_falls
from vidloci.search._cells import Cells
from vidloci.search._moments import result_of
from vidloci.search._result import SearchResult
from vidloci.search._selecting import select_best
from vidloci.search._state import SearchState
from vidloci.video import Video

_TARGETS_PROMPT = (
    "Someone asks about this video: {question}\nName the objects one must see to answer, with commas."
)
_CUES_PROMPT = "Name up to three things usually found near: {targets}. Use commas."


def ground(query: Query, question: str, video: Video, models: Models, cost: Cost) -> Query:
    """Have the grounder name the target objects from a few uniform frames, and the cues near them."""
    role = models.config.grounder

    def ask(*prompt: str | Pixels) -> tuple[str, ...]:
        reply = models.open(role).write(prompt, max_tokens=32)
        cost.count_call(reply.prompt_tokens)
        # Small models answer in prose or in numbered lists, so objects are picked out of any text.
        return object_phrases(re.sub(r"(?m)^[^:\n]*:|\d+[.)]", ",", reply.said))

    frames = video.stream(video.spread(models.config.search.grounding_frames), role.max_side, cost)
    named = ask(*(frame.pixels for frame in frames), _TARGETS_PROMPT.format(question=question))
    if not named:
        log.warning("The grounder named no objects; using the question's own words")
    # The frames rarely show the moment asked about, and a small model describes them regardless.
    # What the question does not mention is therefore only a cue.
    asked = set(content_words(question))
    targets = tuple(name for name in named if asked & set(name.split())) or query.targets
    nearby = (*named, *ask(_CUES_PROMPT.format(targets=", ".join(targets))))
    cues = tuple(dict.fromkeys(name for name in nearby if name not in targets))
    return replace(query, targets=targets, cues=cues[:MOST_OBJECTS])


class FlatBelief:
    """Holds a score for one frame in each second, and a distribution over them from which to draw."""

    _SPREAD_S = 5.0
    _TOP_QUANTILE = 0.75
    _SMOOTHING = 0.5
    _SPLINE_POINTS = 4

    def __init__(self, video: Video, least: int, seed: int, scanned_s: Sequence[float] = ()) -> None:
        self.times_s = np.union1d(video.spread(max(least, round(video.duration_s))), scanned_s)
        self.scores = np.zeros(len(self.times_s))
        self._visited = np.zeros(len(self.times_s), bool)
        self._duration_s = video.duration_s
        self._rng = np.random.default_rng(seed)

    @property
    def is_scored(self) -> np.ndarray:
        return self._visited

    @property
    def is_allowed(self) -> np.ndarray:
        return np.ones_like(self._visited)

    def draw(self, count: int) -> Indices:
        """Draw evenly at first, and then from the most promising quarter of what is unvisited."""
        unvisited = np.flatnonzero(~self._visited)
        if len(unvisited) <= count:
            return unvisited
        if not self._visited.any():
            return ((np.arange(count) + 0.5) * len(unvisited) / count).astype(int)
        weights = self._distribution()[unvisited]
        # Ties are broken at random, so that a flat stretch does not favour its start.
        order = np.lexsort((self._rng.random(len(weights)), -weights))
        top = order[: max(count, round(len(order) * (1 - self._TOP_QUANTILE)))]
        chances = weights[top] / weights[top].sum()
        return np.sort(self._rng.choice(unvisited[top], count, replace=False, p=chances))

    def update(self, places: Indices, scores: Floats) -> None:
        """Record the cells' scores, and spread the best quarter of them to their neighbours in time."""
        self.scores[places] = scores
        self._visited[places] = True
        for place in places[scores >= np.quantile(scores, self._TOP_QUANTILE)]:
            distances_s = np.abs(self.times_s - self.times_s[place])
            near = (distances_s <= self._SPREAD_S) & ~self._visited
            self.scores[near] = np.maximum(self.scores[near], self.scores[place] / (distances_s[near] + 1))

    def select(self, k: int) -> tuple[Floats, Floats]:
        places = np.lexsort((-self.scores, ~self._visited))[:k] if self._visited.any() else self.draw(k)
        return self.times_s[places], self.scores[places]

    def bounds(self, time_s: float) -> Span:
        return until_it_falls(self, time_s, np.empty(0), self._duration_s)

    def _distribution(self) -> Floats:
        """Fit a smoothing spline through the visited scores, and turn it into sampling weights."""
        from scipy.interpolate import UnivariateSpline

        known = np.flatnonzero(self._visited)
        curve = self.scores
        if len(known) >= self._SPLINE_POINTS:
            # The paper's smoothing suits scores that reach 1. Scale ours to that, whatever the scorer.
            scaled = self.scores / (self.scores.max() or 1.0)
            with warnings.catch_warnings(action="ignore"):  # it warns when a rough fit is the best there is
                spline = UnivariateSpline(self.times_s[known], scaled[known], s=self._SMOOTHING, ext=3)
            curve = np.maximum(spline(self.times_s), scaled)
        return sigmoid(np.maximum(curve, 1 / len(curve)))


def zoom(search: SearchState, belief: Belief, query: Query, exhaustive: bool = False) -> None:
    """Run T*'s loop until the rounds or the budget run out, or every target has been found."""
    cells_a_grid = search.preset.grid**2
    budget = len(belief.times_s) if exhaustive else min(search.config.search.budget, len(belief.times_s))
    rounds = math.ceil(budget / cells_a_grid)
    if search.preset.rounds is not None:
        rounds = min(rounds, search.preset.rounds)
    found: set[str] = set()
    for number in track(range(rounds), "Searching", rounds):
        drawn = belief.draw(min(cells_a_grid, budget - number * cells_a_grid))
        if not len(drawn):
            break
        cells = search.cells(belief.times_s[drawn])
        scores = search.scorer.score(query, cells)
        verified = {} if exhaustive else search.scorer.verify(query, cells, scores, found)
        belief.update(drawn, np.array([verified.get(cell, score) for cell, score in enumerate(scores)]))
        search.record(query, cells, scores, belief, verified)
        if found and found >= set(query.targets):
            break


def tstar_search(search: SearchState, grounding: Grounding) -> SearchResult:
    """Search as the paper does, with no index: start flat, zoom, and keep the best K frames.

    With `search.scan`, a first round of many grids covers the whole video, and is cached.
    """
    config = search.config
    query = grounding.query
    video = search.recording.video
    scanned_s = (
        index_times_s(video, config.index, config.search.effort).tolist() if config.search.scan else []
    )
    # A short video is sampled more densely than once a second, or one grid would use it up.
    least = max(config.search.k, (search.preset.rounds or 0) * search.preset.grid**2)
    belief = FlatBelief(video, least, config.seed, scanned_s)
    if scanned_s:
        scan = Cells(search.recording, np.array(scanned_s), search.cost, scan_side=search.preset.grid)
        belief.update(np.searchsorted(belief.times_s, scanned_s), search.scorer.score(query, scan))
        search.cost.scorer_calls += len(scan.grids())
    zoom(search, belief, query)
    return result_of(search, belief, query, *select_best(search, belief, query))
