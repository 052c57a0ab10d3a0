"""When a recording was made, by its metadata or its name, and how that is known."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, timezone
from fnmatch import fnmatch
from functools import reduce
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from vidloci.core import Period, Span, VidlociError
from vidloci.recording._name_times import NamedTime, time_in_folders, time_in_name

_APPLE = "com.apple.quicktime.creationdate"
_SAMSUNG_OFFSET = "com.samsung.android.utc_offset"
_TIME_TAGS = (_APPLE, "creation_time", "date")
_YOUTUBE = "Google"  # as an encoder, it writes the time at which it encoded the file
_CAMERA_TAGS = ("com.apple.quicktime.model", "com.android.model", "model", "firmware")
_FIRST_YEAR = 1971  # a clock that was never set says 1904 or 1970
_QUARTER_HOUR_S = 900  # every zone's offset is a multiple of it
_LARGEST_OFFSET = timedelta(hours=14)
_WRITING_S = 20  # a phone takes this long at most to close a file
_LOCAL_NAME = re.compile(r"vid[-_\d]|whatsapp|screen", re.I)  # phones write these in local time
_SHIFT = re.compile(r"([+-])(?=\d)(?:(\d{1,5})d)?(?:(\d{1,6})h)?(?:(\d{1,6})m)?(?:(\d{1,9})s)?")


@dataclass(frozen=True)
class Clock:
    start: datetime
    """It has a time zone only if that is known."""
    source: str
    has_time: bool = True
    """False if only the day is known."""
    is_local: bool = False
    """Whether `start` is known to be the time of day where the camera was."""

    def at(self, time_s: float) -> str:
        """Return the clock time in ISO 8601."""
        if not self.has_time:
            return self.start.date().isoformat()
        return (self.start + timedelta(seconds=time_s)).isoformat(timespec="seconds")

    @property
    def timestamp(self) -> float:
        """Give seconds since 1970, to put recordings in order. A time with no zone is in this computer's."""
        return self.start.timestamp()

    def span_of(self, period: Period, duration_s: float) -> Span | None:
        """Return the part of the recording that lies in the period, if any does."""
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
        start = self.start
        if start.tzinfo and not self.is_local:  # it is in UTC, and the user's days are this computer's
            start = start.astimezone()
        return (moment.replace(tzinfo=None) - start.replace(tzinfo=None)).total_seconds()


def clock_of(
    path: Path, tags: Mapping[str, str], corrections: str | None, duration_s: float = 0
) -> Clock | None:
    """Return a video's clock, or None if nothing gives one.

    A file's own dates are not used, since copying changes them.
    """
    return read_clock(path, tags, corrections, duration_s)[0]


def read_clock(
    path: Path, tags: Mapping[str, str], corrections: str | None, duration_s: float
) -> tuple[Clock | None, list[str]]:
    """Gives the clock, and a note on each sign of a time that was not understood or not believed."""
    tags = {name: value.partition(";")[0] for name, value in tags.items()}  # FFmpeg joins a repeated tag
    named = {"name": time_in_name(path.stem), "folder": time_in_folders(path)}
    is_named = any(said.has_time and not said.unread for said in named.values())
    unread = {source: said.unread for source, said in named.items() if said.unread and not is_named}
    notes = [f"'{words}' in the {source} was not understood" for source, words in unread.items()]
    names = [path.name, path.absolute().as_posix(), *(tags[name] for name in _CAMERA_TAGS if name in tags)]
    changes = [
        change
        for pattern, change in parse_corrections(corrections)
        if any(fnmatch(_folded(name), _folded(pattern)) for name in names)
    ]
    clocks = []
    for clock in _clocks(path, named, tags, duration_s):
        if _FIRST_YEAR <= clock.start.year < 2200:
            clock = reduce(_corrected, changes, clock)
        if clock.start.year >= _FIRST_YEAR and (clock.start.date() - date.today()).days <= 1:
            clocks.append(clock)
        else:
            notes.append(f"{clock.source} says {clock.start.date()}, so that clock was not set")
    if not (clocks or notes) and tags.get("encoder") != _YOUTUBE:
        notes = [
            f"'{tags[name]}' in the tag {name} was not understood" for name in _TIME_TAGS if name in tags
        ]
    best = max(clocks, key=lambda clock: clock.has_time, default=None)
    for clock in clocks:
        if best and clock.source == "name" and abs(clock.start.date() - best.start.date()).days > 1:
            notes.append(f"the name says {clock.start.date()} instead")
    return best, notes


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
    # A zone says where the camera was. A time that is not known to be local is then taken for UTC.
    if isinstance(change, timedelta):
        return replace(clock, start=clock.start + change, source=f"{clock.source}, corrected")
    if not clock.has_time or (clock.is_local and clock.start.tzinfo):
        return clock
    zone = clock.start.tzinfo or (change if clock.is_local else UTC)
    start = clock.start.replace(tzinfo=zone).astimezone(change)
    start = datetime.fromisoformat(start.isoformat())  # a fixed offset, so that lengths add rightly
    return Clock(start, f"{clock.source}, corrected", is_local=True)


def _clocks(
    path: Path, named: Mapping[str, NamedTime], tags: Mapping[str, str], duration_s: float
) -> Iterator[Clock]:
    """Gives the most trustworthy first."""
    created = _creation_time(tags)
    with suppress(KeyError, ValueError):
        start = datetime.fromisoformat(tags[_APPLE])
        yield Clock(start, _APPLE, is_local=not tags[_APPLE].endswith("Z"))
    for clock in _named(named["name"], "name"):
        if clock.has_time and not clock.start.tzinfo:
            clock = replace(clock, is_local=bool(_LOCAL_NAME.match(path.name)))
            clock = _with_zone(clock, created, duration_s) if created else clock
        yield clock
    if created:
        yield Clock(created, "creation_time", is_local=bool(created.tzinfo))
    with suppress(KeyError, ValueError):
        start = datetime.fromisoformat(tags["date"])
        yield Clock(start, "date", has_time=":" in tags["date"], is_local=bool(start.utcoffset()))
    yield from _named(named["folder"], "folder")


def _named(said: NamedTime, source: str) -> Iterator[Clock]:
    if said.start:
        yield Clock(said.start, source, said.has_time, is_local=bool(said.start.tzinfo) and not said.is_utc)


def _creation_time(tags: Mapping[str, str]) -> datetime | None:
    """FFmpeg marks it as UTC, but many cameras write local time. Only Samsung's offset gives it a zone."""
    created = None
    if tags.get("encoder") != _YOUTUBE:
        with suppress(KeyError, ValueError, OverflowError):
            created = datetime.fromisoformat(tags["creation_time"]).replace(tzinfo=None)
            zone = datetime.strptime(tags[_SAMSUNG_OFFSET], "%z").tzinfo
            created = created.replace(tzinfo=UTC).astimezone(zone)
    return created


def _with_zone(clock: Clock, created: datetime, duration_s: float) -> Clock:
    """Phones name a file by its local start and tag it with its end or start in UTC. The gap is the zone."""
    if created.tzinfo:
        return replace(clock, start=clock.start.replace(tzinfo=created.tzinfo), is_local=True)
    gap = clock.start - created
    gaps_s = [gap.total_seconds() + duration_s, gap.total_seconds()]
    if min(map(abs, gaps_s)) < _QUARTER_HOUR_S / 2:  # one clock wrote both, and its zone is unknown
        return clock
    for gap_s in gaps_s:
        offset = timedelta(seconds=round(gap_s / _QUARTER_HOUR_S) * _QUARTER_HOUR_S)
        if abs(gap_s - offset.total_seconds()) <= _WRITING_S and abs(offset) <= _LARGEST_OFFSET:
            return replace(clock, start=clock.start.replace(tzinfo=timezone(offset)), is_local=True)
    return replace(clock, is_local=clock.is_local or abs(gap) <= _LARGEST_OFFSET)
