"""Counts and dates, as people write them."""

from datetime import date, datetime, time

_DAY_STARTS = time.min
_DAY_ENDS = time(23, 59, 59)


def counted(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def day_and_time(iso: str) -> str:
    """Write a recording's time to the minute, as the clock on its wall showed it. It may be a day alone."""
    when = datetime.fromisoformat(iso)
    return f"{_day(when)}, {when:%H:%M}" if "T" in iso else _day(when)


def period_in_words(since: datetime | None, until: datetime | None) -> str:
    """Write a stretch of clock time. A day that counts whole is given no hours."""
    if since and until and (since.date(), since.tzinfo) == (until.date(), until.tzinfo):
        hours = f", from {_hour(since)} to {_hour(until)}"
        is_whole = _is_edge(since, _DAY_STARTS) and _is_edge(until, _DAY_ENDS)
        return f"on {_day(since)}{'' if is_whole else hours}"
    start = f"from {_end(since, _DAY_STARTS)}" if since else ""
    end = f"{'to' if since else 'until'} {_end(until, _DAY_ENDS)}" if until else ""
    return f"{start} {end}".strip()


def _end(when: datetime, edge: time) -> str:
    return _day(when) if _is_edge(when, edge) else f"{_day(when)} at {_hour(when)}"


def _is_edge(when: datetime, edge: time) -> bool:
    return when.time() == edge and not when.tzinfo


def _day(day: date) -> str:
    return f"{day.day} {day:%B} {day.year}"


def _hour(when: datetime) -> str:
    """Leave out the seconds at either end of a minute."""
    seconds = "" if when.second in (0, 59) else f":{when.second:02}"
    return f"{when:%H:%M}{seconds} {when:%Z}".rstrip()
