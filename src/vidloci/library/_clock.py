"""When a recording was made, by its metadata or its name, and how that is known."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatch
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from vidloci.core import Period, Span, VidlociError

_APPLE = "com.apple.quicktime.creationdate"
_CAMERA_TAGS = ("com.apple.quicktime.model", "com.android.model", "model", "firmware")
_FIRST_YEAR = 1971  # a clock that was never set says 1904 or 1970
_IN_A_NAME = re.compile(
    r"(?<![a-z\d])(?:[a-z]{2,5})?((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
    r"(?:(?:[-_ t]| at )?(\d\d?(?=[-_.:h])|\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)"
    r"(?:\d{3})?(?:\s?([ap])m\b)?)?(?!\d)",
    re.I,
)
_SHIFT = re.compile(r"([+-])(?=\d)(?:(\d{1,5})d)?(?:(\d{1,6})h)?(?:(\d{1,6})m)?(?:(\d{1,9})s)?")


@dataclass(frozen=True)
class Clock:
    start: datetime
    """It has a time zone only if that is known."""
    source: str
    has_time: bool = True
    """False if only the day is known."""

    def at(self, time_s: float) -> str:
        """In ISO 8601."""
        if not self.has_time:
            return self.start.date().isoformat()
        return (self.start + timedelta(seconds=time_s)).isoformat(timespec="seconds")

    def span_of(self, period: Period, duration_s: float) -> Span | None:
        """The part of the recording that lies in the period, if any does."""
        length_s = duration_s if self.has_time else timedelta(days=1).total_seconds()
        start_s = max(0, self._seconds_to(period.since)) if period.since else 0
        end_s = min(length_s, self._seconds_to(period.until) + 1) if period.until else length_s
        if start_s >= end_s:
            return None
        return (start_s, end_s) if self.has_time else (0, duration_s)

    def _seconds_to(self, moment: datetime) -> float:
        """Unless both have a zone, they are compared as the clock on the wall showed them."""
        if moment.tzinfo and self.start.tzinfo:
            return (moment - self.start).total_seconds()
        return (moment.replace(tzinfo=None) - self.start.replace(tzinfo=None)).total_seconds()


def clock_of(path: Path, tags: Mapping[str, str], corrections: str | None) -> Clock | None:
    """None if nothing says. A file's own dates are not used, since copying changes them."""
    clocks = [each for each in _clocks(path, tags) if _FIRST_YEAR <= each.start.year < 2200]
    clock = max(clocks, key=lambda each: each.has_time, default=None)
    names = [path.name, path.absolute().as_posix(), *(tags[name] for name in _CAMERA_TAGS if name in tags)]
    for pattern, change in parse_corrections(corrections):
        if clock and any(fnmatch(_folded(name), _folded(pattern)) for name in names):
            clock = _corrected(clock, change)
    return clock


def parse_corrections(setting: str | None) -> list[tuple[str, timedelta | ZoneInfo]]:
    corrections: list[tuple[str, timedelta | ZoneInfo]] = []
    for rule in filter(str.strip, (setting or "").split(",")):
        pattern, _, change = map(str.strip, rule.rpartition("="))
        if pattern and (shift := _SHIFT.fullmatch(change)):
            days, hours, minutes, seconds = (int(shift[1] + (part or "0")) for part in shift.groups()[1:])
            corrections.append((pattern, timedelta(days, seconds, minutes=minutes, hours=hours)))
            continue
        try:
            corrections.append((pattern, ZoneInfo(pattern and change)))
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            examples = "'GOPR*=+1h30m' or '*/phone/*=Europe/Paris'"
            raise VidlociError(f"clock.corrections: '{rule.strip()}' is not like {examples}") from error
    return corrections


def _folded(name: str) -> str:
    """macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name.casefold())


def _corrected(clock: Clock, change: timedelta | ZoneInfo) -> Clock:
    """A zone says where the camera was. A time without a zone is then taken for UTC."""
    if isinstance(change, timedelta):
        start = clock.start + change
    elif clock.has_time:
        start = clock.start.replace(tzinfo=clock.start.tzinfo or UTC).astimezone(change)
        start = datetime.fromisoformat(start.isoformat())  # a fixed offset, so that lengths add rightly
    else:
        return clock
    return replace(clock, start=start, source=f"{clock.source}, corrected")


def _clocks(path: Path, tags: Mapping[str, str]) -> Iterator[Clock]:
    """The most trustworthy first."""
    with suppress(KeyError, ValueError):
        yield Clock(datetime.fromisoformat(tags[_APPLE]), _APPLE)
    if found := _IN_A_NAME.search(path.stem):
        year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
        hour = hour % 12 + 12 * (found[7].lower() == "p") if found[7] else hour
        with suppress(ValueError):
            yield Clock(datetime(year, month, day, hour, minute, second), "name", has_time=bool(found[4]))
    if tags.get("encoder") != "Google":  # YouTube writes the time at which it encoded the file
        with suppress(KeyError, ValueError):
            # It should be UTC, and FFmpeg marks it so, but many cameras write their local time.
            yield Clock(datetime.fromisoformat(tags["creation_time"]).replace(tzinfo=None), "creation_time")
    with suppress(KeyError, ValueError):
        yield Clock(datetime.fromisoformat(tags["date"]), "date", has_time=":" in tags["date"])
