"""Stretches of clock time: from `--since` and `--until`, and from words such as "yesterday afternoon"."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import groupby

from vidloci.core import Period, VidlociError
from vidloci.planning._date_phrases import (
    MONTH,
    MONTHS,
    NUMBERS,
    ORDINALS,
    PART,
    WEEKDAY,
    WEEKDAYS,
    YEAR,
    pattern,
    phrases_of_time,
)

_Span = tuple[datetime, datetime]
_SECOND = timedelta(seconds=1)
_AROUND = timedelta(hours=1)  # on each side of "at 3 pm"
_FIRST_DAY = date(1970, 1, 1)
_MONTHS = [name[:3] for name in MONTHS]
_WEEKDAYS = [name[:3] for name in WEEKDAYS]
_NUMBERS = {word: number for words in (NUMBERS, ["a", *ORDINALS]) for number, word in enumerate(words)} | {
    "a": 1
}
_HOURS = {"morning": (5, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (18, 30)}
_DAYS_BACK = {"day before yesterday": 2, "yesterday": 1, "today": 0, "tonight": 0}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30.44, "year": 365.25}
_UNIT_NUMBERS: dict[str, Callable[[date], int]] = {
    "day": date.toordinal,
    "week": lambda day: (day.toordinal() - 1) // 7,  # the calendar's first day is a Monday
    "month": lambda day: 12 * day.year + day.month,
    "year": lambda day: day.year,
}

_COUNT = "|".join([r"\d{1,4}", "a", *NUMBERS])
_UNIT = "|".join(_UNIT_DAYS)
_CLOCK = r"(?:1[0-2]|0?[1-9])(?:[:.]\d\d){0,2} ?[ap]m|\d\d(?::\d\d){1,2}|noon|midday"
_TO = r" (?:to|through|thru|until|till) | ?- ?"
# A term names days or hours. The small words on its last two lines add nothing.
_TERM = pattern(
    rf"""(?:(?P<days_back>(?:the )?day before yesterday|yesterday|today|tonight)
      |(?P<ago>{_COUNT}) (?P<ago_unit>{_UNIT})s? ago
      |(?:the (?:last|past)|past|last(?= (?:{_COUNT}) )) (?:(?P<latest>{_COUNT}) )?
         (?P<latest_unit>{_UNIT})s?
      |(?P<which_unit>this|last) (?P<unit>week|month|year)
      |(?:(?P<which>this|last) )?(?:(?P<name>{WEEKDAY}|{MONTH}|weekend(?! of))|(?P<part>{PART}))
      |(?:between (?=.* and )|(?P<side>after|before) )?(?P<clock>{_CLOCK})
         (?:(?:{_TO}| and )(?P<second_clock>{_CLOCK}))?
      |(?P<figures>{YEAR}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./]{YEAR}|{YEAR}\d{{4}})(?:t(?=\d))?
      |(?P<year>{YEAR})
      |(?P<ordinal>\d\d?(?:st|nd|rd|th)|{"|".join(ORDINALS)})(?! (?:{WEEKDAY}|weekend|{PART}))
      |(?P<number>\d\d?)
      |on(?!$)|in|at|of|from|during|throughout|all(?: day)?|earlier|the(?! (?:{WEEKDAY}|last))
      |(?:over|within)(?= the| last| this)|(?:about|around)(?= (?:{_CLOCK}|\w+ (?:week|month|year)s? ago))
    )(?: |$|(?<=\dt))"""
)
_OPEN_RANGE = pattern(
    r"""(?:(?P<since>(?:ever )?since)|(?P<after>after)|(?P<before>before|prior to)
        |(?:up )?(?:until|till)|up to) (?P<time>.+)
       |(?:from|since) (?P<onwards>.+) (?:onwards?|on|(?:to|until|till) now)"""
)


@dataclass(frozen=True)
class TimeInWords:
    """What a question says of clock time."""

    periods: tuple[Period, ...]
    """What it may mean, the latest first. There are several only for a date without a year."""
    question: str
    """The question without the phrase that was understood."""
    understood: str = ""
    unread: str = ""
    """The words of time that were not understood. There is then no period."""


def period_between(since: str | date | None, until: str | date | None) -> Period | None:
    """Make a period in which both ends count, so a date alone stands for the whole of its day."""
    if since is None and until is None:
        return None
    first = None if since is None else _bound("--since", since, time.min)
    last = None if until is None else _bound("--until", until, time(23, 59, 59))
    if first and last and bool(first.tzinfo) == bool(last.tzinfo) and first > last:
        raise VidlociError(f"--since {since} is later than --until {until}")
    return Period(first, last)


def _bound(flag: str, given: str | date, time_of_day: time) -> datetime:
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(str(given)), time_of_day)
    try:
        return datetime.fromisoformat(str(given))
    except ValueError as error:
        raise VidlociError(f"{flag} {given}: give a date such as 2024-03-03, or 2024-03-03T14:30") from error


def read_time(question: str, today: date) -> TimeInWords:
    """Reads the question's one phrase of time whole, or else gives back the words that it could not read."""
    text = " ".join(question.split())
    phrases = list(phrases_of_time(text))
    said = [text[phrase.start : phrase.end] for phrase in phrases]
    if len(phrases) == 1 and not phrases[0].is_doubtful:
        with suppress(ValueError, OverflowError):
            periods = _periods(_plain(said[0]), today)
            rest = f"{text[: phrases[0].start].rstrip(' ,')} {text[phrases[0].end :]}"
            rest = re.sub(r"^[ ,:]+| +(?=[ ?,.!]|$)", "", rest)
            return TimeInWords(periods, rest, said[0])
    return TimeInWords((), question, unread=" ... ".join(said))


def _plain(words: str) -> str:
    words = re.sub(r"['\u2019]s\b|[()]|(?<=[a-z])\.", "", words.lower().replace(",", " "))
    words = words.replace("this past ", "last ")
    return " ".join(re.sub("[\u2013\u2014]", "-", words).split())


def _periods(words: str, today: date) -> tuple[Period, ...]:
    """Read a phrase as one time, an open range, or two times. Any other raises a `ValueError`."""
    with suppress(ValueError):
        spans = _spans(words, today)
        margin = _AROUND if spans[0][0] == spans[0][1] else timedelta()
        if margin and re.match(rf"from (?:{_CLOCK})", words):  # It may mean from then on.
            raise ValueError(words)
        return tuple(Period(start - margin, end + margin - _SECOND) for start, end in spans)
    if found := _OPEN_RANGE.fullmatch(words):
        start, end = _spans(found["time"] or found["onwards"], today)[0]
        if found["onwards"] or found["since"]:
            return (Period(start, None),)
        if found["after"]:
            return (Period(end, None),)
        return (Period(None, (start if found["before"] else end) - _SECOND),)
    for link in re.finditer(" and " if words.startswith("between") else _TO, words):
        with suppress(ValueError):
            first, last = words[: link.start()].removeprefix("between "), words[link.end() :]
            spans = _between(_When(first, today), _When(last, today))
            return tuple(Period(start, end - _SECOND) for start, end in spans)
    raise ValueError(words)


def _spans(words: str, today: date) -> list[_Span]:
    when = _When(words, today)
    spans = when.spans()
    names_many = len(spans) > 1 if "fixed" in when.kinds else when.kinds == {"month", "weekday"}
    if names_many or ("number" in when.kinds and "month" not in when.kinds):  # "Monday in March", "Monday 2"
        raise ValueError(words)
    return _latest(spans, when.kinds, today)


def _between(first: "_When", last: "_When") -> list[_Span]:
    """Pairs each start with the nearest end after it, so either may leave out its month or year."""
    kinds = first.kinds | last.kinds
    starts = [start for start, _ in first.spans()]
    ends = {}
    for last_start, end in reversed(last.spans()):
        if earlier := bisect_right(starts, last_start):
            ends[starts[earlier - 1]] = end
    if not ends or ("number" in kinds and "month" not in kinds):
        raise ValueError
    spans = _latest(sorted(ends.items()), kinds, first.today)
    start, end = spans[0][0], spans[0][1] - _SECOND
    if start.month == end.month and start.year != end.year and "fixed" not in first.kinds & last.kinds:
        raise ValueError  # "from 5 March to 1 March" is likelier a slip than a year
    return spans


def _latest(spans: list[_Span], kinds: set[str], today: date) -> list[_Span]:
    """List a period's readings.

    A month may be that of any year, the latest first. A weekday is only ever the latest.
    """
    begun = [span for span in reversed(spans) if "fixed" in kinds or span[0].date() <= today]
    return begun if "month" in kinds and "fixed" not in kinds else begun[:1]


class _When:
    """A time, as terms in any order. Each term keeps only the days or the hours that agree with it."""

    def __init__(self, words: str, today: date) -> None:
        self.today = today
        self.kinds: set[str] = set()
        """What its terms name. It is `fixed` once they name a year, or count from today."""
        self._days = list(map(date.fromordinal, range(_FIRST_DAY.toordinal(), today.toordinal() + 367)))
        self._hours: tuple[float, float] | None = None
        place = 0
        while place < len(words):
            if not (term := _TERM.match(words, place)):
                raise ValueError(words[place:])
            self._read(term)
            place = term.end()

    def spans(self) -> list[_Span]:
        """Lists each run of its days in order, or each day's hours."""
        runs = _runs(self._days)
        if not runs or not self.kinds or (self._hours and len(runs[0]) > 1):
            raise ValueError
        start_h, end_h = self._hours or (0, 24)
        end_h = 24 if end_h == math.inf else end_h
        return [(_at(run[0], start_h), _at(run[-1], end_h)) for run in runs]

    def _read(self, term: re.Match[str]) -> None:
        today = self.today
        if term["days_back"]:
            if "month" in self.kinds:  # in "I met June yesterday", it is a name
                raise ValueError(term[0])
            self._keep_back(_DAYS_BACK[term["days_back"].removeprefix("the ")], "day")
        elif term["ago"]:
            self._keep_back(_number(term["ago"]), term["ago_unit"])
        elif term["latest_unit"]:
            days = math.ceil(_number(term["latest"] or "1") * _UNIT_DAYS[term["latest_unit"]])
            self._keep("fixed", lambda day: 0 <= (today - day).days <= days)
        elif term["unit"] or (term["which"] and term["part"]):
            self._keep_back(int("last" in (term["which"], term["which_unit"])), term["unit"] or "day")
        elif term["name"]:
            self._read_name(term["name"], term["which"])
        elif term["figures"]:
            named = _date_in_figures(term["figures"])
            self._keep("fixed", lambda day: day == named)
        elif term["year"]:
            self._keep("fixed", lambda day: day.year == int(term["year"]))
        elif term["number"] or term["ordinal"]:
            number = _number(term["number"] or term["ordinal"])
            self._keep("number" if term["number"] else "ordinal", lambda day: day.day == number)
        if hours := _hours(term):
            start_h, end_h = self._hours or hours
            self._hours = max(start_h, hours[0]), min(end_h, hours[1])
            if self._hours[0] > self._hours[1]:
                raise ValueError(term[0])

    def _read_name(self, name: str, which: str | None) -> None:
        """Read a named time.

        The last March is the latest that has ended, and this March is the latest that has begun.
        """
        if name == "weekend":
            self._keep("weekday", lambda day: day.weekday() >= _WEEKDAYS.index("sat"))
        elif name[:3] in _WEEKDAYS:
            self._keep("weekday", lambda day: day.weekday() == _WEEKDAYS.index(name[:3]))
        else:
            self._keep("month", lambda day: day.month == _MONTHS.index(name[:3]) + 1)
        if which:
            past = [
                run
                for run in _runs(self._days)
                if (run[-1] < self.today if which == "last" else run[0] <= self.today)
            ]
            self._days = past[-1] if past else []
            self.kinds.add("fixed")

    def _keep_back(self, count: int, unit: str) -> None:
        number_of = _UNIT_NUMBERS[unit]
        self._keep("fixed", lambda day: number_of(self.today) - number_of(day) == count)

    def _keep(self, kind: str, agrees: Callable[[date], bool]) -> None:
        self.kinds.add(kind)
        self._days = list(filter(agrees, self._days))


def _hours(term: re.Match[str]) -> tuple[float, float] | None:
    if term["part"] or term["days_back"] == "tonight":
        return _HOURS[term["part"] or "night"]
    if not term["clock"]:
        return None
    hour = _hour(term["clock"])
    if term["second_clock"]:
        return hour, _hour(term["second_clock"])
    return {"after": (hour, math.inf), "before": (0, hour)}.get(term["side"], (hour, hour))


def _hour(clock: str) -> float:
    if clock in ("noon", "midday"):
        return 12
    hour, minute, second = [*map(int, re.findall(r"\d+", clock)), 0, 0][:3]
    if clock.endswith("m"):
        hour = hour % 12 + (12 if clock.endswith("pm") else 0)
    time(hour, minute, second)  # it refuses 25:70
    return hour + minute / 60 + second / 3600


def _date_in_figures(figures: str) -> date:
    """4.3.2024 is March in some countries and April in others, so it is refused."""
    if figures.isdigit():
        return date.fromisoformat(figures)
    first, second, third = map(int, re.findall(r"\d+", figures))
    if first > 31:
        return date(first, second, third)
    month, day = sorted([first, second])
    if month != day <= 12:
        raise ValueError(figures)
    return date(third, month, day)


def _runs(days: list[date]) -> list[list[date]]:
    runs = groupby(enumerate(days), lambda pair: pair[1].toordinal() - pair[0])
    return [[day for _, day in run] for _, run in runs]


def _at(day: date, hour: float) -> datetime:
    return datetime.combine(day, time.min) + timedelta(seconds=round(hour * 3600))


def _number(word: str) -> int:
    return _NUMBERS[word] if word in _NUMBERS else int(word.rstrip("stndrh"))
