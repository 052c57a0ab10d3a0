"""Between frame numbers, which benchmarks store, and seconds, which everything here uses."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import DataConfig, Question, VidlociError, read_json
from vidloci.data import _fields as fields
from vidloci.data._rows import is_table, parse_each
from vidloci.data._table import read_table
from vidloci.video import Video


class UnknownRate(VidlociError):
    """Frame numbers cannot be turned into times."""


class FrameClock:
    """A rate comes from `data.frame_rates`, or else the video itself, or else a run's records."""

    def __init__(self, config: DataConfig, recorded: Mapping[Path, float] | None = None) -> None:
        self._stated = _read_rates(Path(config.frame_rates)) if config.frame_rates else {}
        self._recorded = recorded or {}
        self.footage = lru_cache(8)(Video)

    def seconds(self, video: Path, numbers: Sequence[int]) -> tuple[float, ...]:
        if not numbers:
            return ()
        if isinstance(source := self._source(video), float):
            return tuple(number / source for number in numbers)
        times_s = source.frame_times_s
        return tuple(float(times_s[n]) if n < len(times_s) else n / source.fps for n in numbers)

    def numbers(self, video: Path, times_s: Sequence[float]) -> list[int]:
        """Of the frames on show at those times."""
        if not times_s:
            return []
        if isinstance(source := self._source(video), float):
            return [int(time_s * source + 0.01) for time_s in times_s]
        return np.searchsorted(source.frame_times_s[1:], np.add(times_s, 1e-6), side="right").tolist()

    def true_times_s(self, question: Question) -> tuple[float, ...]:
        return question.keyframes_s or self.seconds(question.video, question.keyframe_numbers)

    def _source(self, video: Path) -> Video | float:
        if rate := self._stated.get(video.stem) or self._stated.get(video.name):
            return rate
        if video.is_file():
            try:
                return self.footage(video)
            except VidlociError as error:
                raise UnknownRate(str(error)) from error
        if video in self._recorded:
            return float(self._recorded[video])
        raise UnknownRate(f"{video}: frame numbers need this video, or its rate in data.frame_rates")


def _read_rates(path: Path) -> dict[str, float]:
    if is_table(path):
        rows = read_table(path, "video_id", "fps")
    elif isinstance(content := read_json(path), dict):
        rates = content["fps"] if isinstance(content.get("fps"), dict) else content
        rows = [(f"{path}, entry {key}", {"video_id": key, "fps": rate}) for key, rate in rates.items()]
    else:
        raise VidlociError(f"{path}: expected an object from video id to frames a second")

    def parse(row: dict[str, Any], _: int) -> tuple[str, float]:
        if (rate := fields.number(row["fps"], "fps")) <= 0:
            raise ValueError("'fps' must be above 0")
        return row["video_id"], rate

    return dict(parse_each(rows, parse))
