"""The public way in: one object that keeps its models loaded between calls."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidloci._folders import Batch, for_each_video, palace_files, search_folder
from vidloci.core import AnyPath, Config, Cost, Question, VidlociError, check_question, log, pick_device
from vidloci.evaluation._system import System
from vidloci.qa._answer import Answer
from vidloci.search._result import SearchResult
from vidloci.video import poses_beside, videos_in

if TYPE_CHECKING:
    from vidloci.palace._palace import Palace


@dataclass(frozen=True)
class IndexSummary:
    video: str
    duration_s: float
    frames: int
    shot_starts_s: tuple[float, ...]
    cost: Cost


class Engine:
    """Index, search, map, ask and evaluate. A model is loaded when it is first needed, and then kept."""

    def __init__(self, config: Config | None = None) -> None:
        self._config = config or Config()
        pick_device(self._config.device)
        self._system = System.open(self._config, search_only=False)
        self._searcher, self._answerer = self._system.searcher, self._system.answerer

    def index(self, video: AnyPath) -> IndexSummary:
        """Do now the work that all questions about the video share."""
        started, cost = time.perf_counter(), Cost()
        index = self._searcher.source(Path(video)).index(cost)
        cost.seconds = time.perf_counter() - started
        shots_s = tuple(index.times_s[index.shot_starts].tolist())
        return IndexSummary(str(video), index.footage.duration_s, len(index.times_s), shots_s, cost)

    def index_folder(self, folder: AnyPath) -> Batch[IndexSummary]:
        """Every video in it, at any depth."""
        return for_each_video(self, self._config, Engine.index, videos_in(Path(folder)))

    def search(
        self,
        video: AnyPath,
        query: str,
        *,
        subtitles: AnyPath | None = None,
        palace: "Palace | AnyPath | None" = None,
    ) -> SearchResult:
        """The `search.k` frames of a video, or of a folder, that best show something. A palace steers it."""
        question = _question(video, query, (), subtitles)
        if question.video.is_dir():
            if subtitles or palace:
                raise VidlociError(f"{video}: subtitles and a palace are of one video, not of a folder")
            return search_folder(self._searcher, question, self.index_folder, self._config.search.k)
        if not (graph := _loaded(palace, question.video)):
            return self._searcher.search(question)
        from vidloci.qa._steering import steer

        return self._searcher.search(question, prior=steer(graph, question.question))

    def ask(
        self,
        video: AnyPath,
        question: str,
        options: Sequence[str] = (),
        *,
        subtitles: AnyPath | None = None,
        poses: AnyPath | None = None,
        palace: "Palace | AnyPath | None" = None,
    ) -> Answer:
        """Choose among the options, or with none, answer in words. A given palace saves mapping."""
        asked = replace(_question(video, question, options, subtitles), poses=_optional_path(poses))
        for file in filter(None, (asked.video, asked.subtitles, asked.poses)):
            if not file.exists() and not (file == asked.video and (palace or self._config.data.shards)):
                raise VidlociError(f"{file}: no such file")
        return self._answerer.answer(asked, _loaded(palace, asked.video))

    def map(self, video: AnyPath, *, poses: AnyPath | None = None) -> "Palace":
        """The video as a graph of rooms, zones and interactions."""
        return self._answerer.build(Path(video), _optional_path(poses)).palace

    def map_folder(self, folder: AnyPath, out: AnyPath) -> Batch[Path]:
        """Writes each video's palace under `out`, as it finishes. Poses are read from beside each video."""
        files = palace_files(Path(folder), Path(out))

        def write(engine: Engine, video: Path) -> Path:
            engine.map(video, poses=poses_beside(video)).save(files[video])
            return files[video]

        return for_each_video(self, self._config, write, list(files))

    def evaluate(
        self, questions: AnyPath, out: AnyPath, *, search_only: bool = False, limit: int | None = None
    ) -> dict[str, Any]:
        """Run a question file, or resume its run, and return what `out/metrics.json` holds."""
        from vidloci.evaluation._run import run_benchmark

        return run_benchmark(
            replace(self._system, search_only=search_only), Path(questions), Path(out), limit
        )


def _question(video: AnyPath, text: str, options: Sequence[str], subtitles: AnyPath | None) -> Question:
    check_question(text, options)
    return Question("asked", Path(video), text.strip(), tuple(options), subtitles=_optional_path(subtitles))


def _loaded(palace: "Palace | AnyPath | None", video: Path) -> "Palace | None":
    if isinstance(palace, str | PathLike):
        from vidloci.palace._palace import Palace

        palace = Palace.load(palace)
    if palace and palace.video not in (None, video.name):
        log.warning("The palace was made from %s, not %s", palace.video, video.name)
    return palace


def _optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
