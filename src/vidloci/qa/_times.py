"""Find the times in an answer's words, and the recording that each is of, so that a page can play them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidloci.core import Moment

_NEAR_S = 30  # A time that is further from every moment is likelier a score or a time of day.
_TIME = r"(?<![\d:])(?:\d+:)?\d\d?:[0-5]\d(?!:?\d| ?[ap]\.?m\b)"
# A time in a quotation, or after a date, is not a place in a recording.
_PASSED_OVER = rf'"[^"]*"|“[^”]*”|\b\d{{4}}(?:,| at)? {_TIME}'
_LEADS_TO_NAME = re.compile(rf"(?:(?:,| and| to) {_TIME})* in ")


@dataclass(frozen=True)
class Piece:
    """A run of an answer's words. One that is a time has its `video` and `time_s`."""

    text: str
    video: str | None = None
    time_s: float | None = None


def pieces_of(words: str, moments: Sequence[Moment]) -> list[Piece]:
    """Cut the words at each time that lies in or near one of the moments."""
    if not moments:
        return [Piece(words)]
    by_name = _by_name(moments)
    names = "|".join(map(re.escape, sorted(by_name, key=len, reverse=True)))
    found = list(re.finditer(rf"(?P<name>(?<!\w)(?:{names}))|{_PASSED_OVER}|(?P<time>{_TIME})", words, re.I))
    mentions = [each for each in found if each["name"] in by_name]
    pieces = []
    done = 0
    for time in (each for each in found if each["time"]):
        time_s = _seconds(time[0])
        name = _name_for(time, mentions)
        nearest = min(by_name[name] if name else moments, key=lambda each: _away_s(each, time_s))
        if _away_s(nearest, time_s) <= _NEAR_S:
            pieces += [Piece(words[done : time.start()]), Piece(time[0], nearest.video, time_s)]
            done = time.end()
    return [piece for piece in [*pieces, Piece(words[done:])] if piece.text]


def _by_name(moments: Sequence[Moment]) -> Mapping[str, list[Moment]]:
    """An answer names a recording by its file, with any number of its folders."""
    by_name = defaultdict(list)
    for moment in moments:
        parts = Path(moment.video).parts
        for depth in range(len(parts)):
            by_name[Path(*parts[depth:]).as_posix()].append(moment)
    return by_name


def _name_for(time: re.Match[str], mentions: Sequence[re.Match[str]]) -> str | None:
    """Give the name in "0:10 in a.mp4", or else the last before the time on its line, or else the next."""
    words = time.string
    before = [each[0] for each in mentions if each.end() <= time.start() and _share_a_line(each, time)]
    after = next(
        (each for each in mentions if each.start() >= time.end() and _share_a_line(time, each)), None
    )
    if after and (not before or _LEADS_TO_NAME.fullmatch(words, time.end(), after.start())):
        return after[0]
    return before[-1] if before else None


def _share_a_line(first: re.Match[str], second: re.Match[str]) -> bool:
    return "\n" not in first.string[first.end() : second.start()]


def _seconds(time: str) -> float:
    return sum(int(part) * 60**place for place, part in enumerate(reversed(time.split(":"))))


def _away_s(moment: Moment, time_s: float) -> float:
    """A written time is a whole second, so one that is a second outside a moment still lies in it."""
    return max(0, moment.start_s - 1 - time_s, time_s - moment.end_s - 1)
