"""Find a training run's checkpoint, and read our part of it."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vidloci.core._cache import digest
from vidloci.core._messages import VidlociError

CHECKPOINT_VERSION = 1
LAST_CHECKPOINT = "last.ckpt"
FREE_TRAIN_SETTINGS = (
    "steps",
    "out",
    "validate_every",
    "save_every",
    "workers",
    "devices",
    "nodes",
    "wandb",
    "wandb_group",
)
"""Those that may change when a run is resumed."""


def latest_checkpoint(folder: Path) -> Path | None:
    """Give the regular checkpoint, or the one that Lightning saves when SLURM is about to requeue the job."""
    found = [*folder.glob(LAST_CHECKPOINT), *folder.glob("hpc_ckpt_*.ckpt")]
    return max(found, key=lambda path: path.stat().st_mtime_ns, default=None)


def read_record(path: Path) -> dict[str, Any]:
    """Only tensors and plain values are read, so a checkpoint cannot run code."""
    import torch

    if not path.is_file():
        raise VidlociError(f"{path}: no such checkpoint")
    try:
        record: dict[str, Any] = dict(torch.load(path, map_location="cpu", weights_only=True)["vidloci"])
        version = record.pop("format_version")
        if version != CHECKPOINT_VERSION:
            raise VidlociError(
                f"{path}: format_version is {version}, and this vidloci reads {CHECKPOINT_VERSION}"
            )
        return record | {"weights": {name: each.numpy() for name, each in record["weights"].items()}}
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError, ValueError) as error:
        raise VidlociError(f"{path}: not a checkpoint of `vidloci train`, or a damaged one") from error


def recipe_of(record: Mapping[str, Any]) -> str:
    """Give a name that two checkpoints share if they were trained alike, but for their seeds."""
    config = record["config"]
    train = {key: value for key, value in config["train"].items() if key not in FREE_TRAIN_SETTINGS}
    return digest(train, config["reader"]["model"], record["shards"], record["step"])[:16]
