"""Answer a question from the frames that a search finds, or from none."""

import time

import numpy as np

from vidloci.core._config import Config
from vidloci.core._numbers import logit
from vidloci.core._types import Cost, Question
from vidloci.models._models import Models
from vidloci.qa._answer import Answer
from vidloci.qa._prompt import build_prompt
from vidloci.search._result import SearchResult
from vidloci.search._searcher import Searcher


class Answerer:
    def __init__(self, config: Config, models: Models, searcher: Searcher) -> None:
        self._config, self._models, self._searcher = config, models, searcher

    def answer(self, question: Question) -> Answer:
        config, started = self._config, time.perf_counter()
        if config.qa.method == "blind":
            found, frames, subtitles = SearchResult((), Cost()), [], []
        else:
            found, source = self._searcher.search(question), self._searcher.source(question.video)
            shown_s = sorted(worth_showing(found, config.qa.least_odds))
            frames = source.footage.frames_at(shown_s, config.reader.max_side, found.cost)
            subtitles = source.subtitles(question)
        prompt = build_prompt(question.question, question.options, frames, subtitles, config.reader.prompt)
        reader = self._models.reader
        reply = reader.choose(prompt, question.options) if question.options else reader.write(prompt)
        found.cost.reader_calls += 1
        found.cost.prompt_tokens += reply.prompt_tokens
        found.cost.seconds = time.perf_counter() - started
        understood = reply.choice is not None if question.options else bool(reply.text)
        return Answer(
            answer=reply.text if reply.choice is None else question.options[reply.choice],
            choice=reply.choice,
            status="ok" if understood else "unparsed",
            shown=tuple(frame.time_s for frame in frames),
            search=found,
            reply=reply.text,
            model=reply.model,
            probabilities=reply.probabilities,
        )


def worth_showing(found: SearchResult, least_odds: float) -> list[float]:
    """Frames far less likely than the best only distract a reader. Only calibrated scores can tell which."""
    if found.confidence is None or found.relation in ("before", "after") or not least_odds:
        return [frame.time_s for frame in found.frames]
    logits = logit(np.array([frame.score for frame in found.frames]))
    likely = logits >= logits[0] + np.log(least_odds)
    return [frame.time_s for frame, keep in zip(found.frames, likely, strict=True) if keep]
