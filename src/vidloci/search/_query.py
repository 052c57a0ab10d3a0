"""What a search looks for."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Query:
    """One thing to find, in the forms that different scorers need."""

    text: str
    """A description, for models that read sentences."""
    targets: tuple[str, ...]
    """The objects that must be seen, for detectors."""
    cues: tuple[str, ...] = ()
    """Objects likely to be near the targets."""


@dataclass(frozen=True)
class Grounding:
    """A question taken apart: what to find, and which of its appearances."""

    query: Query
    relation: Literal["before", "after", "nth", "whole"] | None = None
    anchor: Query | None = None
    """For before and after: the event that sets the time."""
    ordinal: int = 0
    """For nth: 1 is the first time, -1 the last."""
