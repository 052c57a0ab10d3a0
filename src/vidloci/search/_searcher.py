"""From a question to keyframes: ground it, start a belief, zoom, and select."""

import threading
import time
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np

from vidloci.core import Config, Cost, Question, VidlociError
from vidloci.models import Models
from vidloci.search._cells import Cells
from vidloci.search._flat_belief import FlatBelief, ScanBelief
from vidloci.search._grounding import ground_from_text, ground_with_vlm, with_objects
from vidloci.search._guided_search import GuidedSearch
from vidloci.search._loop import Belief, zoom
from vidloci.search._open_scorer import open_scorer
from vidloci.search._plan import Plan, plan_search
from vidloci.search._query import Grounding, Prior
from vidloci.search._result import Keyframe, Round, SearchResult
from vidloci.search._scorers import DetectorScorer, Scorer
from vidloci.search._source import Source, file_stamp

_OPEN_VIDEOS = 4
_OUTLINE_POINTS = 600


class Searcher:
    """Searches one question at a time, and keeps the latest videos' indexes in memory."""

    def __init__(self, config: Config, models: Models) -> None:
        self._config, self._models = config, models
        self.plan = plan_search(config)
        self._lock = threading.RLock()
        self._open = lru_cache(_OPEN_VIDEOS)(
            lambda path, _: Source(path, config, self.plan.index, models.encoder)
        )

    @cached_property
    def scorer(self) -> Scorer:
        return open_scorer(self.plan.scorer, self._config, self._models)

    def check(self) -> None:
        """Load what the plan uses, so that a bad setting is found before a long run."""
        if self.plan.start == "uniform":
            return
        if isinstance(self.scorer, DetectorScorer):
            _ = self._models.detector
        if self.plan.start == "index":
            _ = self._models.encoder.inputs

    def source(self, video: Path) -> Source:
        with self._lock:
            return self._open(video, file_stamp(video))

    def search(
        self,
        question: Question,
        scorer: Scorer | None = None,
        prior: Prior | None = None,
        rough: bool = False,
    ) -> SearchResult:
        """A `rough` search has no rounds, where the method can do without them."""
        with self._lock:
            started, cost = time.perf_counter(), Cost()
            source = self.source(question.video)
            source.subtitles(question)  # a bad file is reported before the long work
            plan = replace(self.plan, rounds=0) if rough and self.plan.start == "index" else self.plan
            result = self._search(question, source, scorer or self.scorer, prior or Prior(), plan, cost)
            cost.seconds = time.perf_counter() - started
            return result

    def _search(
        self, question: Question, source: Source, scorer: Scorer, prior: Prior, plan: Plan, cost: Cost
    ) -> SearchResult:
        config, footage = self._config.search, source.footage
        grounding = self._ground(question, source, cost)
        query, rounds = grounding.query, list[Round]()
        cells_at = partial(Cells, footage, index=partial(source.index, cost), cost=cost)
        refine = partial(zoom, scorer=scorer, cells_at=cells_at, plan=plan, config=config, cost=cost)
        result = SearchResult((), cost, targets=query.targets, cues=query.cues, relation=grounding.relation)

        if plan.start == "uniform" or grounding.relation == "whole":
            times_s = footage.spread(config.k)
            scores = np.full(len(times_s), 1 / len(times_s))
            if grounding.relation:
                result = replace(
                    result, notes=("the question is about the whole video, so frames are evenly spread",)
                )
        elif plan.start == "index":
            said = source.subtitles(question) if plan.reasons else []
            guided = GuidedSearch(
                source.index(cost), scorer, self._models, said, refine, config.k, plan.reasons
            )
            times_s, scores = guided.find(grounding, prior)
            rounds = guided.rounds
            result = replace(
                result,
                confidence=guided.confidence,
                notes=tuple(guided.notes),
                _signs=guided.signs,
                _belief=_outline(guided.belief),
            )
        else:
            kind = ScanBelief if plan.start == "scan" else FlatBelief
            belief = kind(footage, config.k, np.random.default_rng(self._config.seed))
            rounds = refine(belief, query)
            places = belief.select(config.k)
            times_s, scores = belief.times_s[places], belief.scores[places]
            result = replace(result, _belief=_outline(belief))
        if plan.start != "index" and prior != Prior():
            result = replace(result, notes=(*result.notes, f"search.method={config.method} takes no prior"))
        frames = (
            Keyframe(str(footage.path), *pair) for pair in zip(times_s.tolist(), scores.tolist(), strict=True)
        )
        return replace(result, frames=tuple(frames), rounds=tuple(rounds))

    def _ground(self, question: Question, source: Source, cost: Cost) -> Grounding:
        text, footage, config = " ".join(question.question.split()), source.footage, self._config
        grounding = ground_from_text(text, with_relations=self.plan.reasons)
        match self.plan.grounding:
            case "none":
                return Grounding(replace(grounding.query, text=text))
            case "given" if question.targets:
                return with_objects(grounding, question.targets, question.cues)
            case "given":
                raise VidlociError(f"grounding=given: question {question.id} has no 'targets'")
            case "vlm":
                times_s = footage.spread(config.search.grounding_frames)
                pictures = [frame.pixels for frame in footage.stream(times_s, config.grounder.max_side, cost)]
                return ground_with_vlm(grounding, text, pictures, self._models.open(config.grounder), cost)
        return grounding


def _outline(belief: Belief) -> tuple[tuple[float, float], ...]:
    """The highest point of each short stretch."""
    scores = belief.scores
    stretches = np.array_split(np.arange(len(scores)), min(len(scores), _OUTLINE_POINTS))
    peaks = [stretch[scores[stretch].argmax()] for stretch in stretches]
    return tuple(zip(belief.times_s[peaks].tolist(), scores[peaks].tolist(), strict=True))
