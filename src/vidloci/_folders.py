"""Work on every video in a folder. One that cannot be read is listed, and stops nothing."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from vidloci.core import Config, Cost, Question, VidlociError, log, map_on_cluster
from vidloci.search._result import SearchResult
from vidloci.search._searcher import Searcher
from vidloci.video import videos_in

Result = TypeVar("Result")


@dataclass(frozen=True)
class Batch(Generic[Result]):
    done: dict[Path, Result]
    """By video, in order."""
    unreadable: dict[Path, str]
    """Why each of the others failed."""


def for_each_video(
    engine: Any, config: Config, work: Callable[[Any, Path], Result], videos: Sequence[Path]
) -> Batch[Result]:
    """On a cluster, each worker makes an engine of its own."""
    kind, outcomes = type(engine), dict[Path, Result | VidlociError]()
    finished: Iterable[tuple[Path, Result | VidlociError]] = (
        map_on_cluster(lambda: partial(work, kind(config)), videos, lambda video: video, config.cluster)
        if config.cluster.workers
        else ((video, _attempt(partial(work, engine), video)) for video in videos)
    )
    for video, outcome in finished:
        outcomes[video] = outcome
        log.info("Video %d of %d: %s", len(outcomes), len(videos), video)
    return _batch({video: outcomes[video] for video in videos})


def search_folder(
    searcher: Searcher, question: Question, index: Callable[[Path], Batch[Any]], k: int
) -> SearchResult:
    """The indexes rank the videos, and only the best `k` are searched in rounds."""
    started, cost, videos, unreadable = time.perf_counter(), Cost(), videos_in(question.video), {}
    searcher.check()

    def search(chosen: Iterable[Path], rough: bool) -> dict[Path, SearchResult]:
        def one(video: Path) -> SearchResult:
            return searcher.search(replace(question, video=video), rough=rough)

        batch = _batch({video: _attempt(one, video) for video in chosen}, must_succeed=rough)
        unreadable.update(batch.unreadable)
        for result in batch.done.values():
            cost.add(result.cost)
        return dict(sorted(batch.done.items(), key=lambda item: -item[1].frames[0].score))

    if searcher.plan.start == "index":
        indexed = index(question.video)
        videos, unreadable = list(indexed.done), dict(indexed.unreadable)
        for summary in indexed.done.values():
            cost.add(summary.cost)
    results = search(videos, rough=True)
    if searcher.plan.start == "index" and searcher.plan.rounds:
        results = search(list(results)[:k], rough=False) or results
    frames = sorted(
        (frame for each in results.values() for frame in each.frames), key=lambda each: -each.score
    )
    cost.seconds = time.perf_counter() - started
    return replace(
        next(iter(results.values())),
        frames=tuple(frames[:k]),
        cost=cost,
        unreadable=tuple(unreadable.values()),
    )


def palace_files(folder: Path, out: Path) -> dict[Path, Path]:
    """NAME.palace.json for each video, with the video's ending kept where two would share a name."""
    videos = videos_in(folder)
    shared = Counter(video.with_suffix("") for video in videos)
    names = {
        video: video.with_suffix("") if shared[video.with_suffix("")] == 1 else video for video in videos
    }
    return {video: out / f"{name.relative_to(folder)}.palace.json" for video, name in names.items()}


def _attempt(work: Callable[[Path], Result], video: Path) -> Result | VidlociError:
    try:
        return work(video)
    except VidlociError as error:
        return error


def _batch(outcomes: dict[Path, Result | VidlociError], must_succeed: bool = True) -> Batch[Result]:
    errors = {video: str(each) for video, each in outcomes.items() if isinstance(each, VidlociError)}
    if must_succeed and len(errors) == len(outcomes):  # such as a model that cannot be loaded
        raise VidlociError(f"no video succeeded: {next(iter(errors.values()))}")
    return Batch(
        {video: each for video, each in outcomes.items() if not isinstance(each, VidlociError)},
        {video: why if str(video) in why else f"{video}: {why}" for video, why in errors.items()},
    )
