"""Narrations: timed sentences that say what a camera's wearer does. Our CSV, or EPIC-KITCHENS'."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from vidloci.core import VidlociError
from vidloci.data._rows import Row, as_number, as_rows, parse_each, read_content
from vidloci.video import videos_in

_COLUMNS = ("video or video_id", "start or start_timestamp", "end or stop_timestamp", "sentence or narration")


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
    """By video. One is named by its path in the folder `videos`, or else beside the file, or by its stem."""
    folder = videos or path.parent
    by_stem = {video.stem: video for video in videos_in(folder)}

    def parse(row: Row) -> tuple[Path, Narration]:
        name = row.text(row.first_of("video", "video_id"))
        video = folder / name if (folder / name).is_file() else by_stem.get(name)
        if video is None:
            raise ValueError(f"{folder} has no video {name}; set data.videos to the videos' folder")
        start_s = _seconds(row, row.first_of("start", "start_timestamp"))
        end_s = _seconds(row, row.first_of("end", "stop_timestamp"))
        if not 0 <= start_s < end_s:
            raise ValueError("it must start at 0 or later, and end after that")
        listed = row.optional_text("things")
        things = listed.split(";") if listed else map(_in_spoken_order, row.texts("all_nouns"))
        participant = row.optional_text(row.first_of("participant", "participant_id")) or name
        sentence = row.text(row.first_of("sentence", "narration"))
        return video, Narration(
            start_s, end_s, sentence, row.optional_text("verb"), tuple(things), participant
        )

    narrations: dict[Path, list[Narration]] = {}
    for video, narration in parse_each(as_rows(path, read_content(path, *_COLUMNS)), parse):
        narrations.setdefault(video, []).append(narration)
    if not narrations:
        raise VidlociError(f"{path}: it has no narrations")
    return narrations


def _seconds(row: Row, key: str) -> float:
    """From seconds, or from h:mm:ss."""
    if ":" not in row.text(key):
        return row.number(key)
    return reduce(lambda total, part: 60 * total + as_number(part, key), row.text(key).split(":"), 0.0)


def _in_spoken_order(noun: str) -> str:
    """EPIC-KITCHENS writes a chopping board as "board:chopping"."""
    head, *modifiers = noun.split(":")
    return " ".join([*modifiers, head])
