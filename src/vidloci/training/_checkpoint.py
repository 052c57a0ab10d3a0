"""Our part of a Lightning checkpoint: the model ready for export, and how it was made."""

import pickle
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from vidloci.core import Config, Floats, VidlociError

_FORMAT_VERSION = 1
LAST = "last.ckpt"


@dataclass(frozen=True)
class Trained:
    kind: str
    """head or projection."""
    described: dict[str, Any]
    weights: dict[str, Floats]
    config: dict[str, Any]
    shards: dict[str, Any]
    step: int
    validation: dict[str, Any]


class Checkpoints(Callback):
    """`current` gives the model as a dataclass with `weights`. The state of `validation` is its figures."""

    def __init__(
        self,
        kind: str,
        current: Callable[[], Any],
        validation: Callback,
        config: Config,
        shards: dict[str, Any],
    ) -> None:
        self._kind, self._current, self._validation = kind, current, validation
        self._config, self._shards = config, shards

    def on_save_checkpoint(self, trainer: Trainer, _: Any, checkpoint: dict[str, Any]) -> None:
        described = asdict(self._current())
        weights = {name: torch.from_numpy(weight) for name, weight in described.pop("weights").items()}
        facts = asdict(self._config), self._shards, trainer.global_step, self._validation.state_dict()
        checkpoint["vidloci"] = {
            "format_version": _FORMAT_VERSION,
            **vars(Trained(self._kind, described, weights, *facts)),
        }


def latest_checkpoint(folder: Path) -> Path | None:
    """The regular one, or the one that Lightning saves when SLURM is about to requeue the job."""
    found = [*folder.glob(LAST), *folder.glob("hpc_ckpt_*.ckpt")]
    return max(found, key=lambda path: path.stat().st_mtime_ns, default=None)


def read_checkpoint(path: Path) -> Trained:
    """Only tensors and plain values are read."""
    if not path.is_file():
        raise VidlociError(f"{path}: no such checkpoint")
    try:
        record: dict[str, Any] = dict(torch.load(path, map_location="cpu", weights_only=True)["vidloci"])
        if (version := record.pop("format_version")) != _FORMAT_VERSION:
            raise VidlociError(
                f"{path}: format_version is {version}, and this vidloci reads {_FORMAT_VERSION}"
            )
        record["weights"] = {name: each.numpy() for name, each in record["weights"].items()}
        return Trained(**record)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError, ValueError) as error:
        raise VidlociError(f"{path}: not a checkpoint of `vidloci train`, or a damaged one") from error
