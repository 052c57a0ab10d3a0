"""Stretches of clock time: from `--since` and `--until`, and from words such as "yesterday afternoon"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from vidloci.core import Period, VidlociError

_SECOND = timedelta(seconds=1)
_DAY = timedelta(days=1)
_MOST_YEARS_BACK = 60
_MONTHS = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBERS = "zero one two three four five six seven eight nine ten".split()
_HOURS = {"morning": (5, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (18, 30)}

_MONTH = "|".join([*_MONTHS, "sept", *(name[:3] for name in _MONTHS)])
_COUNT = "|".join([r"\d{1,4}", *_NUMBERS])
_PART = "|".join(_HOURS)
# A date or a weekday needs a word such as "on" before it, and only whole names of weekdays count.
_PHRASE = re.compile(
    rf"""\b(?P<lead>(?:on|in|from|during|since|until|before|after)\s+)?
    (?:the\s+(?P<part_of>{_PART})\s+of\s+)?
    (?:(?P<near>(?:the\s+)?day\s+before\s+yesterday|yesterday|today|tonight)
      |(?P<ago>{_COUNT})\s+days?\s+ago
      |(?:the\s+)?(?:last|past)\s+(?P<latest>{_COUNT})\s+days
      |(?<!the\s)(?P<which>this|last)\s+(?P<unit>week|month|year|{_PART}|{"|".join(_WEEKDAYS)})(?!\s+of\b)
      |(?(lead)(?:
         (?P<weekday>{"|".join(_WEEKDAYS)})
        |(?P<iso>\d{{4}}-\d\d-\d\d)
        |(?:(?:the\s+)?(?P<day>\d\d?)(?:st|nd|rd|th)?\s+(?:of\s+)?)?(?P<month>{_MONTH})
         (?:\s+(?P<day_after>\d\d?)(?:st|nd|rd|th)?)?(?:,?\s+(?P<year>(?:19|20)\d\d))?
      )|(?!))
    )\b(?:['\u2019]s\b)?
    (?:\s+(?:in\s+the\s+|at\s+)?(?P<part>{_PART})\b)?""",
    re.I | re.X,
)
_QUOTED = re.compile(r'"[^"]*"|\u201c[^\u201d]*\u201d')


def period_between(since: str | date | None, until: str | date | None) -> Period | None:
    """Both ends count, so a date alone stands for the whole of its day."""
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


def periods_in(question: str, today: date) -> tuple[str, list[Period]]:
    """The question without its words of clock time, and what they may mean, the latest first.

    There are several only for a date without a year. Words in quotation marks are left alone.
    """
    found = _PHRASE.search(_QUOTED.sub(lambda quoted: "_" * len(quoted[0]), question))
    if not found:
        return question, []
    said = {name: " ".join(words.lower().split()) for name, words in found.groupdict().items() if words}
    periods = [_period(said, *days) for days in _days(said, today)]
    rest = " ".join((question[: found.start()] + question[found.end() :]).split())
    return (re.sub(r"^, | (?=[?,.]$)", "", rest), periods) if periods else (question, [])


def _days(said: dict[str, str], today: date) -> Iterator[tuple[date, date]]:
    """The first day, and the day after the last."""
    unit = said.get("unit", said.get("weekday"))
    back = int(said.get("which") == "last")
    if "month" in said:
        yield from _dates(said, today)
    elif "iso" in said:
        with suppress(ValueError, OverflowError):
            yield date.fromisoformat(said["iso"]), date.fromisoformat(said["iso"]) + _DAY
    elif "latest" in said:
        yield today - _number(said["latest"]) * _DAY, today + _DAY
    elif unit == "week":
        monday = today - (today.weekday() + 7 * back) * _DAY
        yield monday, monday + 7 * _DAY
    elif unit == "month":
        yield _month(today.year, today.month - back), _month(today.year, today.month - back + 1)
    elif unit == "year":
        yield date(today.year - back, 1, 1), date(today.year - back + 1, 1, 1)
    else:
        if unit in _WEEKDAYS:
            back += (today.weekday() - back - _WEEKDAYS.index(unit)) % 7
        near = said.get("near", "")
        back += _number(said.get("ago", "0")) + ("yesterday" in near) + ("before" in near)
        yield today - back * _DAY, today - (back - 1) * _DAY


def _dates(said: dict[str, str], today: date) -> Iterator[tuple[date, date]]:
    month = [name[:3] for name in _MONTHS].index(said["month"][:3]) + 1
    day = said.get("day", said.get("day_after"))
    if not day and (said["month"] not in _MONTHS or said["lead"] == "on"):  # "on mar", "on march"
        return
    years = [int(said["year"])] if "year" in said else range(today.year, today.year - _MOST_YEARS_BACK, -1)
    for year in years:
        with suppress(ValueError):  # the month may have no such day in that year
            first = date(year, month, int(day or 1))
            if "year" in said or first <= today:
                yield first, first + _DAY if day else _month(year, month + 1)


def _period(said: dict[str, str], first: date, after: date) -> Period:
    start = datetime.combine(first, time.min)
    end = datetime.combine(after, time.min)
    parts = [said.get(name) for name in ("part", "part_of", "unit")]
    part = (
        "night" if said.get("near") == "tonight" else next((each for each in parts if each in _HOURS), None)
    )
    if part and after - first == _DAY:
        start, end = (start + timedelta(hours=hours) for hours in _HOURS[part])
    open_ended = {
        "since": Period(start, None),
        "after": Period(end, None),
        "until": Period(None, end - _SECOND),
        "before": Period(None, start - _SECOND),
    }
    return open_ended.get(said.get("lead", ""), Period(start, end - _SECOND))


def _month(year: int, month: int) -> date:
    """Its first day. The number may run into the year before or after."""
    return date(year + (month - 1) // 12, (month - 1) % 12 + 1, 1)


def _number(word: str) -> int:
    return int(word) if word.isdigit() else _NUMBERS.index(word)
