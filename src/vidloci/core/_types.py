"""The values that pass between packages. Times are seconds from a video's first frame."""

from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vidloci.core._wording import period_in_words

Pixels: TypeAlias = NDArray[np.uint8]
"""Upright RGB, height x width x 3."""
Floats: TypeAlias = NDArray[np.floating]
Indices: TypeAlias = NDArray[np.integer]
Span: TypeAlias = tuple[float, float]
Track: TypeAlias = Literal["speech", "text"]
"""The tracks of words: what is said, and what is written on screen."""
AnyPath: TypeAlias = str | PathLike[str]


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture from a `Video`, and the time at which it first appears.

    Attributes:
        time_s: Seconds from the video's first frame. It may be a little before the time that was asked for.
        pixels: Upright RGB, as bytes of height x width x 3.

    Example:
        >>> (frame,) = vidloci.Video("video.mp4").frames_at([30.01], max_side=32)
        >>> frame.time_s, max(frame.pixels.shape), frame.pixels.dtype.name
        (30.0, 32, 'uint8')
    """

    time_s: float
    pixels: Pixels = field(repr=False)


@dataclass(frozen=True)
class Subtitle:
    start_s: float
    end_s: float
    text: str


Corners: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""
WHOLE: Corners = (0, 0, 1, 1)


@dataclass(frozen=True, order=True)
class Crop:
    """One frame of a video, or a part of it."""

    time_s: float
    corners: Corners = WHOLE

    @property
    def is_whole(self) -> bool:
        return self.corners == WHOLE

    def cut(self, pixels: Pixels) -> Pixels:
        """Cut out its part of the frame, of at least one pixel."""
        left, top, right, bottom = self.corners
        height, width = pixels.shape[:2]
        row = min(int(top * height), height - 1)
        column = min(int(left * width), width - 1)
        return pixels[
            row : max(row + 1, round(bottom * height)), column : max(column + 1, round(right * width))
        ]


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
class Period:
    """A stretch of clock time. Both ends count, to the second, and either may be open."""

    since: datetime | None
    until: datetime | None

    def __str__(self) -> str:
        return period_in_words(self.since, self.until)


@dataclass(frozen=True, eq=False)
class Photo:
    """A picture to search by."""

    pixels: Pixels = field(repr=False)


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
    period: Period | None = None
    photo: Photo | None = None
    tracks: tuple[Track, ...] | None = None
    """The tracks to make first. With None, the question's words decide."""
    recording: Path | None = None
    """In a folder, the only video to look in."""
    within: Span | None = None
    """The only part of it to look in."""


@dataclass(frozen=True)
class Query:
    """One thing to find, in the forms that different scorers need."""

    text: str
    """A description, for models that read sentences."""
    targets: tuple[str, ...]
    """The objects that must be seen, for detectors."""
    cues: tuple[str, ...] = ()
    """Objects likely to be near the targets."""
    quoted: str = ""
    """Words that are said or written. Speech and text on screen are then searched for these alone."""
    words: str = ""
    """What to match in speech and text on screen, if that is less than `text`."""


@dataclass(frozen=True)
class Grounding:
    """The part of a plan that a search carries out: what to find, and which of its appearances."""

    query: Query
    relation: Literal["before", "after", "nth", "whole"] | None = None
    anchor: Query | None = None
    """For before and after: the event that sets the time."""
    ordinal: int = 0
    """1 is the first time and -1 the last. With an anchor, it counts the anchor's appearances."""
    tracks: tuple[Track, ...] = ()
    """Those that the question speaks of, as in "what does she say about it?"."""
    photo: Photo | None = None
    within: Span | None = None
    """The only part of the video to look in."""


@dataclass(frozen=True)
class Keyframe:
    """One frame of a video, in seconds from its start, with a score from 0 to 1."""

    video: str
    time_s: float
    score: float


@dataclass(frozen=True)
class Moment:
    """A stretch of a recording that bears on a question. Times are seconds from its first frame."""

    video: str
    start_s: float
    end_s: float
    score: float | None
    """From 0 to 1: its best frame's score, or the graph's confidence. None where the graph gives none."""
    found_by: tuple[Literal["picture", "speech", "text", "palace"], ...]
    text: str | None = None
    """The words that found it: what was said or shown, or what the graph calls it."""
    recorded_at: str | None = None
    """The clock time of its start, in ISO 8601, if that is known."""
    frames: tuple[Keyframe, ...] = field(default=(), compare=False)
    """The frames that were found in it, best first."""

    def holds(self, time_s: float) -> bool:
        return self.start_s <= time_s <= self.end_s

    @property
    def frame_s(self) -> float:
        """Give the time of its best frame, or its middle if it has none."""
        return self.frames[0].time_s if self.frames else (self.start_s + self.end_s) / 2


NoteKind: TypeAlias = Literal["period", "order", "unindexed", "unmapped", "search", "reply", "reader"]


class Note(str):
    """A remark on a result. It is text for people, and its `kind` is for code."""

    kind: NoteKind

    def __new__(cls, text: str, kind: NoteKind = "search") -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note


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


def sigmoid(logits: Floats) -> Floats:
    """SciPy has this and `logit`, but importing it would slow every search."""
    return np.exp(-np.logaddexp(0, -logits))


def logit(probabilities: Floats) -> Floats:
    clipped = np.clip(probabilities, 1e-300, 1 - 1e-15)
    return np.log(clipped) - np.log1p(-clipped)
