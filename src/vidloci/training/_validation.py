"""Judge a head by the whole search loop on held-out videos, and calibrate it on the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer

from vidloci.core import Cost, ModelCallError, log, track
from vidloci.data import Example, Sample
from vidloci.engine import Engine
from vidloci.evaluation import hit_rate
from vidloci.qa import question_text, timeline
from vidloci.search import CellFeatures, Head, HeadScorer
from vidloci.training._calibration import calibrate_cells, fit_logistic
from vidloci.training._tracking import is_validation_step, report_validation


@dataclass(frozen=True)
class _Outcome:
    id: str
    times_s: list[float]
    right: bool | None
    present: tuple[float, ...]
    absent: tuple[float, ...]
    """The search's signs that the video has the answer: in its own video, and in another."""


class _Watched(HeadScorer):
    signs: tuple[float, ...] = ()

    def confidence(self, signs: tuple[float, ...]) -> None:
        self.signs = signs if self.scores_index else ()


class Validation(Callback):
    def __init__(
        self,
        engine: Engine,
        questions: Sequence[Example],
        videos: Sequence[Path],
        examples: Sequence[Sample],
        current_head: Callable[[], Head],
    ) -> None:
        config, models = engine.config, engine.models
        self._config, self._models, self._current_head = config, models, current_head
        self._questions, self._videos, self._examples = questions, videos, examples
        self._engine = engine
        self._features = CellFeatures(config.data.features, models.encoder, lambda: models.detector)
        self._latest: dict[str, Any] = {"metrics": {}, "confidence": None, "step": 0}

    def calibrated_head(self) -> Head:
        head = self._current_head()
        head = replace(head, calibration=calibrate_cells(head, self._examples))
        return replace(head, confidence=self._latest["confidence"] if head.calibration else None)

    def state_dict(self) -> dict[str, Any]:
        return self._latest

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._latest = state_dict

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if self._questions and is_validation_step(trainer, self._config.train):
            self._latest = self._validate(trainer) | {"step": trainer.global_step}
            report_validation(trainer, self._latest["metrics"])

    @torch.no_grad()
    def _validate(self, trainer: Trainer) -> dict[str, Any]:
        head, share = self.calibrated_head(), self._questions[trainer.global_rank :: trainer.world_size]
        outcomes = [self._try(question, head) for question in track(share, "Validating", len(share))]
        if trainer.world_size > 1:
            shares: list[Any] = [None] * trainer.world_size
            torch.distributed.all_gather_object(shares, outcomes)
            outcomes = [outcome for each in shares for outcome in each]
        times_s = {each.id: each.times_s for each in outcomes}
        metrics = {f"hit@{k}": hit_rate(self._questions, times_s, k) for k in (1, self._config.search.k)}
        if graded := [each.right for each in outcomes if each.right is not None]:
            metrics["accuracy"] = 100 * fmean(graded)
        signs = [each for outcome in outcomes if outcome.absent for each in (outcome.present, outcome.absent)]
        return {
            "metrics": {name: value for name, value in metrics.items() if value is not None}
            | {"questions": len(outcomes)},
            "confidence": fit_logistic(np.array(signs), [True, False] * (len(signs) // 2)),
        }

    def _try(self, question: Example, head: Head) -> _Outcome:
        scorer = _Watched(self._config, self._models, head, self._features)
        grounding = self._engine.plan(question.request_for(self._config.grounding), Cost()).grounding
        found = self._engine.searcher.search(
            grounding, self._engine.recording(question.request), scorer=scorer
        )
        times_s, present, absent = [frame.time_s for frame in found.frames], scorer.signs, tuple[float, ...]()
        if present and head.calibration and len(self._videos) > 1:
            elsewhere = self._videos[self._videos.index(question.request.video) - 1]
            self._engine.searcher.search(grounding, self._engine.library.open(elsewhere), scorer=scorer)
            absent = scorer.signs
        right = None if question.labels.spans else self._is_answered(question, times_s)
        return _Outcome(question.id, times_s, right, present, absent)

    def _is_answered(self, question: Example, times_s: list[float]) -> bool | None:
        """Without spans, only the reader can say whether the frames were good."""
        if not question.request.options:
            return None
        reader = self._config.reader
        frames = self._engine.recording(question.request).video.frames_at(sorted(times_s), reader.max_side)
        prompt = [
            *timeline(frames),
            question_text(question.request.question, question.request.options, reader.prompt),
        ]
        try:
            return (
                self._models.reader.choose(prompt, question.request.options).choice == question.labels.answer
            )
        except ModelCallError as error:
            log.warning("Validation question %s failed, and counts as a miss: %s", question.id, error)
            return False
