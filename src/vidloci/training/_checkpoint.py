"""Our part of a Lightning checkpoint: the head ready for export, and how it was made."""

import pickle
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from vidloci.core._config import Config
from vidloci.core._errors import VidlociError
from vidloci.search._head import Head
from vidloci.training._validation import Validation

_FORMAT_VERSION = 1
LAST = "last.ckpt"


class Checkpoints(Callback):
    def __init__(self, config: Config, shards: dict[str, Any], validation: Validation) -> None:
        self._config, self._shards, self._validation = config, shards, validation

    def on_save_checkpoint(self, trainer: Trainer, _: Any, checkpoint: dict[str, Any]) -> None:
        head = asdict(self._validation.calibrated_head())
        head["weights"] = {name: torch.from_numpy(weight) for name, weight in head["weights"].items()}
        checkpoint["vidloci"] = {
            "format_version": _FORMAT_VERSION,
            "head": head,
            "config": asdict(self._config),
            "shards": self._shards,
            "step": trainer.global_step,
            "validation": self._validation.state_dict(),
        }


def latest_checkpoint(folder: Path) -> Path | None:
    """The regular one, or the one that Lightning saves when SLURM is about to requeue the job."""
    found = [*folder.glob(LAST), *folder.glob("hpc_ckpt_*.ckpt")]
    return max(found, key=lambda path: path.stat().st_mtime_ns, default=None)


def read_checkpoint(path: Path) -> tuple[Head, dict[str, Any]]:
    """The head, and the record of its training. Only tensors and plain values are read."""
    if not path.is_file():
        raise VidlociError(f"{path}: no such checkpoint")
    try:
        record = dict(torch.load(path, map_location="cpu", weights_only=True)["vidloci"])
    except (
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        KeyError,
        TypeError,
        IndexError,
        ValueError,
    ) as error:
        raise VidlociError(f"{path}: not a checkpoint of `vidloci train`, or a damaged one") from error
    if (version := record.pop("format_version")) != _FORMAT_VERSION:
        raise VidlociError(f"{path}: format_version is {version}, and this vidloci reads {_FORMAT_VERSION}")
    head = record.pop("head")
    return Head(**head | {"weights": {name: each.numpy() for name, each in head["weights"].items()}}), record
