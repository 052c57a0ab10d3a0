"""Follow things and people from frame to frame."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vidloci.models import FACE, HAND, PERSON, Box, open_tracker

_LEAST_FRAMES = 2


@dataclass(frozen=True, eq=False)
class Track:
    name: str
    boxes: dict[int, Box]
    """By frame, in order."""

    @property
    def first(self) -> int:
        return next(iter(self.boxes))

    @property
    def clearest(self) -> int:
        return max(self.boxes, key=lambda frame: self.boxes[frame].score)


def follow(frames: Sequence[Sequence[Box]]) -> list[Track]:
    """People are tracked apart from things, so that a track never passes from one to the other."""
    tracks: dict[tuple[bool, int], dict[int, Box]] = defaultdict(dict)
    for people in (True, False):
        tracker = open_tracker()
        for frame, boxes in enumerate(frames):
            kind = [box for box in boxes if box.name not in (HAND, FACE) and (box.name == PERSON) == people]
            for number, box in tracker.update(kind).items():
                tracks[people, number][frame] = box
    lasting = [
        Track(_commonest_name(boxes), boxes) for boxes in tracks.values() if len(boxes) >= _LEAST_FRAMES
    ]
    return sorted(lasting, key=lambda track: track.first)


def _commonest_name(boxes: dict[int, Box]) -> str:
    votes: Counter[str] = Counter()
    for box in boxes.values():
        votes[box.name] += box.score  # type: ignore[assignment]
    return votes.most_common(1)[0][0]
