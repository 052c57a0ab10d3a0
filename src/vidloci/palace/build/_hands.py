"""What the detector's boxes say about hands: whose they are, and which holds a thing."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from vidloci.core import Corners
from vidloci.models import FACE, HAND, PERSON, Box
from vidloci.palace._graph import Side
from vidloci.palace.build._objects import Track, area, centre, gap

WEARER = "hands"
_EDGE = 0.97
_TOUCHING = 0.02
_LEFT_OF = 0.4  # a hand near the middle is mostly the right one


def is_first_person(frames: Sequence[Sequence[Box]]) -> bool:
    """The camera's wearer shows as hands that belong to nobody in view."""
    with_people = sum(any(_is_whole_person(box, boxes) for box in boxes) for boxes in frames)
    return sum(bool(own_hands(boxes)) for boxes in frames) >= with_people


def without_double_people(boxes: Sequence[Box]) -> list[Box]:
    """A detector often finds a person's upper half as a second person."""

    def is_double(box: Box) -> bool:
        larger = (each for each in boxes if each.name == PERSON and area(each.corners) > area(box.corners))
        return box.name == PERSON and any(_share_inside(box.corners, each.corners) > 0.8 for each in larger)

    return [box for box in boxes if not is_double(box)]


def is_an_arm(track: Track, frames: Mapping[int, Sequence[Box]]) -> bool:
    whole = (_is_whole_person(box, frames[frame]) for frame, box in track.boxes.items())
    return track.name == PERSON and not any(whole)


def side_holding(name: str, frames: Iterable[Sequence[Box]]) -> Side | None:
    """The wearer's hands that touch a box of that name, or else the only hand in view."""
    votes: Counter[Side] = Counter()
    for boxes in frames:
        hands = sorted((hand.corners for hand in own_hands(boxes)[:2]), key=centre)
        things = [box.corners for box in boxes if box.name == name]
        touch = [any(gap(hand, thing) < _TOUCHING for thing in things) for hand in hands]
        if len(hands) == 1:
            votes["left" if centre(hands[0])[0] < _LEFT_OF else "right"] += 1
        elif any(touch):
            votes["both" if all(touch) else "left" if touch[0] else "right"] += 1
    return next(iter(votes)) if len(votes) == 1 else None


def _is_whole_person(box: Box, boxes: Sequence[Box]) -> bool:
    """Not just the wearer's arm: it has a face, stands clear of the edges, or fills the height."""
    has_face = any(other.name == FACE and _share_inside(other.corners, box.corners) > 0.8 for other in boxes)
    left, top, right, bottom = box.corners
    stands_clear = bottom < _EDGE and left > 1 - _EDGE and right < _EDGE
    return box.name == PERSON and (has_face or stands_clear or (top < 0.25 and right - left < 0.6))


def own_hands(boxes: Sequence[Box]) -> list[Box]:
    """Clearest first. A detector that knows no hands calls an arm a person."""
    people = [box for box in boxes if _is_whole_person(box, boxes)]
    hands = [box for box in boxes if box.name == HAND]
    hands = hands or [box for box in boxes if box.name == PERSON and box not in people]
    return [h for h in hands if not any(_share_inside(h.corners, each.corners) > 0.5 for each in people)]


def _share_inside(box: Corners, other: Corners) -> float:
    shared = (max(box[0], other[0]), max(box[1], other[1]), min(box[2], other[2]), min(box[3], other[3]))
    return area(shared) / max(area(box), 1e-9)
