"""Learn, without labels, to embed frames of the same place alike."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

from vidloci.core import Config, Floats
from vidloci.data import read_places
from vidloci.palace.build import Projection, project
from vidloci.training._fit import ExportableModule

_TEMPERATURE = 0.1
_SAME_WITHIN_S = 4.0
_OTHER_FROM_S = 20.0
# Between points of gaze, in radii of the trajectory.
_SAME_WITHIN = 0.3
_OTHER_FROM = 0.8
_EXCERPT_FRAMES = 192
_VIDEOS_IN_MEMORY = 256


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Frames of one video."""

    times_s: Floats
    places: Floats
    gazes: Floats


class ExcerptData(LightningDataModule):
    """Excerptes drawn at random for ever, and one from each held-out video."""

    def __init__(self, training: Sequence[Path], held_out: Sequence[Path], config: Config) -> None:
        super().__init__()
        self._training = training
        self._held_out = held_out
        self._config = config
        self._read = lru_cache(_VIDEOS_IN_MEMORY)(read_places)

    def train_dataloader(self) -> Iterator[list[Excerpt]]:
        rng = random.Random(f"{self._config.seed} {self.trainer.global_rank} {self.trainer.global_step}")
        while True:
            shards = rng.choices(self._training, k=self._config.train.batch_size)
            yield [self._excerpt(shard, rng) for shard in shards]

    def val_dataloader(self) -> DataLoader | list:
        excerpts = [self._excerpt(shard, random.Random(0)) for shard in self._held_out]
        return DataLoader(excerpts, batch_size=None) if excerpts else []

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        return batch

    def _excerpt(self, shard: Path, rng: random.Random) -> Excerpt:
        columns = self._read(shard)
        start = rng.randrange(max(1, len(columns[0]) - _EXCERPT_FRAMES + 1))
        return Excerpt(*(column[start : start + _EXCERPT_FRAMES] for column in columns))


class ZoneModule(ExportableModule):
    kind = "projection"

    def __init__(self, width: int, place_model: str, config: Config) -> None:
        super().__init__(config)
        self._place_model = place_model
        rank = config.train.zones.rank
        # One factor starts at zero, so the untrained projection changes nothing.
        self.weights = nn.ParameterDict(
            {"down": torch.randn(width, rank) / width**0.5, "up": torch.zeros(rank, width)}
        )
        self._losses: dict[bytes, list[float]] = {}

    def contrastive_loss(self, excerpt: Excerpt, frozen: bool = False) -> Tensor:
        """Frames near in time or gaze should be more alike than those far apart. Poses overrule time."""
        apart_s = np.abs(excerpt.times_s[:, None] - excerpt.times_s)
        gap = np.linalg.norm(excerpt.gazes[:, None] - excerpt.gazes, axis=-1)
        same = np.where(np.isnan(gap), apart_s <= _SAME_WITHIN_S, gap <= _SAME_WITHIN) & (apart_s > 0)
        other = np.where(np.isnan(gap), apart_s >= _OTHER_FROM_S, gap >= _OTHER_FROM)
        places = torch.from_numpy(excerpt.places).to(self.device)
        vectors = functional.normalize(places if frozen else project(self.weights, places), dim=1)
        logits = vectors @ vectors.T / _TEMPERATURE
        rivals = logits.masked_fill(~torch.from_numpy(other).to(self.device), -1e4).logsumexp(1, keepdim=True)
        losses = functional.softplus(rivals - logits)[torch.from_numpy(same).to(self.device)]
        return losses.sum() / max(1, len(losses))

    def training_step(self, batch: list[Excerpt], _: int) -> Tensor:
        loss = torch.stack([self.contrastive_loss(each) for each in batch]).mean()
        self.report_training({"loss": loss})
        return loss

    def configure_optimizers(self) -> Any:
        train = self.config.train
        return torch.optim.AdamW(
            self.parameters(), train.zones.learning_rate, weight_decay=train.weight_decay
        )

    def validation_step(self, excerpt: Excerpt, _: int) -> None:
        losses = [self.contrastive_loss(excerpt, frozen).item() for frozen in (False, True)]
        self._losses[excerpt.places.tobytes()] = losses

    def on_validation_epoch_end(self) -> None:
        # By content, since Lightning repeats a few excerpts to give every process as many.
        losses = {key: each for share in self.gathered(self._losses) for key, each in share.items()}
        trained, frozen = zip(*losses.values(), strict=True)
        self.report_validation({"loss": fmean(trained), "frozen_loss": fmean(frozen)})

    def exported(self) -> Projection:
        weights = {name: each.detach().cpu().numpy().copy() for name, each in self.weights.items()}
        return Projection({"palace.place_model": self._place_model}, weights)
