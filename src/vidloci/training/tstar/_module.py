"""The Lightning module that trains a head, and judges it by the whole search on held-out videos."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vidloci.core import Floats, ModelCallError, Query, log
from vidloci.data import Example, from_jpegs
from vidloci.evaluation import hit_at_k, nearest_iou
from vidloci.models import Prompt, add_adapter
from vidloci.qa import question_text, timeline
from vidloci.search import (
    ADAPTER_PREFIX,
    Head,
    HeadInputs,
    Scorer,
    SearchResult,
    through_torch,
    tile,
    with_fresh_detections,
)
from vidloci.training._fit import ExportableModule
from vidloci.training.tstar._calibration import calibrate
from vidloci.training.tstar._data import PADDING_LOGIT, SampleBatch
from vidloci.training.tstar._losses import Loss, Prediction
from vidloci.training.tstar._rewards import Reward
from vidloci.training.tstar._samples import Sample
from vidloci.training.tstar._sharding import HeadSearches
from vidloci.training.tstar.reinforce import roll_out


class HeadModule(ExportableModule):
    """Trains `network`. `described` is the head without its weights, and `samples` calibrate it."""

    kind = "head"

    def __init__(
        self,
        network: nn.Module,
        described: Head,
        reward: Reward | None,
        loss: Loss,
        searches: HeadSearches,
        samples: Sequence[Sample],
    ) -> None:
        super().__init__(searches.config)
        self.head = network
        self._described = described
        self._reward = reward
        self._loss = loss
        self._searches = searches
        self._samples = samples
        self._models = searches.models
        rank = described.lora_rank
        adapter = add_adapter(self._models.detector, rank) if rank else {}
        self._adapter_names = [ADAPTER_PREFIX + name for name in adapter]
        self.adapter = nn.ParameterList(adapter.values())
        self._measures: dict[str, dict[str, float]] = {}

    def training_step(self, batch: SampleBatch, _: int) -> Tensor:
        inputs = self._with_fresh_detections(batch) if self.adapter else batch.inputs
        logits, together = self.head(inputs)
        logits = logits.masked_fill(inputs.features[..., 0] == PADDING_LOGIT, PADDING_LOGIT)
        # It is seeded by the step, so that a resumed run draws what an unbroken one would have.
        rng = np.random.default_rng([self.config.seed, self.global_rank, self.global_step])
        rollouts = (
            roll_out(batch.samples, logits, self._reward, self.config.train, rng) if self._reward else []
        )
        loss = self._loss(Prediction(inputs, logits, together, batch.span_numbers, rollouts))
        figures = {"loss": loss}
        if rollouts:
            rewards = torch.cat([rollout.rewards for rollout in rollouts])
            figures |= {"reward": rewards.nanmean(), "failed_share": rewards.isnan().float().mean()}
        self.report_training(figures)
        # Some weights, such as those for bounds, may take no part, and DDP waits for every gradient.
        return loss + 0 * sum(each.sum() for each in self.head.parameters())

    def configure_optimizers(self) -> Any:
        return self._searches.architecture.optimizer(self.head, self.adapter)

    def on_validation_epoch_start(self) -> None:
        self._scorer = self.current_scorer()
        self._measures = {}

    def validation_step(self, examples: list[Example], _: int) -> None:
        found = [self._searches.search(example, self._scorer) for example in examples]
        unlabelled = {}
        for example, result in zip(examples, found, strict=True):
            self._measures[example.id] = self._against_spans(example, result) if example.labels.spans else {}
            if example.request.options and not example.labels.spans:
                unlabelled[example] = self._prompt(example, result)
        if unlabelled:
            self._ask_reader(unlabelled)

    def on_validation_epoch_end(self) -> None:
        # By id, since Lightning repeats a few questions to give every process as many.
        measures = {key: each for share in self.gathered(self._measures) for key, each in share.items()}
        names = dict.fromkeys(name for each in measures.values() for name in each)
        metrics = {
            name: 100 * fmean(each[name] for each in measures.values() if name in each) for name in names
        }
        self.report_validation(metrics | {"questions": len(measures)})

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        weights = checkpoint["state_dict"]
        for name in {"mean", "scale"} & set(weights):  # version 0.1 kept them outside the head
            weights[f"head.{name}"] = weights.pop(name)

    def exported(self) -> Head:
        named = self.head.state_dict() | dict(zip(self._adapter_names, self.adapter, strict=True))
        weights = {name: each.detach().cpu().numpy().copy() for name, each in named.items()}
        network = through_torch(self.head)

        def logits_of(sample: Sample) -> Floats:
            return network(sample.inputs())[0][0]

        calibration = calibrate(logits_of, self._samples)
        # A result with a confidence is taken to have calibrated scores.
        confidence = self._described.confidence if calibration else None
        return replace(self._described, weights=weights, calibration=calibration, confidence=confidence)

    def current_scorer(self) -> Scorer:
        return self._searches.architecture.scorer(self.exported(), through_torch(self.head))

    def _with_fresh_detections(self, batch: SampleBatch) -> HeadInputs:
        features = batch.inputs.features.clone()
        for row, sample in enumerate(batch.samples):
            query = Query(sample.question, sample.targets, sample.cues)
            stored = batch.inputs.features[row, : len(sample.cells)]
            grid = tile(from_jpegs(sample.cells))
            features[row, : len(stored)] = with_fresh_detections(stored, self._models.detector, query, grid)
        return HeadInputs(features)

    def _against_spans(self, example: Example, found: SearchResult) -> dict[str, float]:
        spans = example.labels.spans
        times_s = [frame.time_s for frame in found.frames]
        measures = {f"hit@{k}": float(hit_at_k(times_s, spans, k)) for k in (1, self.config.search.k)}
        if self._described.finds_bounds:
            measures["moment_iou"] = nearest_iou((found.moments[0].start_s, found.moments[0].end_s), spans)
        return measures

    def _prompt(self, example: Example, found: SearchResult) -> Prompt:
        request = example.request
        video = self._searches.recording(request).video
        frames = video.frames_at(sorted(frame.time_s for frame in found.frames), self.config.reader.max_side)
        return [
            *timeline(frames),
            question_text(request.question, request.options, self.config.reader.prompt),
        ]

    def _ask_reader(self, prompts: dict[Example, Prompt]) -> None:
        """Measure accuracy, since without spans only the reader can say whether the frames were good."""
        calls = [(prompt, example.request.options) for example, prompt in prompts.items()]
        for example, reply in zip(prompts, self._models.reader.choose_many(calls), strict=True):
            if isinstance(reply, ModelCallError):
                log.warning("Validation question %s failed, and counts as a miss: %s", example.id, reply)
                self._measures[example.id]["accuracy"] = 0
            else:
                self._measures[example.id]["accuracy"] = reply.choice == example.labels.answer
