"""Where a training run and its shards go."""

from pathlib import Path
from typing import Literal

from vidloci.core import Config

Task = Literal["tstar", "zones"]


def run_folder(config: Config, task: Task) -> Path:
    return Path(config.train.out or f"runs/{task}")


def shards_folder(config: Config, task: Task) -> Path:
    return Path(config.data.shards or run_folder(config, task) / "shards")
