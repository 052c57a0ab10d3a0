"""What a search gives back."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from vidloci.core import Corners, Cost, Keyframe, Moment, Note, logit, sigmoid

_NOT_IN_JSON = ("belief", "question")
_DOUBTFUL = 0.4  # the confidence below which the video probably does not show what was asked for


Outline: TypeAlias = tuple[tuple[float, float], ...]
"""A score over the whole video, as (time_s, score) at up to 600 times."""


@dataclass(frozen=True)
class CellBox:
    """A detector's best box in one cell of a grid."""

    cell: int
    name: str
    score: float
    corners: Corners
    """As fractions of the cell."""


@dataclass(frozen=True)
class Round:
    """One round of a search: a grid of frames that were scored together.

    Attributes:
        query: What was sought.
        times_s: The cells' times, row by row.
        scores: Their scores, from 0 to 1.
        verified: The (time_s, score) of each cell that was checked at full size.
        boxes: For a detector, each cell's best box, with `cell`, `name`, `score` and `corners`.
        belief: The (time_s, score) outline of the belief after this round. It is left out of the JSON.
    """

    query: str
    times_s: tuple[float, ...]
    scores: tuple[float, ...]
    verified: tuple[tuple[float, float], ...] = ()
    boxes: tuple[CellBox, ...] = field(default=(), repr=False)
    belief: Outline = field(default=(), repr=False)


@dataclass(frozen=True)
class SearchResult:
    """What a search found. Each of its moments is given the frames that lie in it."""

    frames: tuple[Keyframe, ...]
    """Distinct, and best first."""
    cost: Cost
    confidence: float | None = None
    """The chance that the video shows what was asked for. Only a calibrated head gives one."""
    targets: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    relation: str | None = None
    """before, after, nth or whole, when the question was about time."""
    notes: tuple[Note, ...] = ()
    rounds: tuple[Round, ...] = field(default=(), repr=False)
    unreadable: tuple[str, ...] = ()
    """For a folder: why each video that could not be searched was left out."""
    moments: tuple[Moment, ...] = ()
    """The stretches that the frames belong to, best first. The first frame lies in the first."""
    belief: Outline = field(default=(), repr=False)
    """An outline of the score over the whole video, as (time_s, score). It is left out of the JSON."""
    since: str | None = None
    until: str | None = None
    """With `since`, the clock times that the search was narrowed to, in ISO 8601. Both count."""
    question: str = field(default="", repr=False)
    """What was searched for, to which a follow-up may refer. It is left out of the JSON."""

    def __post_init__(self) -> None:
        def filled(moment: Moment) -> Moment:
            own = (frame for frame in self.frames if frame.video == moment.video)
            return replace(moment, frames=tuple(frame for frame in own if moment.holds(frame.time_s)))

        vars(self)["moments"] = tuple(map(filled, self.moments))

    def with_notes(self, *notes: Note) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def less_sure_by(self, log_odds: float) -> Self:
        if self.confidence is None:
            return self
        return replace(self, confidence=float(sigmoid(logit(np.array(self.confidence)) - log_odds)))

    def with_frames_of(self, frames: Sequence[Keyframe], results: Iterable["SearchResult"]) -> Self:
        """Give this result with other frames, and with the moments that the `results` have for those."""
        moments = [moment for found in results for moment in found.moments]
        held = (next((moment for moment in moments if frame in moment.frames), None) for frame in frames)
        return replace(self, frames=tuple(frames), moments=tuple(dict.fromkeys(filter(None, held))))

    @property
    def is_doubtful(self) -> bool:
        return self.confidence is not None and self.confidence < _DOUBTFUL

    @property
    def is_from_words(self) -> bool:
        """Tell whether speech or text on screen found the first moment."""
        return bool(self.moments) and not {"speech", "text"}.isdisjoint(self.moments[0].found_by)

    def to_json(self) -> dict[str, Any]:
        """Return what `vidloci search --json` prints. docs/formats.md describes the fields."""
        return asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if k not in _NOT_IN_JSON})


def unranked(video: Path, times_s: Sequence[float], cost: Cost) -> SearchResult:
    """Make a result of frames that were picked without being scored.

    Nothing is known of what lies between them.
    """
    frames = tuple(Keyframe(str(video), float(time_s), 1 / len(times_s)) for time_s in times_s)
    moments = tuple(Moment(each.video, each.time_s, each.time_s, each.score, ()) for each in frames)
    return SearchResult(frames, cost, moments=moments)
