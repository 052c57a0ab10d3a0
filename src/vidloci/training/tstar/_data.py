"""The DataModule: an endless stream of batches from WebDataset shards, and the held-out questions."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import webdataset
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from vidloci.core import Config, VidlociError
from vidloci.data import Example
from vidloci.search import HeadInputs
from vidloci.training.tstar._samples import Sample, read_shard

_BUFFER_FRAMES = 32768  # as JPEG, in the shuffle buffer
PADDING_LOGIT = -1e4
_VALIDATION_BATCH = 8


@dataclass
class SampleBatch:
    inputs: HeadInputs
    span_numbers: Tensor
    samples: Sequence[Sample]

    def to(self, device: torch.device, **options: bool) -> "SampleBatch":
        moved = (None if each is None else each.to(device, **options) for each in self.inputs)
        return SampleBatch(HeadInputs(*moved), self.span_numbers.to(device, **options), self.samples)


def collate(samples: Sequence[Sample]) -> SampleBatch:
    """Pad every question to the frames of the longest."""
    singles = [sample.inputs(view=int(torch.randint(2, ()))) for sample in samples]
    columns = zip(*singles, strict=True)
    inputs = HeadInputs(
        *(None if parts[0] is None else _padded(part[0] for part in parts) for parts in columns)
    )
    length = inputs.features.shape[1]
    for row, single in enumerate(singles):
        inputs.features[row, single.features.shape[1] :, 0] = PADDING_LOGIT
        if inputs.neighbours is not None:
            inputs.neighbours[row] += row * length
    return SampleBatch(inputs, _padded(sample.span_numbers for sample in samples), samples)


def _padded(arrays: Iterable[np.ndarray]) -> Tensor:
    return pad_sequence([torch.from_numpy(each) for each in arrays], batch_first=True)


class ShardData(LightningDataModule):
    """`shards_at` gives the shards to train on from a step. `teaches` says which samples are of any use."""

    def __init__(
        self,
        shards_at: Callable[[int], list[Path]],
        teaches: Callable[[Sample], bool],
        held_out: Sequence[Example],
        cells: int,
        config: Config,
    ) -> None:
        super().__init__()
        self._shards_at = shards_at
        self._teaches = teaches
        self._held_out = held_out
        self._buffer = _BUFFER_FRAMES // cells
        self._config = config

    def train_dataloader(self) -> DataLoader:
        trainer = self.trainer
        shards = self._shards_at(trainer.global_step)
        return self.loader(shards, trainer.global_rank, trainer.world_size, trainer.global_step)

    def val_dataloader(self) -> DataLoader | list:
        return DataLoader(self._held_out, _VALIDATION_BATCH, collate_fn=list) if self._held_out else []

    def transfer_batch_to_device(self, batch: Any, device: torch.device, _: int) -> Any:
        return batch.to(device) if self.trainer.training else batch

    def loader(self, shards: Sequence[Path], rank: int, processes: int, step: int) -> DataLoader:
        # Each process and worker repeats its own shards for ever, so uneven ones cannot stall the others.
        # The rank is read here, since a spawned worker cannot tell it. With too few shards, some are shared.
        own = shards[rank::processes] or [shards[rank % len(shards)]]
        rng = random.Random(f"{self._config.seed} {rank} {step}")
        pipeline = webdataset.DataPipeline(
            webdataset.SimpleShardList(list(map(str, own))),
            webdataset.split_by_worker,
            webdataset.shuffle(len(own), len(own), rng=rng),
            partial(_read, teaches=self._teaches),
            webdataset.shuffle(self._buffer, self._buffer, rng=rng),
        )
        train = self._config.train
        workers = min(train.workers, len(own))
        return DataLoader(pipeline.repeat(), train.batch_size, num_workers=workers, collate_fn=collate)


def _read(shards: Iterable[dict[str, str]], teaches: Callable[[Sample], bool]) -> Iterator[Sample]:
    count = 0
    for shard in shards:
        for sample in filter(teaches, read_shard(Path(shard["url"]))):
            count += 1
            yield sample
    if not count:
        raise VidlociError(
            "a process was dealt shards with nothing to learn from; lower train.workers or train.devices"
        )
