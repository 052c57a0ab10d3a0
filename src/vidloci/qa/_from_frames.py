"""Answer from frames: those that the search finds, evenly spread ones, or none."""

from collections.abc import Sequence

import numpy as np

from vidloci.core import logit
from vidloci.qa._answer import Answer
from vidloci.qa._asking import Asking
from vidloci.qa._prompt import timeline
from vidloci.search._result import SearchResult

_SAME_MOMENT_S = 4.0


def from_search(asking: Asking) -> Answer:
    return show_frames(asking, asking.given_frames or asking.search(asking.question))


def from_uniform(asking: Asking) -> Answer:
    return show_frames(asking, asking.used(asking.footage.spread(asking.config.search.k).tolist()))


def blind(asking: Asking) -> Answer:
    return asking.answer(asking.config.reader, [])


def show_frames(asking: Asking, found: SearchResult, notes: Sequence[str] = ()) -> Answer:
    config, source = asking.config, asking.searcher.source(asking.question.video)
    times_s = worth_showing(found, config.qa.least_odds)
    frames = list(source.footage.stream(times_s, config.reader.max_side, asking.cost))
    context = [*timeline(frames, source.subtitles(asking.question)), *filter(None, notes)]
    return asking.answer(config.reader, context, found, [frame.time_s for frame in frames])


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
