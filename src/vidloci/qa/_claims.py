"""Answers that code works out from a search: times, lengths, counts, orders and quotations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vidloci.core import Keyframe, Moment, clock, day_and_time
from vidloci.planning import AnswerType, Plan
from vidloci.qa._sentences import from_to, how_long, how_often, in_order
from vidloci.qa._stretches import Stretch, occurrences, stretches_of
from vidloci.recording import Recording
from vidloci.search import SearchResult

_MOST_QUOTED_WORDS = 60
_SHORTEST_QUOTE_S = 6.0


class Declined(Exception):
    """No claim can be made. Its message is the reason."""


@dataclass(frozen=True)
class Claim:
    text: str
    found: SearchResult
    """With the evidence for it first."""


def not_found(sought: str) -> str:
    return f"I found nothing that clearly matches '{sought}'."


def at_a_time(plan: Plan, found: SearchResult, recording: Recording) -> Claim:
    """Answer when, whether or in which video, from the first moment."""
    moment = found.moments[0]
    at = clock(found.frames[0].time_s)
    recorded = f", recorded on {day_and_time(moment.recorded_at)}" if moment.recorded_at else ""
    texts = {
        AnswerType.TIME: f"At {at}, in the moment {from_to((moment.start_s, moment.end_s))}{recorded}.",
        AnswerType.PRESENCE: f"Yes, at {at}{recorded}.",
        AnswerType.VIDEO: f"In {Path(moment.video).name}, at {at}{recorded}.",
    }
    return Claim(texts.get(plan.answer_type, texts[AnswerType.TIME]), found)


def over_time(plan: Plan, found: SearchResult, recording: Recording) -> Claim:
    """Answer how long, how often or until when, from whole stretches."""
    stretches = stretches_of(found, recording.video.duration_s)
    if plan.answer_type is AnswerType.TIMES:
        each_time = occurrences(stretches)
        text = how_often([each.span for each in each_time])
        return Claim(text, _led_by(each_time, found, recording))
    largest = stretches[0]
    text = (
        f"At about {clock(math.ceil(largest.end_s))}."
        if plan.answer_type is AnswerType.END
        else how_long([largest.span])
    )
    return Claim(text, _led_by([largest], found, recording))


WORKED_OUT = {
    **dict.fromkeys([AnswerType.TIME, AnswerType.PRESENCE, AnswerType.VIDEO], at_a_time),
    **dict.fromkeys([AnswerType.LENGTH, AnswerType.END, AnswerType.TIMES], over_time),
}


def compared(plan: Plan, searches: Sequence[SearchResult], recording: Recording) -> Claim | None:
    """Compare events in time. Return None if two of the events were found at the same time."""
    largest = [stretches_of(each, recording.video.duration_s)[0] for each in searches]
    times_s = [each.peak_s for each in largest]
    if len(set(times_s)) < len(times_s):
        return None
    parts = [_led_by([each], found, recording) for each, found in zip(largest, searches, strict=True)]
    found = replace(
        searches[0],
        frames=tuple(each.frames[0] for each in parts),
        moments=tuple(each.moments[0] for each in parts),
    )
    return Claim(in_order(plan, times_s, list(map(clock, times_s))), found)


def quoted(plan: Plan, found: SearchResult, recording: Recording) -> Claim:
    """Return the words of the first moment, as they were heard."""
    moment = found.moments[0]
    start_s, end_s = moment.start_s, moment.end_s
    if plan.grounding.relation == "whole":
        start_s, end_s = plan.grounding.within or (0, recording.video.duration_s)
    later = [cue for cue in recording.cues("speech") if cue.end_s > start_s]
    # A cue may be half a sentence, so a short moment takes those that follow.
    reach_s = (
        max(end_s, later[0].start_s + _SHORTEST_QUOTE_S) if later and later[0].start_s < end_s else start_s
    )
    cues = [cue for cue in later if cue.start_s < reach_s]
    if not cues:
        raise Declined("Nothing is said then.")
    words = " ".join(cue.text for cue in cues).split()
    said = " ".join(words[:_MOST_QUOTED_WORDS]) + " ..." * (len(words) > _MOST_QUOTED_WORDS)
    return Claim(f'At {clock(cues[0].start_s)}: "{said}"', found)


def _led_by(stretches: Sequence[Stretch], found: SearchResult, recording: Recording) -> SearchResult:
    """Let the stretches take the place of the moments that lie in them."""
    first = found.moments[0]
    clock_time = recording.clock

    def as_moment(stretch: Stretch) -> Moment:
        inside = (each for each in found.moments if each.video == first.video and each.holds(stretch.peak_s))
        known = next(inside, Moment(first.video, 0, 0, None, ("picture",)))
        recorded_at = clock_time.at(stretch.start_s) if clock_time else None
        return Moment(first.video, *stretch.span, stretch.score, known.found_by, known.text, recorded_at)

    def is_elsewhere(video: str, start_s: float, end_s: float) -> bool:
        return video != first.video or all(
            end_s <= each.start_s or start_s >= each.end_s for each in stretches
        )

    frames = [Keyframe(first.video, each.peak_s, each.score) for each in stretches]
    moments = [*map(as_moment, stretches)]
    others = [each for each in found.moments if is_elsewhere(each.video, each.start_s, each.end_s)]
    kept = [frame for frame in found.frames if any(frame in moment.frames for moment in others)]
    return replace(found, frames=(*frames, *kept), moments=(*moments, *others))
