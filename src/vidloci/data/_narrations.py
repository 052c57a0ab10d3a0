"""Narrations: timed sentences that say what a camera's wearer does. Our CSV, or EPIC-KITCHENS'."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from vidloci.core import VidlociError, words_of
from vidloci.data._rows import Row, as_rows, parse_each, read_content, without_zero_fraction
from vidloci.video import Video, videos_in

_COLUMNS = ("video or video_id", "start or start_timestamp", "end or stop_timestamp", "sentence or narration")
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_BETWEEN_THINGS = re.compile(r";|\s*[,|/+&\n]\s*")


@dataclass(frozen=True)
class Narration:
    start_s: float
    end_s: float
    sentence: str
    verb: str | None
    things: tuple[str, ...]
    """The verb and the things are given only where the file lists them apart from the sentence."""
    participant: str


def read_narrations(path: Path, videos: Path | None) -> dict[Path, list[Narration]]:
    """Read the narrations of each video, which lies in the folder `videos`, or else beside the file."""
    folder = videos or path.parent
    by_name = defaultdict(list)
    for video in videos_in(folder):
        inside = video.relative_to(folder)
        for name in {video.name, video.stem, inside.with_suffix("").as_posix()}:
            by_name[name].append(video)
    duration_s = cache(lambda video: Video(video).duration_s)

    def parse(row: Row) -> tuple[Path, Narration]:
        name = row.text(row.first_of("video", "video_id")).replace("\\", "/")
        found = [folder / name] if (folder / name).is_file() else by_name[name]
        if not found:
            raise ValueError(f"{folder} has no video {name}; set data.videos to the videos' folder")
        if len(found) > 1:
            raise ValueError(f"{name} may be {found[0]} or {found[1]}; give its path in {folder}")
        narration = _narration(row)
        length_s = duration_s(found[0])
        # An end that is rounded up does no harm, but times in another unit do.
        if (narration.start_s + narration.end_s) / 2 > length_s:
            raise ValueError(
                f"it runs from {narration.start_s:g} s to {narration.end_s:g} s, "
                f"and {name} ends at {length_s:g} s; give seconds, or h:mm:ss"
            )
        names.setdefault(found[0], name)
        return found[0], narration

    names: dict[Path, str] = {}
    parsed = parse_each(as_rows(path, read_content(path, *_COLUMNS)), parse)
    if not parsed:
        raise VidlociError(f"{path}: it has no narrations")
    return _by_video(parsed, names)


def _narration(row: Row) -> Narration:
    start_s = _seconds(row, row.first_of("start", "start_timestamp"))
    end_s = _seconds(row, row.first_of("end", "stop_timestamp"))
    if not 0 <= start_s < end_s:
        raise ValueError("it must start at 0 or later, and end after that")
    sentence = row.text(row.first_of("sentence", "narration"))
    participant = row.optional_text(row.first_of("participant", "participant_id")) or ""
    return Narration(start_s, end_s, sentence, row.optional_text("verb"), _things(row), participant)


def _by_video(parsed: list[tuple[Path, Narration]], names: dict[Path, str]) -> dict[Path, list[Narration]]:
    """Give each participant one spelling. A row with none has its video's last, or else the video's name."""
    latest = names | {video: told.participant for video, told in reversed(parsed) if told.participant}
    spellings: dict[str, str] = {}
    narrations = defaultdict(list)
    for video, narration in parsed:
        latest[video] = narration.participant or latest[video]
        folded = " ".join(words_of(unicodedata.normalize("NFKC", without_zero_fraction(latest[video]))))
        narrations[video].append(replace(narration, participant=spellings.setdefault(folded, latest[video])))
    return dict(narrations)


def _things(row: Row) -> tuple[str, ...]:
    if "things" not in row:
        return tuple(map(_in_spoken_order, row.texts("all_nouns")))
    if isinstance(row.literal("things"), list):
        return row.texts("things")
    return tuple(filter(None, _BETWEEN_THINGS.split(row.text("things"))))


def _seconds(row: Row, key: str) -> float:
    written = row.text(key)
    if ":" not in written:
        return row.number(key)
    if not (found := _CLOCK.fullmatch(written)):
        raise ValueError(f"'{key}' is {written}; give seconds, or a time such as 1:02:03.5, with no frames")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


def _in_spoken_order(noun: str) -> str:
    """EPIC-KITCHENS writes a chopping board as "board:chopping"."""
    head, *modifiers = noun.split(":")
    return " ".join([*modifiers, head])
