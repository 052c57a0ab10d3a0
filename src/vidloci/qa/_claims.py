"""Answers that code works out from a search: times, lengths, counts, orders and quotations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from vidloci.core import Keyframe, Moment, clock
from vidloci.planning import AnswerType, Plan
from vidloci.qa._chances import Features, log_odds
from vidloci.qa._sentences import from_to, how_long, how_often, in_order
from vidloci.qa._stretches import Stretch, lead, occurrences, rise, stretches_of
from vidloci.recording import Recording
from vidloci.search import SearchResult

_MOST_QUOTED_WORDS = 60
_SHORTEST_QUOTE_S = 6.0
_UNCOUNTED = "The times are hard to tell apart."


class Declined(Exception):
    """No claim can be made. Its message is the reason."""


@dataclass(frozen=True)
class Claim:
    text: str
    found: SearchResult
    """With the evidence for it first."""
    kind: str | None
    """Which of the calibration's models weighs the signs. None for words that are only copied out."""
    signs: Features
    doubt: str = "Several moments match about equally well."
    """The reason to give in its place, if the signs are too weak."""


def at_a_time(plan: Plan, found: SearchResult, recording: Recording) -> Claim:
    """Answer when, whether or in which video, from the first moment."""
    moment = found.moments[0]
    at = clock(found.frames[0].time_s)
    recorded = f", recorded {moment.recorded_at.replace('T', ' ')}" if moment.recorded_at else ""
    texts = {
        AnswerType.TIME: f"At {at}, in the moment {from_to((moment.start_s, moment.end_s))}{recorded}.",
        AnswerType.PRESENCE: f"Yes, at {at}{recorded}.",
        AnswerType.VIDEO: f"In {Path(moment.video).name}, at {at}{recorded}.",
    }
    text = texts.get(plan.answer_type, texts[AnswerType.TIME])
    return Claim(
        text, found, "time", _clarity(found, recording), f"The best match, at {at}, is not a clear one."
    )


def over_time(plan: Plan, found: SearchResult, recording: Recording) -> Claim:
    """Answer how long, how often or until when, from whole stretches."""
    stretches = stretches_of(found, recording.video.duration_s)
    signs = _clarity(found, recording)
    if plan.answer_type is AnswerType.TIMES:
        each_time = occurrences(stretches)
        text = how_often([each.span for each in each_time])
        return Claim(text, _led_by(each_time, found, recording), "count", signs, _UNCOUNTED)
    largest = stretches[0]
    text = (
        f"At about {clock(largest.end_s)}."
        if plan.answer_type is AnswerType.END
        else how_long([largest.span])
    )
    doubt = f"The stretch that matches best runs {from_to(largest.span)}, but its ends are unclear."
    return Claim(text, _led_by([largest], found, recording), "length", signs, doubt)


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
    ordered = sorted(largest, key=lambda each: each.peak_s)
    are_apart = all(one.end_s <= other.start_s for one, other in pairwise(ordered))
    is_simple = len(searches) == 2 and plan.answer_type is not AnswerType.GAP
    each_ones = [_clarity(each, recording) for each in searches]
    signs = {name: min(each[name] for each in each_ones) for name in each_ones[0]}
    signs["apart"] = float(are_apart)
    return Claim(
        in_order(plan, times_s, list(map(clock, times_s))), found, "order" if is_simple else "length", signs
    )


def quoted(plan: Plan, found: SearchResult, recording: Recording) -> Claim | None:
    """Return the words of the first moment, as they were heard. None if nothing is said then."""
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
        return None
    words = " ".join(cue.text for cue in cues).split()
    said = " ".join(words[:_MOST_QUOTED_WORDS]) + " ..." * (len(words) > _MOST_QUOTED_WORDS)
    text = f'At {clock(cues[0].start_s)}: "{said}"'
    return (
        Claim(text, found, "quote", _clarity(found, recording))
        if found.belief
        else Claim(text, found, None, {})
    )


def weighed_against(claim: Claim, unnarrowed: SearchResult, recording: Recording) -> Claim:
    """ "First" or "after lunch" rules out most of a video, and what is left stands out however weak it is."""
    at_the_same_time = replace(unnarrowed, frames=claim.found.frames)
    return replace(claim, signs=_clarity(at_the_same_time, recording))


def _clarity(found: SearchResult, recording: Recording) -> Features:
    """Return how sure the search is, and how plainly its belief singles out the best frame and stretch."""
    stretches = stretches_of(found, recording.video.duration_s)
    best_s = found.frames[0].time_s
    around = sum(each.area for each in stretches if each.start_s <= best_s <= each.end_s)
    return {
        "search": log_odds(found.confidence or 0),
        "clarity": around / sum(each.area for each in stretches),
        "lead": lead(found, best_s),
        "rise": rise(found),
    }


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
