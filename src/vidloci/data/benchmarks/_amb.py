"""The Active Memories Benchmark, whose questions and options are crops of the video itself.

The crops' names are labels, so they are dropped here.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

from vidloci.core import Crop, DataConfig, Entity, Pictures, Question, VidlociError, clock
from vidloci.data import _fields as fields
from vidloci.data._rows import parse_each
from vidloci.data._table import read_table

_VIDEO_INFO = "EPIC_100_video_info.csv"
_ASKS = {
    "Q1": "order", "Q2": "after", "Q3": "before", "Q4": "left",
    "Q5": "with", "Q6": "where", "Q7": "when used", "Q8": "when visited",
}  # fmt: skip
_TIME = re.compile(r"\b(\d+):(\d\d)\b")


@dataclass(frozen=True)
class _Rates:
    recorded: float
    extracted: float
    """Of the published JPEGs, which the frame numbers count."""

    def seconds(self, written: str) -> float:
        """AMB's clock is a JPEG's number over the recording's rate, which runs fast where the two differ."""
        if not (found := _TIME.fullmatch(written)):
            raise ValueError(f"'{written}' is not a time such as 12:34")
        return (60 * int(found[1]) + int(found[2])) * self.recorded / self.extracted

    def entities(self, named: dict[str, Any] | None) -> tuple[Entity, ...]:
        return tuple(
            tuple(Crop(max(0, frame - 1) / self.extracted, _corners(box)) for frame, box in crops)
            for crops in (named or {}).values()
        )


def parser(path: Path, config: DataConfig) -> Callable[[dict[str, Any], int], Question]:
    all_rates, folders = _read_rates(path, config), fields.video_folders(path, config)

    @cache
    def locate(video: str) -> Path:
        person = video.split("_")[0]
        places = (video, f"{person}/videos/{video}", f"{person}/{video}")
        return fields.locate(folders, *(f"{place}.{ending}" for place in places for ending in ("MP4", "mp4")))

    def parse(record: dict[str, Any], _: int) -> Question:
        name, text, video = (fields.text(record[key], key) for key in ("id", "question", "video_id"))
        if (kind := name[:2]) not in _ASKS or video not in all_rates:
            raise ValueError(f"the id must start with Q1 to Q8, and {video} must be in {_VIDEO_INFO}")
        rates, answers = (
            all_rates[video],
            [record["answers"][key] for key in sorted(record["answers"], key=int)],
        )
        timed, side, at = kind in ("Q7", "Q8"), re.search(r"(left|right) hand", text), _TIME.search(text)
        pictures = Pictures(
            cast(Any, "taken" if kind == "Q4" and " take " in text else _ASKS[kind]),
            subject=next(iter(rates.entities(record.get("question_image"))), ()),
            options=() if timed else tuple(map(rates.entities, answers)),
            option_spans=tuple(
                tuple((rates.seconds(start), rates.seconds(end)) for start, end in spans)
                for spans in (answers if timed else ())
            ),
            side=side[1] if side else None,
            time_s=rates.seconds(at[0]) if at else None,
        )
        options = tuple(
            ", ".join(f"{clock(start)} to {clock(end)}" for start, end in spans)
            for spans in pictures.option_spans
        )
        return Question(
            name,
            locate(video),
            _TIME.sub(lambda time: clock(rates.seconds(time[0])), text),
            options or tuple(f"picture {number + 1}" for number in range(len(answers))),
            fields.index(record["correct"], "correct", answers, first=1) if "correct" in record else None,
            category=kind,
            benchmark="amb",
            pictures=pictures,
        )

    return parse


def _corners(box: Any) -> tuple[float, float, float, float]:
    left, top, right, bottom = (min(1.0, max(0.0, round(each, 4))) for each in fields.numbers(box, "crop"))
    return left, top, right, bottom


def _read_rates(path: Path, config: DataConfig) -> dict[str, _Rates]:
    usual = [path.with_name(_VIDEO_INFO), path.parent.parent / "tools" / _VIDEO_INFO]
    file = Path(config.frame_rates) if config.frame_rates else next(filter(Path.exists, usual), None)
    if file is None:
        raise VidlociError(
            f"{path}: AMB needs {_VIDEO_INFO}; put it beside the file, or set data.frame_rates"
        )

    def parse(row: dict[str, Any], _: int) -> tuple[str, _Rates]:
        fps, count, duration_s = (fields.number(row[key], key) for key in ("fps", "num_frames", "duration"))
        return row["video_id"], _Rates(fps, count / duration_s)

    return dict(parse_each(read_table(file, "video_id", "fps", "num_frames", "duration"), parse))
