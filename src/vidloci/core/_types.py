"""The values that pass between packages. Times are seconds from a video's first frame."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
"""Upright RGB, height x width x 3."""
Floats: TypeAlias = NDArray[np.floating]
Indices: TypeAlias = NDArray[np.integer]
Span: TypeAlias = tuple[float, float]
AnyPath: TypeAlias = str | PathLike[str]

MODEL_LABELLED, REVIEWED = "model-labelled", "reviewed"


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture, and the time at which it first appears."""

    time_s: float
    pixels: Pixels = field(repr=False)


@dataclass(frozen=True)
class Subtitle:
    start_s: float
    end_s: float
    text: str


@dataclass(frozen=True)
class Crop:
    """A part of one frame of a question's video."""

    time_s: float
    corners: tuple[float, float, float, float]
    """Left, top, right and bottom, as fractions of the picture."""


Entity: TypeAlias = tuple[Crop, ...]
"""Views of one object or place."""


@dataclass(frozen=True)
class Pictures:
    """The parts of an AMB question that are not words."""

    asks: Literal["order", "after", "before", "left", "taken", "with", "where", "when used", "when visited"]
    subject: Entity
    options: tuple[tuple[Entity, ...], ...] = ()
    option_spans: tuple[tuple[Span, ...], ...] = ()
    side: str | None = None
    time_s: float | None = None


@dataclass(frozen=True)
class Request:
    """Everything that the system is told about one question."""

    video: Path
    question: str
    options: tuple[str, ...] = ()
    subtitles: Path | None = None
    subtitles_offset_s: float | None = None
    poses: Path | None = None
    pictures: Pictures | None = None
    targets: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    """With the targets, the objects to look for when `grounding=given`."""


@dataclass(frozen=True)
class Question:
    """One line of a question file. docs/formats.md says what each field means."""

    id: str
    video: Path
    question: str
    options: tuple[str, ...] = ()
    answer: int | str | None = None
    spans: tuple[Span, ...] = ()
    category: str | None = None
    targets: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    subtitles: Path | None = None
    poses: Path | None = None
    subtitles_offset_s: float | None = None
    keyframes_s: tuple[float, ...] = ()
    keyframe_numbers: tuple[int, ...] = ()
    length_group: str | None = None
    benchmark: str | None = None
    labels: str | None = None
    unanswerable: str | None = None
    pictures: Pictures | None = None
    split: str | None = None

    def is_evidence(self, time_s: float) -> bool:
        # Spans are commonly rounded to the millisecond, and frame times are not.
        return any(start <= round(time_s, 3) <= end for start, end in self.spans)


@dataclass
class Cost:
    """Work done for one question, added to as it happens."""

    seconds: float = 0.0
    frames_decoded: int = 0
    frames_embedded: int = 0
    scorer_calls: int = 0
    captions: int = 0
    reader_calls: int = 0
    prompt_tokens: int = 0

    def add(self, other: "Cost") -> None:
        for name, amount in vars(other).items():
            setattr(self, name, getattr(self, name) + amount)

    def count_call(self, prompt_tokens: int) -> None:
        self.reader_calls += 1
        self.prompt_tokens += prompt_tokens
