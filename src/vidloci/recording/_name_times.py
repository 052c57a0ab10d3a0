"""Read the time in a video's name, or in the names of its folders."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from pathlib import Path

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_YEAR = r"(?:19|20)\d\d"
_DATE = re.compile(
    rf"""(?<![a-z\d])(?P<prefix>[a-z]{{2,5}}?)??(?:
        (?P<year>{_YEAR})(?:(?P<month>\d\d)|[-_./ y年년]+(?P<parted_month>\d\d|(?<![_. ])\d))
            [-_./ m月월]*(?P<day>\d\d|(?<![\d_. ])\d(?!\d))[d日일]?
       |(?P<year_last>(?:\d\d?[-_.]\d\d?[-_.]|\d\d?(?:st|nd|rd|th)?[-_. ]?{_MONTH}[-_., ]*
            |{_MONTH}[-_. ]?\d\d?(?:st|nd|rd|th)?[-_., ]+){_YEAR})(?!\d)
    )""",
    re.I | re.X,
)
_BEFORE_NOON = "上午|午前|오전|vorm"
_AFTER_NOON = "下午|午後|오후|nachm"
_HALF_OF_DAY = rf"[ap]\.?\s?m(?![a-z])|{_BEFORE_NOON}|{_AFTER_NOON}"
# A short word may stand between the date and the time: "at", "um", "à", "a las".
_TIME = re.compile(
    rf"""(?:[-_.,\s(]*|t|[\s_](?:[^\W\d_]{{1,4}}[.\s_()s]{{1,4}}){{1,2}}?)
    (?:(?P<half_first>{_BEFORE_NOON}|{_AFTER_NOON})\s?)?
    (?:(?P<packed>\d{{6}}|(?<=t)\d{{4}})(?:\d{{3}})?
      |(?P<parted>\d\d?[-_.:h時时]\d\d(?:[-_.:m分]\d\d)?)(?:[sm秒分](?![a-z]))?
    )(?:\.\d{{1,6}})?(?!\d)
    (?:[-_\s]?(?P<half>{_HALF_OF_DAY})\.?)?
    (?:[-_.\s]?(?P<utc>utc|gmt|z)(?![a-z]))?
    (?P<offset>(?(utc)[-+]\d\d?(?:[:_]?[034][05])?
      |(?:\s?\+|(?<=t\d{{6}})-|(?<=[:.]\d\d)-)[01]\d[:_]?[034][05])(?![:.]?\d))?""",
    re.I | re.X,
)
# A recorder has a folder for each hour, and perhaps one inside it for each camera.
_HOUR_FOLDER = re.compile(
    r"[-_/]?(\d\d)h?/(?:(\d\d)(?:[-_.m]?(\d\d)(?!\d).*)?|[^/]+/(\d\d)[-_.](\d\d))", re.I
)
_FRIGATE = re.compile(r"/\d\d/[^/]+/\d\d\.\d\d")  # it names its folders in UTC
_UTC_PREFIX = re.compile(r"(?<![a-z])(?:pxl_|gmt|utc[-_ ]?)\d", re.I)  # Pixel phones, and Zoom
_LIKE_A_DATE = re.compile(
    rf"""(?<![a-z\d])(?:[a-z]{{2,5}})?(?:\d\d?([-_.])\d\d?\1\d\d|\d{{6}}[-_]\d{{6}}|\d{{8}}[-_]\d{{6}}
        |{_YEAR}[-_.]\d\d?(?:[-_.]\d\d?)?|1[4-9]\d{{8}}(?:\d{{3}})?
        |{_MONTH}[-_. ]{_YEAR}|{_YEAR}[01]\d[0-3]\d{{5}})(?!\d)""",
    re.I | re.X,
)
_LIKE_A_TIME = re.compile(
    rf"""(?<![\da-z])(?:\d{{4,6}}(?![-\da-z])|\d\d?(?:[-_.:]|\s?h\s?)\d\d(?:[-_.:m]\d\d)?
        |\d\d?\s?(?:{_HALF_OF_DAY}))""",
    re.I | re.X,
)
_HALF_LEFT_OVER = re.compile(rf"(?<![a-z])(?:{_HALF_OF_DAY})", re.I)
_ZONE_LEFT_OVER = re.compile(r"[-_\s(]*?([A-Z]{1,2}[SD]T|[CEW]ET|UTC|\+[01]\d|-[01]\d:?[03]0)(?![A-Za-z\d])")
_WORD = re.compile(r"[^\W\d_]{2}")
_MOST_FOLDERS = 5  # year, month, day, hour and camera


@dataclass(frozen=True)
class NamedTime:
    start: datetime | None = None
    has_time: bool = False
    is_utc: bool = False
    """Whether it is in UTC wherever the camera was."""
    unread: str = ""
    """The part that looks like a date or a time, and was not understood."""


def time_in_name(name: str) -> NamedTime:
    """Reads the first date, and the time of day that follows it."""
    unread = ""
    for found in _DATE.finditer(name):
        rest = name[found.end() :]
        if rest[:1].isdigit() and not _TIME.match(rest):  # the digits are a serial number
            continue
        try:
            return _with_time(_day(found), rest, is_utc=bool(_UTC_PREFIX.search(name)))
        except ValueError:
            unread = unread or found["year_last"]
    like_a_date = _LIKE_A_DATE.search(name)
    return NamedTime(unread=unread or (like_a_date[0] if like_a_date else ""))


def time_in_folders(path: Path) -> NamedTime:
    """Reads the nearest folder whose name starts with a date. The names below it may give the time."""
    names = [*path.absolute().parent.parts[-_MOST_FOLDERS:], path.stem]
    for depth in range(2, len(names) + 1):
        below = "/".join(names[-depth:])
        found = _DATE.match(below)
        if not found or found["prefix"] or found.end() > below.rindex("/"):
            continue
        try:
            day = _day(found)
        except ValueError:
            return NamedTime(unread=found[0])
        rest = below[found.end() :]
        # A name such as 000123 is likelier a serial number than a time.
        if _TIME.match(path.stem) and re.match(r"(?!000)\d\d\D?\d\d\D?\d\d", path.stem):
            return _with_time(day, path.stem)
        if hour := _HOUR_FOLDER.fullmatch(rest):
            return _with_time(day, ":".join(filter(None, hour.groups())), bool(_FRIGATE.fullmatch(rest)))
        # A folder further up is likelier named for a backup than for what it holds.
        if rest.count("/") <= 2 and not rest[0].isdigit():
            return _with_time(day, rest.partition("/")[0])
    return NamedTime()


def _day(found: re.Match[str]) -> date:
    """Raises a `ValueError` for 04-03-2024, which is March in some countries and April in others."""
    if found["year"]:
        return date(int(found["year"]), int(found["month"] or found["parted_month"]), int(found["day"]))
    *numbers, year = map(int, re.findall(r"\d+", found["year_last"]))
    if name := re.search(_MONTH, found["year_last"].lower()):
        return date(year, _MONTHS.index(name[0][:3]) + 1, numbers[0])
    month, day = sorted(numbers)
    if month != day <= 12:
        raise ValueError(found[0])
    return date(year, month, day)


def _with_time(day: date, rest: str, is_utc: bool = False) -> NamedTime:
    """Gives only the day, unless the time of day is understood whole."""
    midnight = datetime.combine(day, time.min)
    found = _TIME.match(rest)
    if not found:
        like_a_time = _LIKE_A_TIME.search(rest)
        return NamedTime(midnight, unread=like_a_time[0].strip("-_ ") if like_a_time else "")
    after = rest[found.end() :]
    try:
        start = datetime.combine(day, _time_of_day(found, after))
        if found["offset"]:
            sign, hours, minutes = re.findall(r"([-+])(\d\d?)\D?(\d\d)?$", found["offset"])[0]
            offset = timedelta(hours=int(sign + hours), minutes=int(sign + (minutes or "0")))
            return NamedTime(start.replace(tzinfo=timezone(offset)), has_time=True)
    except ValueError:
        return NamedTime(midnight, unread=rest.strip("-_ "))
    if is_utc or found["utc"]:
        return NamedTime(start.replace(tzinfo=UTC), has_time=True, is_utc=True)
    zone = _ZONE_LEFT_OVER.match(after)
    return NamedTime(start, has_time=True, unread=zone[1] if zone else "")


def _has_word_before(found: re.Match[str]) -> bool:
    return bool(_WORD.search(found.string, 0, found.start("packed" if found["packed"] else "parted")))


def _may_name_half_of_day(found: re.Match[str], after: str) -> bool:
    """Tell whether a word beside the time may be another language's p.m."""
    has_words = [_has_word_before(found), bool(_WORD.match(after.lstrip()))]
    is_twelve_hour = re.match(r"\d\D", found["parted"] or "")
    return any(has_words) if is_twelve_hour else all(has_words)


def _may_be_numbers(found: re.Match[str]) -> bool:
    """Tell whether hours and minutes alone may as well be an episode, a score, a range or another date."""
    if re.search("[:h時时]", found["parted"]):
        return False
    if found["half"] or found["half_first"]:
        return "-" in found["parted"]
    rest = found.string[found.end("parted") :]
    is_named = _has_word_before(found) and " at " not in found[0]
    return is_named or bool(re.match(r"\d\D", found["parted"]) or re.match(rf"[-_.]{_YEAR}", rest))


def _time_of_day(found: re.Match[str], after: str) -> time:
    hour, *smaller = map(int, re.findall(r"\d\d?", found["packed"] or found["parted"]))
    if half := found["half"] or found["half_first"]:
        if hour <= 12:
            hour = hour % 12 + (12 if re.match(f"p|{_AFTER_NOON}", half, re.I) else 0)
    elif (hour <= 12 and _HALF_LEFT_OVER.search(found[0] + after)) or (
        hour <= 12 and _may_name_half_of_day(found, after)
    ):
        raise ValueError(after)
    if len(smaller) == 1 and found["parted"] and _may_be_numbers(found):
        raise ValueError(found[0])
    minute, second = [*smaller, 0][:2]
    return time(hour, minute, second)
