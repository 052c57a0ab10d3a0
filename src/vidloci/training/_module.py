"""The Lightning module that trains the head from a reader's answers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from vidloci.core import Floats, Indices, Query, TrainConfig
from vidloci.data import Sample, from_jpegs
from vidloci.models import Detector, add_adapter
from vidloci.search import ADAPTER_PREFIX, head_logits, tile, with_fresh_detections
from vidloci.training._loss import policy_loss, sample_cells

RewardFunction = Callable[[Sequence[Sample], Sequence[Indices]], list[Floats]]
_ADAPTER_RATE_SHARE = 0.01  # a pretrained network needs far smaller steps than a new layer


class HeadModule(LightningModule):
    """`examples` set the scale of each feature. With a `detector`, LoRA layers in it are trained too."""

    def __init__(
        self,
        examples: Sequence[Sample],
        rewards: RewardFunction,
        config: TrainConfig,
        seed: int,
        detector: Detector | None = None,
    ) -> None:
        super().__init__()
        self._rewards, self._config, self._seed, self._detector = rewards, config, seed, detector
        grids = [view for sample in examples for view in sample.features]
        # Only differences within a grid move the policy, so they set the scale.
        spread = np.concatenate([grid - grid.mean(0) for grid in grids]).std(0)
        self.register_buffer("mean", torch.from_numpy(np.concatenate(grids).mean(0)).float())
        self.register_buffer("scale", torch.from_numpy(np.where(spread > 1e-6, spread, 1)).float())
        width, hidden = len(spread), config.hidden
        # The last layer starts at zero, so the untrained head is the plain scorer.
        self.head = nn.ParameterDict({"weight": torch.zeros(hidden or width)})
        if hidden:
            self.head["hidden_weight"] = torch.randn(width, hidden) / width**0.5
            self.head["hidden_bias"] = torch.zeros(hidden)
        adapter = add_adapter(detector, config.lora_rank) if detector else {}
        self._adapter_names, self.adapter = list(adapter), nn.ParameterList(adapter.values())

    def forward(self, features: Tensor) -> Tensor:
        return head_logits(self._weights(), features)

    def exported_weights(self) -> dict[str, Floats]:
        adapter = {
            ADAPTER_PREFIX + name: each for name, each in zip(self._adapter_names, self.adapter, strict=True)
        }
        return {
            name: each.detach().float().cpu().numpy().copy()
            for name, each in (self._weights() | adapter).items()
        }

    def training_step(self, batch: list[Sample], _: int) -> Tensor:
        config = self._config
        # Seeded by the step, so that a resumed run draws what an unbroken one would have.
        rng = np.random.default_rng([self._seed, self.global_rank, self.global_step])
        generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        logits = [self(self._features(sample, rng)) for sample in batch]
        cells = [sample_cells(each, config.picks, config.samples, generator) for each in logits]
        rewards = self._rewards(batch, [each.numpy() for each in cells])
        taught = (
            rng.permutation(np.ravel(rewards)).reshape(len(batch), -1) if config.shuffle_rewards else rewards
        )
        losses = [
            policy_loss(scores, drawn, torch.from_numpy(reward), group_relative=config.loss == "group")
            for scores, drawn, reward in zip(logits, cells, taught, strict=True)
        ]
        loss, earned = torch.stack(losses).mean(), torch.from_numpy(np.concatenate(rewards)).float()
        figures = {"loss": loss, "reward": earned.nanmean(), "failed_share": earned.isnan().float().mean()}
        self.log_dict({f"train/{name}": value for name, value in figures.items()}, batch_size=len(batch))
        return loss

    def configure_optimizers(self) -> Any:
        config = self._config
        groups = [
            {"params": list(self.head.values())},
            {"params": list(self.adapter), "lr": config.learning_rate * _ADAPTER_RATE_SHARE},
        ]
        return torch.optim.AdamW(groups, config.learning_rate, weight_decay=config.weight_decay)

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        return batch

    def _weights(self) -> dict[str, Tensor]:
        return {"mean": self.mean, "scale": self.scale, **self.head}

    def _features(self, sample: Sample, rng: np.random.Generator) -> Tensor:
        stored = torch.from_numpy(sample.features[rng.integers(len(sample.features))]).to(self.device)
        if self._detector is None:
            return stored
        query = Query(sample.question, sample.targets, sample.cues)
        return with_fresh_detections(stored, self._detector, query, tile(from_jpegs(sample.cells)))
