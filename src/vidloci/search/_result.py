"""What a search gives back."""

from dataclasses import asdict, dataclass, field
from typing import Any

from vidloci.core import Cost

_DOUBTFUL = 0.4  # the confidence below which the video probably does not show what was asked for


@dataclass(frozen=True)
class Keyframe:
    video: str
    time_s: float
    score: float


@dataclass(frozen=True)
class Round:
    """One grid: its cells' times and scores, and the (time, score) of each cell checked at full size."""

    query: str
    times_s: tuple[float, ...]
    scores: tuple[float, ...]
    verified: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class SearchResult:
    frames: tuple[Keyframe, ...]
    """Distinct, and best first."""
    cost: Cost
    confidence: float | None = None
    """The chance that the video shows what was asked for. Only a calibrated head gives one."""
    targets: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    relation: str | None = None
    """before, after, nth or whole, when the question was about time."""
    notes: tuple[str, ...] = ()
    rounds: tuple[Round, ...] = field(default=(), repr=False)
    unreadable: tuple[str, ...] = ()
    """For a folder: why each video that could not be searched was left out."""
    _belief: tuple[tuple[float, float], ...] = field(default=(), repr=False)  # (time_s, score), for reports
    _signs: tuple[float, ...] = field(default=(), repr=False)  # what the confidence is computed from

    @property
    def is_doubtful(self) -> bool:
        return self.confidence is not None and self.confidence < _DOUBTFUL

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if not key.startswith("_")}
