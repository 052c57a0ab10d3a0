"""The values that pass between packages. Times are seconds from a video's first frame."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
"""Upright RGB, height x width x 3."""
Floats: TypeAlias = NDArray[np.floating]
Indices: TypeAlias = NDArray[np.integer]
Span: TypeAlias = tuple[float, float]

MOST_OPTIONS = 26  # one for each letter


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
class Question:
    """One line of a question file."""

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
    reader_calls: int = 0
    prompt_tokens: int = 0
