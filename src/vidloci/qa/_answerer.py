"""Answer a question in the way that the settings name: from frames, from the graph, or blind."""

import threading
import time
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vidloci.core._config import Config
from vidloci.core._errors import VidlociError
from vidloci.core._numbers import logit
from vidloci.core._types import Cost, Question
from vidloci.models._models import Models
from vidloci.qa._answer import Answer, ask_reader
from vidloci.qa._prompt import build_prompt
from vidloci.search._result import SearchResult
from vidloci.search._searcher import Searcher
from vidloci.search._source import file_stamp

if TYPE_CHECKING:
    from vidloci.palace._palace import Palace

_SAME_MOMENT_S = 4.0


class Answerer:
    def __init__(self, config: Config, models: Models, searcher: Searcher) -> None:
        self._config, self._models, self._searcher = config, models, searcher
        self._building, self._built = threading.Lock(), lru_cache(maxsize=2)(self._build)

    def answer(self, question: Question, palace: "Palace | None" = None) -> Answer:
        method, started = self._config.qa.method, time.perf_counter()
        if palace and method not in ("auto", "palace"):
            raise VidlociError(f"--palace: qa.method={method} does not read a graph")
        if palace or method == "palace":
            from vidloci.qa._from_palace import answer_from_palace

            palace = palace or self.palace(question.video, question.poses)
            answer = answer_from_palace(question, palace, self._config, self._models)
        elif method == "blind":
            prompt = build_prompt(question.question, question.options, template=self._config.reader.prompt)
            answer = ask_reader(self._models.reader, prompt, question.options, SearchResult((), Cost()))
        else:
            answer = self._from_frames(question)
        answer.cost.seconds = time.perf_counter() - started
        return answer

    def palace(self, video: Path, poses: Path | None) -> "Palace":
        with self._building:
            return self._built(video, poses, (file_stamp(video), poses and file_stamp(poses)))

    def _build(self, video: Path, poses: Path | None, _stamps: object) -> "Palace":
        from vidloci.palace._build import build_palace

        return build_palace(video, poses, self._config, self._models)

    def _from_frames(self, question: Question) -> Answer:
        config = self._config
        found, source = self._searcher.search(question), self._searcher.source(question.video)
        shown_s = sorted(worth_showing(found, config.qa.least_odds))
        frames = source.footage.frames_at(shown_s, config.reader.max_side, found.cost)
        subtitles = source.subtitles(question)
        prompt = build_prompt(question.question, question.options, frames, subtitles, config.reader.prompt)
        return ask_reader(
            self._models.reader, prompt, question.options, found, [frame.time_s for frame in frames]
        )


def worth_showing(found: SearchResult, least_odds: float) -> list[float]:
    """Unlikely frames distract a reader, and repeats slow it. Only calibrated scores can tell which."""
    if found.confidence is None or found.relation in ("before", "after") or not least_odds:
        return [frame.time_s for frame in found.frames]
    logits = logit(np.array([frame.score for frame in found.frames]))
    shown_s: list[float] = []
    for frame, likely in zip(found.frames, logits >= logits[0] + np.log(least_odds), strict=True):
        if likely and all(abs(frame.time_s - time_s) >= _SAME_MOMENT_S for time_s in shown_s):
            shown_s.append(frame.time_s)
    return shown_s
