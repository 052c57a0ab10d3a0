"""Work on every video in a folder. One that cannot be read is listed, and stops nothing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from vidloci.core import Config, ReaderChanged, VidlociError, first_line, log, map_on_cluster, one_bar

Result = TypeVar("Result")
Work = Callable[[Path], Result]


@dataclass(frozen=True)
class Batch(Generic[Result]):
    """What came of a folder."""

    done: dict[Path, Result]
    """By video, in order."""
    unreadable: dict[Path, str]
    """Why each of the others failed, and each subfolder that could not be listed."""


def for_each_video(work: Work[Result], videos: Iterable[Path]) -> Batch[Result]:
    return _batch({video: _attempt(work, video) for video in videos})


def share_out(
    work: Work[Result],
    in_worker: Callable[[], Work[Result]],
    videos: Sequence[Path],
    config: Config,
    keep: Callable[[Path, Result], None] = lambda video, result: None,
) -> Batch[Result]:
    """Do the work here, or on the cluster if there is one, where each worker calls `in_worker` once."""
    finished: Iterable[tuple[Path, Result | VidlociError]] = (
        map_on_cluster(lambda: partial(_attempt, in_worker()), videos, lambda video: video, config.cluster)
        if config.cluster.workers
        else ((video, _attempt(work, video)) for video in videos)
    )
    outcomes = {}
    with one_bar(len(videos)) as end_step:
        for video, outcome in finished:
            outcomes[video] = outcome
            if not isinstance(outcome, VidlociError):
                keep(video, outcome)
                log.info("Video %d of %d: %s", len(outcomes), len(videos), video)
            end_step()
    return _batch({video: outcomes[video] for video in videos})


def some_succeeded(batch: Batch[Result]) -> Batch[Result]:
    # When all fail, the cause is likely a setting, such as a model that cannot be loaded.
    if not batch.done:
        raise VidlociError(f"no video succeeded: {next(iter(batch.unreadable.values()))}")
    return batch


def _attempt(work: Work[Result], video: Path) -> Result | VidlociError:
    try:
        return work(video)
    except ReaderChanged:  # The whole work begins again.
        raise
    except VidlociError as error:
        return error
    except Exception as error:  # decoders raise all kinds, and the other videos may be sound
        return VidlociError(f"{type(error).__name__}: {first_line(error)}")


def _batch(outcomes: dict[Path, Result | VidlociError]) -> Batch[Result]:
    errors = {video: str(each) for video, each in outcomes.items() if isinstance(each, VidlociError)}
    return Batch(
        {video: each for video, each in outcomes.items() if not isinstance(each, VidlociError)},
        {video: why if str(video) in why else f"{video}: {why}" for video, why in errors.items()},
    )
