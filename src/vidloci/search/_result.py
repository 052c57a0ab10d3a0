"""What a search gives back."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from vidloci.core import Cost, Moment

_DOUBTFUL = 0.4  # the confidence below which the video probably does not show what was asked for


@dataclass(frozen=True)
class Keyframe:
    """One frame of a video, in seconds from its start, with a score from 0 to 1."""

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
    moments: tuple[Moment, ...] = ()
    """The stretches that the frames belong to, best first. The first frame lies in the first."""
    belief: tuple[tuple[float, float], ...] = field(default=(), repr=False)
    """An outline of the score over the whole video, as (time_s, score). It is left out of the JSON."""
    since: str | None = None
    until: str | None = None
    """With `since`, the clock times that the search was narrowed to, in ISO 8601. Both count."""

    @property
    def is_doubtful(self) -> bool:
        return self.confidence is not None and self.confidence < _DOUBTFUL

    def to_json(self) -> dict[str, Any]:
        """What `vidloci search --json` prints. docs/formats.md describes the fields."""
        return {key: value for key, value in asdict(self).items() if key != "belief"}


def unranked(video: Path, times_s: Sequence[float], cost: Cost) -> SearchResult:
    """For frames that were picked without being scored. Nothing is known of what lies between them."""
    frames = tuple(Keyframe(str(video), float(time_s), 1 / len(times_s)) for time_s in times_s)
    moments = tuple(Moment(each.video, each.time_s, each.time_s, each.score, ()) for each in frames)
    return SearchResult(frames, cost, moments=moments)
