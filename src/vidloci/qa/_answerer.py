"""Answer a question in the way that the settings name."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from vidloci.core import Config, Question, ReaderConfig, VidlociError
from vidloci.models import Models
from vidloci.qa._answer import Answer
from vidloci.qa._asking import Asking
from vidloci.qa._routing import choose_method
from vidloci.search._result import SearchResult
from vidloci.search._searcher import Searcher
from vidloci.search._source import file_stamp

if TYPE_CHECKING:
    from vidloci.palace._build import Built
    from vidloci.palace._palace import Palace

# Each method's module and function, imported when it is used, and the roles that it asks.
_METHODS = {
    "frames": ("_from_frames", "from_search", ["reader"]),
    "uniform": ("_from_frames", "from_uniform", ["reader"]),
    "blind": ("_from_frames", "blind", ["reader"]),
    "palace": ("_from_palace", "from_palace", ["llm"]),
    "both": ("_from_both", "from_both", ["reader"]),
    "igvlm": ("baselines._igvlm", "igvlm", ["reader"]),
    "llovi": ("baselines._llovi", "llovi", ["llm"]),
    "sqa": ("baselines._llovi", "sqa", ["llm"]),
    "videotree": ("baselines._videotree", "videotree", ["llm"]),
    "videoagent_wang": ("baselines._videoagent_wang", "videoagent_wang", ["llm"]),
    "videoagent_fan": ("baselines._videoagent_fan", "videoagent_fan", ["llm", "reader"]),
    "sfqa": ("baselines._sfqa", "sfqa", []),
    "amego": ("baselines._amego", "amego", []),
}
MATCHING = ("sfqa", "amego")  # they take a question's pictures as they are
SEARCHING = ("auto", "frames", "both")
_READ_A_GRAPH = ("auto", "palace", "both", "videoagent_fan")


class Answerer:
    def __init__(self, config: Config, models: Models, searcher: Searcher) -> None:
        self._config, self._models, self._searcher = config, models, searcher
        self._building, self._built = threading.Lock(), lru_cache(maxsize=2)(self._build)

    @property
    def roles(self) -> list[ReaderConfig]:
        """The models that answer, as against those that prepare."""
        method = self._config.qa.method
        return [getattr(self._config, role) for role in _METHODS["frames" if method == "auto" else method][2]]

    def answer(
        self, question: Question, palace: "Palace | None" = None, frames: SearchResult | None = None
    ) -> Answer:
        method, started = str(self._config.qa.method), time.perf_counter()
        if palace and method not in _READ_A_GRAPH:
            raise VidlociError(f"--palace: qa.method={method} does not read a graph")
        build = partial(self.build, question.video, question.poses)
        asking = Asking(question, self._config, self._models, self._searcher, build, palace, frames)
        if question.pictures and method not in MATCHING:
            from vidloci.qa._pictures import in_words

            asking = replace(asking, question=in_words(asking))
        method = choose_method(asking) if method == "auto" else method
        module, function, _ = _METHODS[method]
        way: Callable[[Asking], Answer] = getattr(import_module(f"vidloci.qa.{module}"), function)
        answer = way(asking)
        asking.cost.seconds = time.perf_counter() - started
        return replace(
            answer, method=answer.method or method, search=replace(answer.search, cost=asking.cost)
        )

    def build(self, video: Path, poses: Path | None) -> "Built":
        with self._building:
            return self._built(video, poses, (file_stamp(video), poses and file_stamp(poses)))

    def _build(self, video: Path, poses: Path | None, _stamps: object) -> "Built":
        from vidloci.palace._build import build_palace

        return build_palace(video, poses, self._config, self._models)
