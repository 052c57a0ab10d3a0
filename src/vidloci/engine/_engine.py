"""The engine: a file becomes a recording, a question becomes a plan, and a method carries the plan out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from vidloci.core import AnyPath, Config, Cost, Request, VidlociError, check_question, log, pick_device
from vidloci.engine._folders import (
    Batch,
    best_first,
    for_each_video,
    merged,
    palace_files,
    share_out,
    some_succeeded,
)
from vidloci.library import Library, Recording
from vidloci.models import Models
from vidloci.palace import Palace, check_replaceable
from vidloci.planning import Grounder, Plan, plan_question
from vidloci.qa import Answer, FromBoth, FromFrames, FromPalace, Given, Method, steer
from vidloci.search import Searcher, SearchResult, with_the_heads_encoder
from vidloci.video import poses_beside, scan_folder

METHODS: dict[str, type[Method]] = {"frames": FromFrames, "palace": FromPalace, "both": FromBoth}


@dataclass(frozen=True)
class IndexSummary:
    """What indexing one video gave. `frames` counts the indexed frames."""

    video: str
    duration_s: float
    frames: int
    shot_starts_s: tuple[float, ...]
    cost: Cost


class Engine:
    """Index, search, ask and map. `baseline` is the class of `qa.method`, when that is not one of ours."""

    def __init__(self, config: Config, baseline: type[Method] | None = None, head: Any = None) -> None:
        pick_device(config.device)
        config = with_the_heads_encoder(config)
        self.config = config
        self.models = Models(config)
        self.library = Library(config, self.models)
        self.searcher = Searcher(config, self.models, head)
        recipe = self.searcher.recipe
        self._grounder = Grounder(recipe.grounding, recipe.reasons, config, self.models)
        kinds = METHODS | ({config.qa.method: baseline} if baseline else {})
        self._methods = {name: kind(config, self.models, self.searcher) for name, kind in kinds.items()}
        self.method = self._methods["both" if config.qa.method == "auto" else config.qa.method]
        """The configured way of answering. For `auto`, the one that needs all that the others need."""

    def ask(
        self,
        video: AnyPath,
        question: str,
        options: Sequence[str] = (),
        *,
        subtitles: AnyPath | None = None,
        poses: AnyPath | None = None,
        palace: Palace | AnyPath | None = None,
    ) -> Answer:
        """Answer a question about a video, with the moments that the answer rests on.

        Args:
            video: A video file. It may be absent if a palace is given.
            question: In English.
            options: Answers to choose among. With none, the answer is in the reader's words.
            subtitles: A subtitle file, in place of the video's own.
            poses: The camera's trajectory, for questions about where things lie.
            palace: The video's palace or its file, which saves mapping.

        Raises:
            VidlociError: If a file cannot be read, the question is empty or too long, or a model fails.

        Example:
            >>> answer = vidloci.Engine(config).ask("video.mp4", "What is on the table?", ["A cup", "A cat"])
            >>> answer.status, answer.answer in ("A cup", "A cat")
            ('ok', True)
        """
        request = _request(video, question, options, subtitles, poses)
        needs_video = not (palace or self.config.data.shards)
        for file in (request.video if needs_video else None, request.subtitles, request.poses):
            if file and not file.exists():
                raise VidlociError(f"{file}: no such file")
        return self.answer(request, Given(_loaded(palace, request.video)), Cost())

    def search(
        self,
        video: AnyPath,
        query: str,
        *,
        subtitles: AnyPath | None = None,
        palace: Palace | AnyPath | None = None,
    ) -> SearchResult:
        """Find the `search.k` frames that best show something, and the moments that they belong to.

        Args:
            video: A video file, or a folder to search at any depth.
            query: A description or a question.
            subtitles: A subtitle file, in place of the video's own.
            palace: The video's palace or its file, which steers the search.

        Raises:
            VidlociError: If a file cannot be read, or the query is empty or too long. In a folder, a video
                that cannot be read is listed in `unreadable` instead.

        Example:
            >>> found = vidloci.Engine(config).search("video.mp4", "a cup of coffee")
            >>> len(found.frames), found.moments[0].holds(found.frames[0].time_s)
            (8, True)
        """
        request = _request(video, query, (), subtitles)
        if not request.video.is_dir():
            return self.find(request, _loaded(palace, request.video))
        if subtitles or palace:
            raise VidlociError(f"{video}: subtitles and a palace are of one video, not of a folder")
        return self._search_folder(request)

    def index(self, video: AnyPath) -> IndexSummary:
        """Do now the work that all questions about a video share. It is cached, and resumes if stopped.

        Raises:
            VidlociError: If the video cannot be read.

        Example:
            >>> vidloci.Engine(config).index("video.mp4").duration_s
            60.0
        """
        started = time.perf_counter()
        cost = Cost()
        index = self.library.open(Path(video)).index(self.searcher.recipe.index, cost)
        cost.seconds = time.perf_counter() - started
        shot_starts_s = tuple(index.times_s[index.shot_starts].tolist())
        return IndexSummary(str(video), index.duration_s, len(index.times_s), shot_starts_s, cost)

    def index_folder(self, folder: AnyPath) -> Batch[IndexSummary]:
        """Index every video in a folder, at any depth.

        Raises:
            VidlociError: If it holds no video that can be read.

        Example:
            >>> [video.name for video in vidloci.Engine(config).index_folder(".").done]
            ['video.mp4']
        """
        open_engine = partial(type(self), self.config)
        return share_out(self.index, lambda: open_engine().index, scan_folder(Path(folder)), self.config)

    def map(self, video: AnyPath, *, poses: AnyPath | None = None, out: AnyPath | None = None) -> Palace:
        """Turn a video into a graph of rooms, zones and interactions.

        Args:
            video: A video file.
            poses: The camera's trajectory, which gives the zones positions and directions.
            out: A JSON file to write it to. An earlier palace there is replaced only if it was never changed.

        Raises:
            VidlociError: If a file cannot be read, or `out` may hold corrections.

        Example:
            >>> vidloci.Engine(config).map("video.mp4").duration_s
            60.0
        """
        from vidloci.palace.build import map_recording

        if out:
            check_replaceable(Path(out))
        recording = self.library.open(Path(video), poses=_optional_path(poses))
        palace = map_recording(recording, self.config, self.models).palace
        if out:
            check_replaceable(Path(out))  # it may have been corrected in the meantime
            palace.save(out)
        return palace

    def map_folder(self, folder: AnyPath, out: AnyPath) -> Batch[Path]:
        """Write each video's palace under `out`, as it finishes. Poses are read from beside each video.

        A video whose palace may hold corrections is not mapped, and is listed in `unreadable`.

        Raises:
            VidlociError: If the folder holds no video that can be mapped.

        Example:
            >>> [file.name for file in vidloci.Engine(config).map_folder(".", "maps").done.values()]
            ['video.palace.json']
        """
        listing = scan_folder(Path(folder))
        files = palace_files(listing.videos, Path(folder), Path(out))
        open_engine = partial(type(self), self.config)

        def write(engine: Engine, video: Path) -> Path:
            engine.map(video, poses=poses_beside(video), out=files[video])
            return files[video]

        return share_out(partial(write, self), lambda: partial(write, open_engine()), listing, self.config)

    # What evaluation and training call.

    def answer(self, request: Request, given: Given, cost: Cost) -> Answer:
        started = time.perf_counter()
        recording = self.recording(request)
        plan = plan_question(request)
        name = self._choose_method(plan, recording, given)
        method = self._methods[name]
        if given.palace and not method.reads_graph:
            raise VidlociError(f"--palace: qa.method={name} does not read a graph")
        if method.searches and not given.frames:
            plan = self._grounder.ground(plan, request, recording, cost)
        answer = method.answer(plan, recording, given, cost)
        cost.seconds = time.perf_counter() - started
        return replace(answer, method=answer.method or name, search=replace(answer.search, cost=cost))

    def find(self, request: Request, palace: Palace | None = None, rough: bool = False) -> SearchResult:
        started = time.perf_counter()
        cost = Cost()
        plan = self.plan(request, cost)
        prior = steer(palace, plan.steering) if palace else None
        found = self.searcher.search(plan.grounding, self.recording(request), prior, rough=rough)
        found.cost.add(cost)
        found.cost.seconds = time.perf_counter() - started
        return found

    def plan(self, request: Request, cost: Cost) -> Plan:
        """With the objects to look for, as the search method wants them."""
        return self._grounder.ground(plan_question(request), request, self.recording(request), cost)

    def recording(self, request: Request) -> Recording:
        return self.library.open(request.video, request.subtitles, request.subtitles_offset_s, request.poses)

    def _choose_method(self, plan: Plan, recording: Recording, given: Given) -> str:
        if self.config.qa.method != "auto":
            return self.config.qa.method
        if given.palace:
            return "both" if recording.path.exists() else "palace"
        if given.frames or not plan.needs_graph:
            return "frames"
        if recording.video.duration_s > self.config.qa.auto_map_s:
            log.warning(
                "The graph would help here, but the video is longer than qa.auto_map_s. "
                "Using frames; qa.method=both maps it"
            )
            return "frames"
        return "both"

    def _search_folder(self, request: Request) -> SearchResult:
        """The indexes rank the videos, and only the best are searched in rounds."""
        started = time.perf_counter()
        cost = Cost()
        unreadable: dict[Path, str] = {}
        recipe = self.searcher.recipe

        def tally(batch: Batch) -> dict:
            unreadable.update(batch.unreadable)
            for outcome in batch.done.values():
                cost.add(outcome.cost)
            return batch.done

        def search(videos: Sequence[Path], rough: bool) -> Batch[SearchResult]:
            return for_each_video(lambda video: self.find(replace(request, video=video), rough=rough), videos)

        self.searcher.load()
        if recipe.uses_index:
            videos = list(tally(self.index_folder(request.video)))
        else:
            listing = scan_folder(request.video)
            videos = listing.videos
            unreadable.update(listing.unreadable)
        results = tally(some_succeeded(search(videos, rough=True)))
        if recipe.uses_index and recipe.rounds:
            results = tally(search(best_first(results)[: self.config.search.k], rough=False)) or results
        cost.seconds = time.perf_counter() - started
        return merged(results, self.config.search.k, cost, unreadable)


def _request(
    video: AnyPath, text: str, options: Sequence[str], subtitles: AnyPath | None, poses: AnyPath | None = None
) -> Request:
    check_question(text, options)
    return Request(
        Path(video), text.strip(), tuple(options), _optional_path(subtitles), poses=_optional_path(poses)
    )


def _loaded(palace: Palace | AnyPath | None, video: Path) -> Palace | None:
    if isinstance(palace, str | PathLike):
        palace = Palace.load(palace)
    if palace and palace.video not in (None, video.name):
        log.warning("The palace was made from %s, not %s", palace.video, video.name)
    return palace


def _optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
