"""The planner: the one place where a question is read. Everything after it works from the `Plan`."""

import re
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from vidloci.core import Cost, Grounding, Note, Period, Query, Request, Span, content_words, counted
from vidloci.library import Collection
from vidloci.models import Models
from vidloci.planning._dates import TimeInWords, read_time
from vidloci.planning._model_plan import plan_by_model
from vidloci.planning._plan import AnswerType, Plan
from vidloci.planning._rules import plan_by_rules
from vidloci.planning._timing import Window
from vidloci.planning._wording import follow_up, is_about_another_thing

_HOW_TO_ASK = "write a day as in 'on 4 March 2024', or a range as in 'from 1 to 5 March'"
_ONLY_A_YEAR = re.compile(r"\w+ \d{4}")
_ABOUT_ALL_RECORDINGS = (AnswerType.TIMES, AnswerType.VIDEO, AnswerType.RECORDINGS)


@dataclass(frozen=True)
class Turn:
    """An earlier question or search, on which a follow-up may lean."""

    question: str
    answer: str | None
    """What it was answered, if it was."""
    recording: Path | None
    time_s: float | None
    """With `recording`, where its best frame lay."""


@dataclass(frozen=True)
class _Dates:
    """What was made of a request's clock time."""

    question: str
    """The question without the words that named the period."""
    period: Period | None = None
    spans: dict[Path, Span] | None = None
    notes: tuple[str, ...] = ()


class Planner:
    """Plans by rules. Given `models`, their language model then writes the plan of a question.

    A bare description is its own plan, so such a search needs no reader.
    """

    def __init__(self, models: Models | None = None) -> None:
        self._models = models

    def plan(self, request: Request, collection: Collection, cost: Cost, earlier: Turn | None = None) -> Plan:
        in_full = request.question
        if earlier:
            in_full = follow_up(request.question, earlier.question, earlier.answer, earlier.time_s)
        recording = request.recording if collection.is_folder else collection.root
        dates = _dates(in_full, request, collection, recording)
        plan = plan_by_rules(dates.question, request.options, has_poses=request.poses is not None)
        if self._models and plan.is_a_question and dates.spans != {}:
            plan = plan_by_model(plan, self._models.open(self._models.config.llm), cost)
        if earlier and not recording and in_full != request.question and _stays(plan, request.question):
            recording = earlier.recording
        if recording and dates.spans and recording not in dates.spans:
            recording = None
        grounding = plan.grounding if in_full or not request.photo else Grounding(Query("", ()))
        return replace(
            plan,
            in_full=in_full,
            grounding=replace(grounding, photo=request.photo),
            may_be_said=plan.may_be_said and not request.photo,
            pictures=request.pictures,
            given_objects=(request.targets, request.cues),
            forced_tracks=request.tracks,
            window=Window(*request.within, is_given=True) if request.within else plan.window,
            recording=recording,
            period=dates.period,
            spans=dates.spans,
            notes=tuple(Note(note, "period") for note in dates.notes),
        )


def _stays(plan: Plan, follow_up: str) -> bool:
    """Tell whether a follow-up is about the earlier turn's moment, and so belongs in its recording."""
    is_wider = plan.grounding.ordinal or plan.answer_type in _ABOUT_ALL_RECORDINGS
    return not (is_wider or is_about_another_thing(follow_up))


def _dates(question: str, request: Request, collection: Collection, recording: Path | None) -> _Dates:
    """Choose the period. One that was given wins over one in words."""
    said = read_time(question, date.today())
    if not (request.period or said.periods):
        note = (
            f"'{said.unread}' was not understood as one stretch of time, so all was searched; {_HOW_TO_ASK}"
        )
        return _Dates(question, notes=(note,) if said.unread else ())
    videos = [recording] if recording else collection.videos
    periods = (request.period,) if request.period else said.periods
    period = next((period for period in periods if collection.spans_in(period, videos)), periods[0])
    spans = collection.spans_in(period, videos)
    undated = list(collection.clocks(videos).values()).count(None)
    # "In 2008", or "yesterday" in one lecture, is likelier something that was said.
    may_be_said = recording or _ONLY_A_YEAR.fullmatch(said.understood) or undated == len(videos)
    if may_be_said and not (request.period or spans):
        return _Dates(question, notes=(f"nothing is known to be recorded {period}, so all was searched",))
    rest = question if request.period else said.question
    notes = [f"searched what was recorded {period}" if spans else f"nothing was recorded {period}"]
    notes += _advice(request, said, is_empty=not spans)
    if undated:
        notes.append(f"left out {counted(undated, 'video')} whose clock time is unknown")
    if not content_words(rest) and not request.photo:
        notes.append("the question names only a time, so the frames are not chosen for what they show")
    return _Dates(rest or question, period, spans, tuple(notes))


def _advice(request: Request, said: TimeInWords, is_empty: bool) -> list[str]:
    if request.period:
        words = said.understood or said.unread
        return [f"the dates that were given count, and '{words}' does not"] if words else []
    return ["to search for words of time themselves, put them in quotation marks"] if is_empty else []
