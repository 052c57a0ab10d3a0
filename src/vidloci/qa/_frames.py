"""Answer from the frames that the search finds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image, ImageOps

from vidloci.core import Cost, Grounding, logit
from vidloci.planning import Plan
from vidloci.qa._answer import Answer
from vidloci.qa._computed import compare_times
from vidloci.qa._declining import ask_or_decline
from vidloci.qa._method import Method, Precomputed, timeline
from vidloci.qa._open import OpenQuestion
from vidloci.recording import Recording
from vidloci.search import Prior, SearchResult

_SAME_MOMENT_S = 4.0


class FromFrames(Method):
    searches = True

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        return self.look(plan, recording, given, cost)

    def look(
        self,
        plan: Plan,
        recording: Recording,
        given: Precomputed,
        cost: Cost,
        prior: Prior | None = None,
        notes: Sequence[str] = (),
    ) -> Answer:
        # The papers' methods pass their frames straight to the reader, with no checks.
        if not plan.options and self.config.search.method == "auto":
            read = partial(self.show, plan, recording, cost=cost, notes=notes, may_decline=True)
            return OpenQuestion(self, plan, recording, cost, read).answer(given.frames, prior)
        found = given.frames or self.search(plan.grounding, recording, cost, prior)
        if plan.events and not (given.frames or notes) and self.config.search.method == "auto":
            found, notes = self._with_each_scene(plan, recording, found, cost)
        return self.show(plan, recording, found, cost, notes)

    def _with_each_scene(
        self, plan: Plan, recording: Recording, found: SearchResult, cost: Cost
    ) -> tuple[SearchResult, list[str]]:
        """Add the best frame of each scene in the options, and which came first if that is asked."""
        within = plan.grounding.within
        scenes = {
            each.name: self.search(Grounding(each.query, within=within), recording, cost)
            for each in plan.events
        }
        searches = [*[found] * bool(plan.things), *scenes.values()][: self.config.search.k]
        frames = tuple({each.frames[0].time_s: each.frames[0] for each in searches}.values())
        moments = tuple(dict.fromkeys(each.moments[0] for each in searches))
        estimate = None
        if plan.time_comparison and tuple(scenes) == plan.options:
            estimate = compare_times(plan.time_comparison, plan.options, lambda name, _: scenes[name])
        notes = [f"By the times of these frames, {estimate.text}\n"] if estimate else []
        return replace(found, frames=frames, moments=moments, confidence=None), notes

    def show(
        self,
        plan: Plan,
        recording: Recording,
        found: SearchResult,
        cost: Cost,
        notes: Sequence[str] = (),
        may_decline: bool = False,
    ) -> Answer:
        times_s = worth_showing(found, self.config.qa.least_odds)
        frames = list(recording.video.stream(times_s, self.config.reader.max_side, cost))
        heard = [(each.start_s, each.end_s) for each in found.moments if "speech" in each.found_by]
        heard = [span for span in heard if any(span[0] <= time_s <= span[1] for time_s in times_s)]
        context = [
            *timeline(frames, recording.cues("speech"), heard),
            *self.screens(plan, recording, times_s, cost),
            *filter(None, notes),
        ]
        if photo := plan.grounding.photo:
            side = self.config.reader.max_side
            shrunk = np.asarray(ImageOps.contain(Image.fromarray(photo.pixels), (side, side)))
            context += ["The question comes with this photograph:", shrunk]
        shown = [frame.time_s for frame in frames]
        if may_decline and self.config.reader.prompt is None:
            return ask_or_decline(self.models.reader, self.config.reader, plan, context, found, shown, cost)
        return self.ask(plan, context, cost, found, shown)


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
