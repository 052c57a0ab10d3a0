"""Learn, without labels, to embed frames of the same place alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn
from torch.nn import functional

from vidloci.core import Floats, TrainConfig
from vidloci.palace.build import project
from vidloci.training._tracking import is_validation_step, report_validation

_RANK = 32
_TEMPERATURE = 0.1
_SAME_WITHIN_S, _OTHER_FROM_S = 4.0, 20.0
_SAME_WITHIN, _OTHER_FROM = 0.3, 0.8  # between points of gaze, in radii of the trajectory
_RATE_SHARE = 0.05  # of train.learning_rate, whose default suits the head's five weights


@dataclass(frozen=True, eq=False)
class Stretch:
    """Frames of one video."""

    times_s: Floats
    places: Floats
    gazes: Floats


class ZoneModule(LightningModule):
    def __init__(self, width: int, config: TrainConfig) -> None:
        super().__init__()
        self._config, rank = config, config.hidden or _RANK
        # One factor starts at zero, so the untrained projection changes nothing.
        self.weights = nn.ParameterDict(
            {"down": torch.randn(width, rank) / width**0.5, "up": torch.zeros(rank, width)}
        )

    def contrastive_loss(self, stretch: Stretch) -> Tensor:
        """Frames near in time or gaze should be more alike than those far apart. Poses overrule time."""
        apart_s = np.abs(stretch.times_s[:, None] - stretch.times_s)
        gap = np.linalg.norm(stretch.gazes[:, None] - stretch.gazes, axis=-1)
        same = np.where(np.isnan(gap), apart_s <= _SAME_WITHIN_S, gap <= _SAME_WITHIN) & (apart_s > 0)
        other = np.where(np.isnan(gap), apart_s >= _OTHER_FROM_S, gap >= _OTHER_FROM)
        vectors = functional.normalize(
            project(self.weights, torch.from_numpy(stretch.places).to(self.device)), dim=1
        )
        logits = vectors @ vectors.T / _TEMPERATURE
        rivals = logits.masked_fill(~torch.from_numpy(other).to(self.device), -1e4).logsumexp(1, keepdim=True)
        losses = functional.softplus(rivals - logits)[torch.from_numpy(same).to(self.device)]
        return losses.sum() / max(1, len(losses))

    def training_step(self, batch: list[Stretch], _: int) -> Tensor:
        loss = torch.stack([self.contrastive_loss(each) for each in batch]).mean()
        self.log("train/loss", loss, batch_size=len(batch))
        return loss

    def configure_optimizers(self) -> Any:
        config = self._config
        return torch.optim.AdamW(
            self.parameters(), config.learning_rate * _RATE_SHARE, weight_decay=config.weight_decay
        )

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        return batch


class ZoneValidation(Callback):
    """The loss on held-out videos, beside the frozen encoder's."""

    def __init__(self, stretches: Sequence[Stretch], config: TrainConfig) -> None:
        self._stretches, self._config = stretches, config
        self._latest: dict[str, Any] = {"metrics": {}, "step": 0}

    def state_dict(self) -> dict[str, Any]:
        return self._latest

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, module: ZoneModule, *_: Any) -> None:
        if self._stretches and is_validation_step(trainer, self._config):
            modules = {
                "loss": module,
                "frozen_loss": ZoneModule(self._stretches[0].places.shape[1], self._config),
            }
            metrics = {
                name: float(np.mean([each.contrastive_loss(stretch).item() for stretch in self._stretches]))
                for name, each in modules.items()
            }
            self._latest = {"metrics": metrics, "step": trainer.global_step}
            report_validation(trainer, metrics)
