"""Where a task keeps its run and its shards, and the one loop that writes the shards that are missing."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vidloci.core import Config, DataConfig, VidlociError, log

Task = Literal["tstar", "zones", "actions"]


@dataclass(frozen=True)
class Shard:
    """One video's part of a task's training data."""

    name: str
    is_finished: bool
    write: Callable[[], None]


def write_missing(shards: Sequence[Shard], data: DataConfig) -> None:
    """Write this job's share of the shards that are not finished. Every job must list the same ones."""
    if data.job >= data.jobs:
        raise VidlociError(f"data.job={data.job}: must be below data.jobs={data.jobs}")
    waiting = [shard for shard in shards[data.job :: data.jobs] if not shard.is_finished]
    for number, shard in enumerate(waiting, start=1):
        log.info("Shard %d of %d: %s", number, len(waiting), shard.name)
        shard.write()


def run_folder(config: Config, task: Task) -> Path:
    return Path(config.train.out or f"runs/{task}")


def shards_folder(config: Config, task: Task) -> Path:
    return Path(config.data.shards or run_folder(config, task) / "shards")


def distinct_parts(videos: Collection[Path]) -> dict[Path, tuple[str, ...]]:
    """Name each video by its folder and file, or by its whole path where two videos share those."""
    counts = Counter(video.parts[-2:] for video in videos)
    return {video: video.parts if counts[video.parts[-2:]] > 1 else video.parts[-2:] for video in videos}
