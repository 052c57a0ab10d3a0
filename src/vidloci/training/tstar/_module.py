"""The Lightning module that trains a head."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vidloci.core import Floats, Query
from vidloci.data import Example, from_jpegs
from vidloci.models import add_adapter
from vidloci.search import ADAPTER_PREFIX, Head, HeadInputs, Scorer, through_torch, tile
from vidloci.training._fit import ExportableModule
from vidloci.training.tstar._architectures import CellArchitecture
from vidloci.training.tstar._calibration import calibrate
from vidloci.training.tstar._data import PADDING_LOGIT, SampleBatch
from vidloci.training.tstar._losses import Loss, Prediction, standard_loss
from vidloci.training.tstar._networks import PolicyNetwork
from vidloci.training.tstar._rewards import Reward
from vidloci.training.tstar._samples import Sample
from vidloci.training.tstar._selecting import selection_losses
from vidloci.training.tstar._sharding import HeadSearches
from vidloci.training.tstar._validation import Measures, Validation, scores, summary
from vidloci.training.tstar.reinforce import Form, Rollout, advantages, divergence, roll_out


@dataclass(frozen=True)
class Objective:
    """What teaches the head."""

    reward: Reward | None
    form: Form
    uses_spans: bool
    own_loss: Loss | None
    """A researcher's, which takes the place of every term."""


class HeadModule(ExportableModule):
    """Trains `network`. `described` is the head without its weights, and `samples` calibrate it."""

    kind = "head"

    def __init__(
        self,
        network: nn.Module,
        described: Head,
        objective: Objective,
        validation: Validation,
        searches: HeadSearches,
        samples: Sequence[Sample],
    ) -> None:
        super().__init__(searches.config)
        self.head = network
        self._described = described
        self._objective = objective
        self._held_out = validation
        self._searches = searches
        self._samples = samples
        rank = described.lora_rank
        adapter = add_adapter(searches.models.detector, rank) if rank else {}
        self._adapter_names = [ADAPTER_PREFIX + name for name in adapter]
        self.adapter = nn.ParameterList(adapter.values())
        self._measures: Measures = {}

    def training_step(self, batch: SampleBatch, _: int) -> Tensor:
        objective = self._objective
        inputs = self._with_fresh_detections(batch) if self.adapter else batch.inputs
        logits, together = self.head(inputs)
        start_logits = batch.inputs.features[..., 0]  # Every head starts as the plain scorer.
        logits = logits.masked_fill(start_logits == PADDING_LOGIT, PADDING_LOGIT)
        # It is seeded by the step, so that a resumed run draws what an unbroken one would have.
        rng = np.random.default_rng([self.config.seed, self.global_rank, self.global_step])
        generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        rollouts = {}
        if objective.reward:
            rollouts = roll_out(
                batch.samples, logits, objective.reward, objective.form, self.config, generator
            )
        prediction = Prediction(inputs, logits, together, batch.span_numbers, list(rollouts.values()))
        kl = divergence(logits, start_logits)

        if objective.own_loss:
            loss = objective.own_loss(prediction)
        else:
            loss = standard_loss(prediction, objective.form, objective.uses_spans)
            if rollouts and objective.form != "paper":
                loss = loss + self.config.train.kl * kl
            if isinstance(self.head, PolicyNetwork):
                crowding = self.head.policy.crowding
                of_sets = selection_losses(
                    batch.samples,
                    prediction,
                    rollouts,
                    crowding,
                    self.config,
                    objective.uses_spans,
                    generator,
                )
                loss = loss + sum(of_sets) / len(batch.samples)

        entropy = torch.distributions.Categorical(logits=logits, validate_args=False).entropy().mean()
        self.report_training(
            {"loss": loss, **_reward_figures(prediction.trials, objective.form), "entropy": entropy, "kl": kl}
        )
        # Some weights, such as those for bounds, may take no part, and DDP waits for every gradient.
        return loss + 0 * sum(each.sum() for each in self.head.parameters())

    def configure_optimizers(self) -> Any:
        return self._searches.architecture.optimizer(self.head, self.adapter)

    def on_validation_epoch_start(self) -> None:
        self._scorer = self.current_scorer()
        self._measures = {}

    def validation_step(self, examples: list[Example], _: int) -> None:
        self._measures |= self._held_out.measure(examples, self._scorer)

    def on_validation_epoch_end(self) -> None:
        # By id, since Lightning repeats a few questions to give every process as many.
        measures = {key: each for share in self.gathered(self._measures) for key, each in share.items()}
        self.report_validation(summary(measures), scores(measures))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Bring a checkpoint of an earlier version up to date."""
        super().on_load_checkpoint(checkpoint)
        weights = checkpoint["state_dict"]
        for name in {"mean", "scale"} & set(weights):  # 0.1.0 kept them outside the head.
            weights[f"head.{name}"] = weights.pop(name)
        # 0.2.0 had no policy weights. They are the last that the optimiser holds.
        for name, start in self.state_dict().items():
            if name.startswith("head.policy.") and name not in weights:
                weights[name] = start
                held = checkpoint["optimizer_states"][0]["param_groups"][-1]["params"]
                held.append(held[-1] + 1)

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
        architecture = self._searches.architecture
        assert isinstance(architecture, CellArchitecture)
        features = batch.inputs.features.clone()
        for row, sample in enumerate(batch.samples):
            query = Query(sample.description or sample.question, sample.targets, sample.cues)
            stored = batch.inputs.features[row, : len(sample.cells)]
            grid = tile(from_jpegs(sample.cells))
            features[row, : len(stored)] = architecture.features.with_fresh_detections(stored, query, grid)
        return HeadInputs(features)


def _reward_figures(rollouts: Sequence[Rollout], form: Form) -> dict[str, Tensor]:
    """Give the expected reward, and the shares of groups that teach nothing and of draws that failed."""
    if not rollouts:
        return {}
    expected = []
    is_flat = []
    for rollout in rollouts:
        known = ~rollout.rewards.isnan()
        rewards = rollout.rewards[known]
        chances = (
            rollout.logits.detach().cpu()[known].softmax(0) if form == "exact" else 1 / max(len(rewards), 1)
        )
        expected.append((chances * rewards).sum() if len(rewards) else torch.tensor(torch.nan))
        is_flat.append(not advantages(rewards).any())
    return {
        "reward": torch.stack(expected).nanmean(),
        "no_advantage_share": torch.tensor(is_flat).float().mean(),
        "failed_share": torch.cat([each.rewards for each in rollouts]).isnan().float().mean(),
    }
