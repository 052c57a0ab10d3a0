"""The default search: T*'s loop from a belief that the index has seeded, and the relations of time."""

from dataclasses import replace

import numpy as np

from vidloci.core import Grounding, Note, Query, Span, content_words, counted
from vidloci.search._beliefs import Candidates, IndexBelief
from vidloci.search._moments import result_of
from vidloci.search._priors import Favoured, appearances, beside, during, log_odds_at
from vidloci.search._result import SearchResult
from vidloci.search._selecting import select_best
from vidloci.search._selection import moment_length_s
from vidloci.search._state import SearchState
from vidloci.search.tstar import zoom

_SEQUENCE_STEP_S = 2.0  # between the frames that show what happens before or after something
# In log-odds. Some sentence or slide is a little like any query. It was chosen on 65 queries of a screencast.
_DOUBT_IN_TALKS = 1.4


def indexed_search(search: SearchState, grounding: Grounding) -> SearchResult:
    """Start from the index, and so compare moments across the whole video."""
    if search.prior.settles_time:
        grounding = Grounding(grounding.query)
    favoured = search.prior.anchor if grounding.anchor else search.prior.subject
    belief, span = _locate(search, grounding.anchor or grounding.query, grounding.ordinal, favoured)
    confidence = search.scorer.confidence(belief.signs_of_presence())
    if grounding.anchor:
        anchor_s = belief.select(1)[0][0]
        belief = _look_beside(search, grounding, span)
    times_s, scores = select_best(search, belief, grounding.query)
    if grounding.anchor and len(times_s) > 1 and anchor_s not in times_s:
        # The reader needs to see the event that sets the time.
        times_s = np.insert(times_s[:-1], 1, anchor_s)
        scores = np.insert(scores[:-1], 1, scores[0])
    found = replace(result_of(search, belief, grounding.query, times_s, scores), confidence=confidence)
    return (
        found.less_sure_by(_DOUBT_IN_TALKS)
        if search.recording.is_mostly_talk and not grounding.photo
        else found
    )


def _locate(search: SearchState, query: Query, ordinal: int, favoured: Favoured) -> tuple[IndexBelief, Span]:
    """Return the belief about a query, and the span of its best appearance, or of the one asked for."""
    index = search.index()
    belief = _seed(search, query, moment_length_s(index.duration_s, search.config.search.k))
    belief.favour(log_odds_at(favoured, belief.times_s))
    favours = log_odds_at(favoured, index.times_s) + search.allowed(index.times_s)
    spans = appearances(index.times_s, belief.seeded_logits + favours)
    if abs(ordinal) > len(spans):
        search.notes.append(
            Note(f"'{query.text}' was found only {counted(len(spans), 'time')}; these are its best frames")
        )
    elif ordinal:
        belief.favour(during(belief.times_s, spans[ordinal - 1 if ordinal > 0 else ordinal]))
    zoom(search, belief, query)
    best_s = float(belief.select(1)[0][0])
    around = (span for span in spans if span[0] - index.step_s < best_s < span[1] + index.step_s)
    start_s, end_s = next(around, (best_s, best_s))
    return belief, (min(start_s, best_s), max(end_s, best_s))


def _look_beside(search: SearchState, grounding: Grounding, span: Span) -> IndexBelief:
    """Return the belief about the query, just before or just after the anchor's span."""
    assert grounding.anchor
    index = search.index()
    after = grounding.relation == "after"
    belief = _seed(search, grounding.query, _SEQUENCE_STEP_S, is_sequence=True)
    belief.favour(log_odds_at(search.prior.subject, belief.times_s))
    belief.favour(beside(belief.times_s, span, after, index.step_s))
    if span[after] in index.times_s[[0, -1]]:
        search.notes.append(
            Note(f"the video has little or nothing {grounding.relation} '{grounding.anchor.text}'")
        )
    if content_words(grounding.query.text):
        zoom(search, belief, grounding.query)
    else:  # "what happens after...?" describes nothing, so only the time counts
        belief.forget()
    return belief


def _seed(search: SearchState, query: Query, apart_s: float, is_sequence: bool = False) -> IndexBelief:
    index = search.index()
    video = search.recording.video
    times_s = index.zoom_times_s(video)
    if len(times_s) < search.config.search.k:
        times_s = np.union1d(times_s, video.spread(search.config.search.k))
    if search.within:
        times_s = np.union1d(times_s, video.snap([sum(search.within) / 2]))
    hints = search.matches(query).log_odds(times_s)
    candidates = Candidates(times_s, index, hints, apart_s * search.preset.follows_plan, is_sequence)
    belief = search.scorer.seed(query, candidates, search.cells)
    belief.favour(search.allowed(times_s))
    return belief
