"""Answer from the frames that the search finds."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from vidloci.core import Cost, Subtitle, clock, logit
from vidloci.library import Recording, stems
from vidloci.planning import Plan
from vidloci.qa._answer import Answer
from vidloci.qa._method import Given, Method, timeline
from vidloci.search import SearchResult

_SAME_MOMENT_S = 4.0
_MOST_SCREENS = 3


class FromFrames(Method):
    searches = True

    def answer(self, plan: Plan, recording: Recording, given: Given, cost: Cost) -> Answer:
        return self.show(plan, recording, given.frames or self.search(plan.grounding, recording, cost), cost)

    def show(
        self, plan: Plan, recording: Recording, found: SearchResult, cost: Cost, notes: Sequence[str] = ()
    ) -> Answer:
        times_s = worth_showing(found, self.config.qa.least_odds)
        frames = list(recording.video.stream(times_s, self.config.reader.max_side, cost))
        heard = [(each.start_s, each.end_s) for each in found.moments if "speech" in each.found_by]
        heard = [span for span in heard if any(span[0] <= time_s <= span[1] for time_s in times_s)]
        context = [
            *timeline(frames, recording.cues("speech"), heard),
            *self._screens(plan, recording, times_s, cost),
            *filter(None, notes),
        ]
        if photo := plan.grounding.photo:
            side = self.config.reader.max_side
            shrunk = np.asarray(ImageOps.contain(Image.fromarray(photo.pixels), (side, side)))
            context += ["The question comes with this photograph:", shrunk]
        return self.ask(plan, context, cost, found, [frame.time_s for frame in frames])

    def _screens(self, plan: Plan, recording: Recording, times_s: list[float], cost: Cost) -> list[str]:
        """The text of the best frames that have some. A reader's small pictures do not show it."""
        shown = recording.cues("text")
        step_s = self.config.tracks.text_step_s
        with_text = [time_s for time_s in times_s if any(_is_near(line, time_s, step_s) for line in shown)]
        asked = stems(" ".join([plan.question, *plan.options]))
        screens = []
        for time_s in sorted(with_text[:_MOST_SCREENS]):
            lines = recording.text_at(time_s, cost)
            kept = _most_relevant(lines, asked, self.most_characters // _MOST_SCREENS)
            screens += [
                f"Text on screen at {clock(time_s)}:\n" + "".join(f"{line}\n" for line in kept)
            ] * bool(kept)
        return screens


def _is_near(cue: Subtitle, time_s: float, reach_s: float) -> bool:
    return cue.start_s - reach_s <= time_s <= cue.end_s + reach_s


def _most_relevant(lines: list[str], asked: set[int], most_characters: int) -> list[str]:
    """In their own order. If they do not all fit, those that share words with the question stay."""
    ranked = sorted(range(len(lines)), key=lambda place: -len(asked & stems(lines[place])))
    fits = np.cumsum([len(lines[place]) + 1 for place in ranked]) <= most_characters
    return [lines[place] for place in sorted(ranked[: fits.sum()])]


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
