"""The public way in: one object that keeps its models loaded between calls."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from vidloci.core._config import Config
from vidloci.core._errors import VidlociError
from vidloci.core._hardware import pick_device
from vidloci.core._progress import log
from vidloci.core._types import MOST_OPTIONS, Cost, Question
from vidloci.data._questions import read_questions
from vidloci.evaluation._run import run_questions
from vidloci.models._models import Models
from vidloci.qa._answer import Answer
from vidloci.qa._answerer import Answerer
from vidloci.qa._prompt import question_text
from vidloci.search._open_scorer import scorer_version
from vidloci.search._result import SearchResult
from vidloci.search._searcher import Searcher

if TYPE_CHECKING:
    from vidloci.palace._palace import Palace

AnyPath: TypeAlias = str | PathLike[str]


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
        self._models = Models(self._config)
        self._searcher = Searcher(self._config, self._models)
        self._answerer = Answerer(self._config, self._models, self._searcher)

    def index(self, video: AnyPath) -> IndexSummary:
        """Do now the work that all questions about the video share."""
        started, cost = time.perf_counter(), Cost()
        index = self._searcher.source(Path(video)).index(cost)
        cost.seconds = time.perf_counter() - started
        shots_s = tuple(index.times_s[index.shot_starts].tolist())
        return IndexSummary(str(video), index.footage.duration_s, len(index.times_s), shots_s, cost)

    def search(self, video: AnyPath, query: str, *, subtitles: AnyPath | None = None) -> SearchResult:
        """The `search.k` frames that best show a description, or best answer a question."""
        return self._searcher.search(_question(video, query, (), subtitles))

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
        """Choose among the options, or with none, answer in words. Given a palace, it answers from that."""
        asked = replace(_question(video, question, options, subtitles), poses=_optional_path(poses))
        for file in filter(None, (asked.video, asked.subtitles, asked.poses)):
            if not file.exists() and not (file == asked.video and (palace or self._config.data.shards)):
                raise VidlociError(f"{file}: no such file")
        if isinstance(palace, str | PathLike):
            from vidloci.palace._palace import Palace

            palace = Palace.load(palace)
        if palace and palace.video not in (None, asked.video.name):
            log.warning("The palace was made from %s, not %s", palace.video, asked.video.name)
        return self._answerer.answer(asked, palace)

    def map(self, video: AnyPath, *, poses: AnyPath | None = None) -> "Palace":
        """The video as a graph of rooms, zones and interactions."""
        return self._answerer.palace(Path(video), _optional_path(poses))

    def evaluate(
        self, questions: AnyPath, out: AnyPath, *, search_only: bool = False, limit: int | None = None
    ) -> dict[str, Any]:
        """Run a question file, or resume its run, and return what `out/metrics.json` holds."""
        config, searcher = self._config, self._searcher
        if limit is not None and limit < 1:
            raise VidlociError(f"--limit {limit}: must be at least 1")
        chosen = read_questions(Path(questions), config.data)
        # A bad setting should stop the run now, not fail each question in turn.
        question_text("", chosen[0].options, config.reader.prompt)
        facts = {"search_only": search_only, "scorer": scorer_version(searcher.plan.scorer, config)}
        if search_only or config.qa.method in ("auto", "frames"):
            searcher.check()
        workers = (
            1
            if search_only
            else self._models.open(config.llm if config.qa.method == "palace" else config.reader).concurrency
        )
        act = searcher.search if search_only else self._answerer.answer
        return run_questions(
            chosen, limit, lambda question: act(question).to_json(), config, facts, Path(out), workers
        )


def _question(video: AnyPath, text: str, options: Sequence[str], subtitles: AnyPath | None) -> Question:
    if not text.strip():
        raise VidlociError("the question is empty")
    if isinstance(options, str) or len(options) == 1 or len(options) > MOST_OPTIONS:
        raise VidlociError(f"give 2 to {MOST_OPTIONS} options, or none for an open question")
    return Question("asked", Path(video), text.strip(), tuple(options), subtitles=_optional_path(subtitles))


def _optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
