"""Answer from the frames that the search finds."""

from collections.abc import Sequence

import numpy as np

from vidloci.core import Cost, logit
from vidloci.library import Recording
from vidloci.planning import Plan
from vidloci.qa._answer import Answer
from vidloci.qa._method import Given, Method, timeline
from vidloci.search import SearchResult

_SAME_MOMENT_S = 4.0


class FromFrames(Method):
    searches = True

    def answer(self, plan: Plan, recording: Recording, given: Given, cost: Cost) -> Answer:
        return self.show(plan, recording, given.frames or self.search(plan.grounding, recording, cost), cost)

    def show(
        self, plan: Plan, recording: Recording, found: SearchResult, cost: Cost, notes: Sequence[str] = ()
    ) -> Answer:
        times_s = worth_showing(found, self.config.qa.least_odds)
        frames = list(recording.video.stream(times_s, self.config.reader.max_side, cost))
        context = [*timeline(frames, recording.subtitles), *filter(None, notes)]
        return self.ask(plan, context, cost, found, [frame.time_s for frame in frames])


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
