"""A search that starts from the index, and so can compare moments across the whole video."""

from collections.abc import Callable, Sequence

import numpy as np

from vidloci.core import Floats, Span, Subtitle, content_words, sigmoid
from vidloci.index._index import Index
from vidloci.models import Models
from vidloci.search._head_scorer import IndexHeadScorer
from vidloci.search._index_belief import IndexBelief
from vidloci.search._query import Grounding, Prior, Query, log_odds_at
from vidloci.search._relations import appearances, beside, during
from vidloci.search._result import Round
from vidloci.search._scorers import IndexScorer, Scorer, SimilarityScorer
from vidloci.search._subtitle_signal import subtitle_log_odds

_SEQUENCE_STEP_S = 2.0  # between the frames that show what happens before or after something


class GuidedSearch:
    def __init__(
        self,
        index: Index,
        scorer: Scorer,
        models: Models,
        subtitles: Sequence[Subtitle],
        refine: Callable[[IndexBelief, Query], list[Round]],
        k: int,
        distinct: bool,
    ) -> None:
        self._index, self._scorer, self._subtitles, self._refine = index, scorer, subtitles, refine
        self._seeder = scorer if isinstance(scorer, IndexScorer) else SimilarityScorer(models)
        self._k, self._distinct = k, distinct
        self._gap_s = index.footage.duration_s / len(index.times_s)
        self.rounds: list[Round] = []
        self.notes: list[str] = []
        self.signs: tuple[float, ...] = ()
        self.confidence: float | None = None

    def find(self, grounding: Grounding, prior: Prior) -> tuple[Floats, Floats]:
        """Times and scores, best first."""
        if prior.settles_time:
            grounding = Grounding(grounding.query)
        favoured = prior.anchor if grounding.anchor else prior.subject
        belief, span = self._locate(grounding.anchor or grounding.query, grounding.ordinal, favoured)
        self.belief = belief
        if isinstance(self._scorer, IndexHeadScorer):
            self.signs = belief.signs_of_presence()
            if model := self._scorer.head.confidence:
                self.confidence = float(sigmoid(np.append(self.signs, 1) @ model))
        if grounding.anchor is None:
            return belief.select(self._k)

        anchor_s = belief.select(1)[0][0]
        nearby = self.belief = self._start(grounding.query, _SEQUENCE_STEP_S)
        nearby.favour(log_odds_at(prior.subject, nearby.times_s))
        nearby.favour(beside(nearby.times_s, span, str(grounding.relation), self._gap_s))
        if span[1 if grounding.relation == "after" else 0] in self._index.times_s[[0, -1]]:
            self.notes.append(
                f"the video has little or nothing {grounding.relation} '{grounding.anchor.text}'"
            )
        if content_words(grounding.query.text):
            self.rounds += self._refine(nearby, grounding.query)
        else:  # "what happens after...?" describes nothing, so only the time counts
            nearby.forget()
        times_s, scores = nearby.select(self._k)
        if (
            len(times_s) > 1 and anchor_s not in times_s
        ):  # the reader needs to see the event that sets the time
            times_s, scores = np.insert(times_s[:-1], 1, anchor_s), np.insert(scores[:-1], 1, scores[0])
        return times_s, scores

    def _locate(
        self, query: Query, ordinal: int, favoured: tuple[tuple[Span, float], ...]
    ) -> tuple[IndexBelief, Span]:
        """The belief about a query, and the span of its best appearance, or of the one asked for."""
        belief = self._start(query)
        belief.favour(log_odds_at(favoured, belief.times_s))
        times_s = self._index.times_s
        spans = appearances(times_s, belief.seeded_logits + log_odds_at(favoured, times_s))
        if abs(ordinal) > len(spans):
            self.notes.append(
                f"'{query.text}' was found only {len(spans)} time(s); these are its best frames"
            )
        elif ordinal:
            belief.favour(during(belief.times_s, spans[ordinal - 1 if ordinal > 0 else ordinal]))
        self.rounds += self._refine(belief, query)
        best_s = float(belief.select(1)[0][0])
        gap_s = self._gap_s
        start_s, end_s = next((s for s in spans if s[0] - gap_s < best_s < s[1] + gap_s), (best_s, best_s))
        return belief, (min(start_s, best_s), max(end_s, best_s))

    def _start(self, query: Query, apart_s: float | None = None) -> IndexBelief:
        return IndexBelief(
            self._index,
            self._seeder.index_logits(query, self._index),
            lambda times_s: subtitle_log_odds(query.text, self._subtitles, times_s),
            self._k,
            apart_s if self._distinct else 0.0,
            replaces=self._seeder is self._scorer,
        )
