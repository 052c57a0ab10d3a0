"""The searches that the T* paper compares with (appendix D.5): uniform frames, and exhaustive retrieval."""

import numpy as np

from vidloci.core import Floats, Grounding, Indices
from vidloci.search._moments import result_of
from vidloci.search._result import SearchResult, unranked
from vidloci.search._selecting import select_best
from vidloci.search._state import SearchState
from vidloci.search.tstar import FlatBelief, zoom


def uniform_search(search: SearchState, grounding: Grounding) -> SearchResult:
    video = search.recording.video
    count = search.config.search.k
    within = search.within and np.linspace(*search.within, 2 * count + 1)[1::2]
    times_s = video.spread(count) if within is None else np.unique(video.snap(within))
    return unranked(search.recording.path, times_s.tolist(), search.cost)


class _ScanBelief(FlatBelief):
    """Visits every candidate in turn, and scores each on its own merit."""

    def draw(self, count: int) -> Indices:
        return np.flatnonzero(~self._visited)[:count]

    def update(self, places: Indices, scores: Floats) -> None:
        self.scores[places] = scores
        self._visited[places] = True


def exhaustive_search(search: SearchState, grounding: Grounding) -> SearchResult:
    k = search.config.search.k
    belief = _ScanBelief(search.recording.video, k, search.config.seed)
    zoom(search, belief, grounding.query, exhaustive=True)
    return result_of(search, belief, grounding.query, *select_best(search, belief, grounding.query))
