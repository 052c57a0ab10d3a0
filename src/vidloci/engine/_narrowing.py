"""Narrow a request to a stretch of clock time, and say what was understood."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from vidloci.core import Period, Request, Span, content_words
from vidloci.library import Clock
from vidloci.planning import read_time
from vidloci.qa import Answer
from vidloci.search import SearchResult

_HOW_TO_ASK = "write a day as in 'on 4 March 2024', or a range as in 'from 1 to 5 March'"
_ONLY_A_YEAR = re.compile(r"\w+ \d{4}")
Clocks = Mapping[Path, tuple[Clock | None, float]]
"""Each video's clock and duration."""


@dataclass(frozen=True)
class Narrowed:
    request: Request
    """With its period, and without the words that named it."""
    spans: dict[Path, Span] = field(default_factory=dict)
    """The part of each video that lies in the period."""
    notes: tuple[str, ...] = ()

    def stated(self, found: SearchResult) -> SearchResult:
        period = self.request.period or Period(None, None)
        since, until = (each.isoformat() if each else None for each in (period.since, period.until))
        return replace(found, since=since, until=until, notes=(*self.notes, *found.notes))


def narrow(request: Request, read_clocks: Callable[[], Clocks]) -> Narrowed:
    """A period that was given wins over one in words. A video whose time is unknown lies in none."""
    said = read_time(request.question, date.today())
    question, periods = (
        (request.question, (request.period,)) if request.period else (said.question, said.periods)
    )
    if not periods:
        note = (
            f"'{said.unread}' was not understood as one stretch of time, so all was searched; {_HOW_TO_ASK}"
        )
        return Narrowed(request, notes=(note,) if said.unread else ())
    clocks = read_clocks()
    known = {video: (clock, duration_s) for video, (clock, duration_s) in clocks.items() if clock}

    def spans_in(period: Period) -> dict[Path, Span]:
        spans = {video: clock.span_of(period, duration_s) for video, (clock, duration_s) in known.items()}
        return {video: span for video, span in spans.items() if span}

    period = next(filter(spans_in, periods), periods[0])
    spans = spans_in(period)
    # "In 2008", or "yesterday" in one lecture, is likelier something that was said.
    may_be_said = _ONLY_A_YEAR.fullmatch(said.understood) or not request.video.is_dir()
    if not (request.period or spans) and (may_be_said or not known):
        return Narrowed(request, notes=(f"nothing is known to be recorded {period}, so all was searched",))
    notes = [f"searched what was recorded {period}" if spans else f"nothing was recorded {period}"]
    if request.period and (words := said.understood or said.unread):
        notes.append(f"the dates that were given count, and '{words}' does not")
    if not (spans or request.period):
        notes.append("to search for words of time themselves, put them in quotation marks")
    if unknown := len(clocks) - len(known):
        notes.append(f"left out {unknown} video(s) whose clock time is unknown")
    if not content_words(question) and not request.photo:
        notes.append("the question names only a time, so the frames are not chosen for what they show")
    narrowed = replace(request, question=question or request.question, period=period)
    return Narrowed(narrowed, spans, tuple(notes))


def nothing_recorded(found: SearchResult) -> Answer:
    words = "Nothing is known to have been recorded then."
    return Answer(words, None, "unknown", (), found, words, None, None)
