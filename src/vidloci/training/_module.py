"""The Lightning module that trains a head, and judges it by the whole search on held-out videos."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vidloci.core import Floats, ModelCallError, Query, VidlociError, log
from vidloci.data import Example, from_jpegs
from vidloci.evaluation import hit_at_k, nearest_iou
from vidloci.models import Prompt, add_adapter
from vidloci.qa import question_text, timeline
from vidloci.search import (
    ADAPTER_PREFIX,
    CELL_RECIPE,
    Head,
    HeadInputs,
    Scorer,
    SearchResult,
    through_torch,
    tile,
    with_fresh_detections,
)
from vidloci.training._calibration import calibrate
from vidloci.training._data import PADDING_LOGIT, Batch
from vidloci.training._fit import ExportableModule
from vidloci.training._losses import Loss, Prediction, Trial, draw_cells
from vidloci.training._networks import cell_optimizer, moment_optimizer
from vidloci.training._rewards import Reward
from vidloci.training._sharding import HeadSearches
from vidloci.training._shards import Sample


class HeadModule(ExportableModule):
    """`described` is the head without its weights. `samples` calibrate it. `reward` may be None."""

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
        self._models = searches.engine.models
        rank = described.lora_rank
        adapter = add_adapter(self._models.detector, rank) if rank else {}
        self._adapter_names = [ADAPTER_PREFIX + name for name in adapter]
        self.adapter = nn.ParameterList(adapter.values())
        self._measures: dict[str, dict[str, float]] = {}

    def training_step(self, batch: Batch, _: int) -> Tensor:
        inputs = self._with_fresh_detections(batch) if self.adapter else batch.inputs
        logits, together = self.head(inputs)
        logits = logits.masked_fill(inputs.features[..., 0] == PADDING_LOGIT, PADDING_LOGIT)
        trials = self._try_cells(batch.samples, logits)
        loss = self._loss(Prediction(inputs, logits, together, batch.span_numbers, trials))
        figures = {"loss": loss}
        if trials:
            rewards = torch.cat([each.rewards for each in trials])
            figures |= {"reward": rewards.nanmean(), "failed_share": rewards.isnan().float().mean()}
        self.report_training(figures)
        # Some weights, such as those for bounds, may take no part, and DDP waits for every gradient.
        return loss + 0 * sum(each.sum() for each in self.head.parameters())

    def configure_optimizers(self) -> Any:
        if self._described.recipe == CELL_RECIPE:
            return cell_optimizer(self.head, self.adapter, self.config.train)
        return moment_optimizer(self.head, self.config.train)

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
        return self._searches.scorer(self.exported(), through_torch(self.head))

    def _try_cells(self, samples: Sequence[Sample], logits: Tensor) -> list[Trial]:
        """Draw cells from each grid by their scores, and find what each draw earns."""
        grids = {each: row[each.places] for each, row in zip(samples, logits, strict=True) if each.cells}
        if not (self._reward and grids):
            return []
        train = self.config.train
        # Seeded by the step, so that a resumed run draws what an unbroken one would have.
        rng = np.random.default_rng([self.config.seed, self.global_rank, self.global_step])
        generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        picks = [draw_cells(each, train.picks, train.samples, generator) for each in grids.values()]
        rewards = np.array(self._reward(list(grids), [each.numpy() for each in picks]), np.float32)
        if rewards.shape != (len(grids), train.samples):
            raise VidlociError(
                f"the reward gave {rewards.shape}, for {len(grids)} samples of {train.samples} draws"
            )
        if train.shuffle_rewards:
            rewards = rng.permuted(rewards)
        return list(map(Trial, grids.values(), picks, torch.from_numpy(rewards)))

    def _with_fresh_detections(self, batch: Batch) -> HeadInputs:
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
        video = self._searches.engine.recording(request).video
        frames = video.frames_at(sorted(frame.time_s for frame in found.frames), self.config.reader.max_side)
        return [
            *timeline(frames),
            question_text(request.question, request.options, self.config.reader.prompt),
        ]

    def _ask_reader(self, prompts: dict[Example, Prompt]) -> None:
        """Without spans, only the reader can say whether the frames were good."""
        calls = [(prompt, example.request.options) for example, prompt in prompts.items()]
        for example, reply in zip(prompts, self._models.reader.choose_many(calls), strict=True):
            if isinstance(reply, ModelCallError):
                log.warning("Validation question %s failed, and counts as a miss: %s", example.id, reply)
                self._measures[example.id]["accuracy"] = 0
            else:
                self._measures[example.id]["accuracy"] = reply.choice == example.labels.answer
