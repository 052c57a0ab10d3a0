"""Computed answers in words. Each gives its time, length or count before any other number."""

import math
from collections.abc import Sequence

from vidloci.core import Span, clock
from vidloci.planning import AnswerType, Plan

_MOST_LISTED = 6
_TIMES = {1: "Once", 2: "Twice"}


def length(seconds: float) -> str:
    """Format a length, such as "40 s" or "2 min 5 s"."""
    minutes, rest = divmod(max(1, round(seconds)), 60)
    parts = {"h": minutes // 60, "min": minutes % 60, "s": rest if minutes < 60 else 0}
    return " ".join(f"{count} {unit}" for unit, count in parts.items() if count)


def from_to(span: Span) -> str:
    return f"from {clock(span[0])} to {clock(math.ceil(span[1]))}"


def when(spans: Sequence[Span]) -> str:
    return f"{_at(spans).capitalize()}."


def how_long(spans: Sequence[Span]) -> str:
    total = length(sum(end_s - start_s for start_s, end_s in spans))
    return (
        f"About {total}, {from_to(spans[0])}." if len(spans) == 1 else f"About {total} in all, {_at(spans)}."
    )


def how_often(spans: Sequence[Span]) -> str:
    return f"{_TIMES.get(len(spans), f'{len(spans)} times')}, {_at(spans)}."


def in_order(plan: Plan, times_s: Sequence[float], places: Sequence[str]) -> str:
    """Answer about `plan.events`, given the time of each, and that time in words."""
    ordered = sorted(zip(times_s, places, (event.name for event in plan.events), strict=True))
    if plan.answer_type is AnswerType.ORDER:
        return f"First {', then '.join(f'{name} ({place})' for _, place, name in ordered)}."
    if plan.answer_type is AnswerType.GAP:
        (start_s, start, _), *_, (end_s, end, _) = ordered
        return f"About {length(end_s - start_s)}, from {start} to {end}."
    if plan.answer_type is AnswerType.IS_BEFORE:
        side = "before" if times_s[0] < times_s[1] else "after"
        verdict = {None: side.capitalize(), side: f"Yes, {side}"}.get(plan.expects, f"No, {side}")
        return f"{verdict}: at {places[0]}, and the other at {places[1]}."
    if plan.answer_type is not AnswerType.FIRST:
        ordered.reverse()
    (_, place, name), (_, next_place, _), *_ = ordered
    other = "the other" if len(ordered) == 2 else "the nearest other"
    return f"{name[0].upper()}{name[1:]}, at {place}; {other} is at {next_place}."


def best_matches(plan: Plan, places: Sequence[str]) -> str:
    """Say where each of `plan.events` matches best, and draw no conclusion."""
    each = (f"for {event.name} at {place}" for event, place in zip(plan.events, places, strict=True))
    return f"The best match is {', and '.join(each)}."


def _at(spans: Sequence[Span]) -> str:
    *others, last = (clock(start_s) for start_s, _ in spans[:_MOST_LISTED])
    listed = f"{', '.join(others)} and {last}" if others else last
    return f"at {listed}" if len(spans) <= _MOST_LISTED else f"first at {listed}"
