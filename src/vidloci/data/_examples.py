"""A labelled question, and the clock that turns its frame numbers into seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from vidloci.core import DataConfig, Request, Span, VidlociError
from vidloci.data._rows import Row, as_rows, parse_each, read_content
from vidloci.video import Video

MODEL_LABELLED = "model-labelled"
REVIEWED = "reviewed"


@dataclass(frozen=True)
class Labels:
    """What is known about a question, and kept from the system. docs/formats.md explains each field."""

    answer: int | str | None = None
    spans: tuple[Span, ...] = ()
    keyframes_s: tuple[float, ...] = ()
    keyframe_numbers: tuple[int, ...] = ()
    targets: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    unanswerable: str | None = None
    category: str | None = None
    length_group: str | None = None
    benchmark: str | None = None
    split: str | None = None
    provenance: str | None = None
    """`MODEL_LABELLED` or `REVIEWED`. A question file calls this field `labels`."""

    def is_evidence(self, time_s: float) -> bool:
        # Spans are commonly rounded to the millisecond, and frame times are not.
        return any(start <= round(time_s, 3) <= end for start, end in self.spans)


@dataclass(frozen=True)
class Example:
    """One line of a question file. The system is given the request, and never the labels."""

    id: str
    request: Request
    labels: Labels = field(default_factory=Labels)
    other_fields: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The rest of its row, which is kept when the question is written again."""

    def with_request(self, **changes: Any) -> Self:
        return replace(self, request=replace(self.request, **changes))

    def with_labels(self, **changes: Any) -> Self:
        return replace(self, labels=replace(self.labels, **changes))

    def request_for(self, grounding: str) -> Request:
        """Return the request. With `grounding=given`, it also names the labelled objects."""
        if grounding != "given":
            return self.request
        return replace(self.request, targets=self.labels.targets, cues=self.labels.cues)


class FrameClock:
    """A rate comes from `data.frame_rates`, or else the video itself, or else a run's records."""

    def __init__(self, config: DataConfig, recorded: Mapping[Path, float] | None = None) -> None:
        self._stated = _read_rates(Path(config.frame_rates)) if config.frame_rates else {}
        self._recorded = recorded or {}
        self.open = lru_cache(8)(Video)

    def seconds(self, path: Path, numbers: Sequence[int]) -> tuple[float, ...]:
        if not numbers:
            return ()
        if rate := self._rate(path):
            return tuple(number / rate for number in numbers)
        video = self.open(path)
        times_s = video.frame_times_s
        return tuple(float(times_s[each]) if each < len(times_s) else each / video.fps for each in numbers)

    def numbers(self, path: Path, times_s: Sequence[float]) -> list[int]:
        """Return the numbers of the frames on show at those times."""
        if not times_s:
            return []
        if rate := self._rate(path):
            return [int(time_s * rate + 0.01) for time_s in times_s]
        return np.searchsorted(self.open(path).frame_times_s[1:], np.add(times_s, 1e-6), "right").tolist()

    def keyframes_s(self, example: Example) -> tuple[float, ...]:
        labels = example.labels
        return labels.keyframes_s or self.seconds(example.request.video, labels.keyframe_numbers)

    def _rate(self, path: Path) -> float | None:
        """Return the frame rate, or None if the video's own times are to be used."""
        stated = self._stated.get(path.stem) or self._stated.get(path.name)
        if stated or path.is_file():
            return stated
        if path not in self._recorded:
            raise VidlociError(f"{path}: frame numbers need this video, or its rate in data.frame_rates")
        return self._recorded[path]


def _read_rates(path: Path) -> dict[str, float]:
    def parse(row: Row) -> tuple[str, float]:
        if row.number("fps") <= 0:
            raise ValueError("'fps' must be above 0")
        return row.text("video_id"), row.number("fps")

    content = read_content(path, "video_id", "fps")
    if isinstance(content, dict):
        rates = content["fps"] if isinstance(content.get("fps"), dict) else content
        content = [{"video_id": video, "fps": rate} for video, rate in rates.items()]
    return dict(parse_each(as_rows(path, content), parse))
