"""What the detector's boxes say about hands: whose they are, and which holds a thing."""

from collections import Counter
from collections.abc import Iterable, Sequence

from vidloci.core import Corners
from vidloci.models import FACE, HAND, PERSON, Box
from vidloci.palace._graph import Side
from vidloci.palace.build._objects import area, centre, gap

WEARER = "hands"
# Sizes are shares of the picture's side. They were set by looking at ego.
_MARGIN = 0.03  # A person's box this far from the sides and the bottom is not the wearer's arm.
_UPRIGHT_TOP = 0.25  # Nor is one that reaches this high, and is narrow.
_UPRIGHT_WIDTH = 0.6
_DOUBLE_SHARE = 0.8  # of a person's box that lies in a larger one
_LEFT_HAND_UNTIL = 0.4
_TOUCHING = 0.02


class Scene:
    """The boxes of one frame."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        self.boxes = [box for box in boxes if not self._is_double(box, boxes)]
        self.people = [box for box in self.boxes if box.name == PERSON and self._is_whole(box)]

    @property
    def own_hands(self) -> list[Box]:
        """Return the wearer's hands, clearest first. A detector that knows no hands calls an arm a person."""
        hands = [box for box in self.boxes if box.name == HAND]
        arms = [box for box in self.boxes if box.name == PERSON and box not in self.people]
        return [hand for hand in hands or arms if not any(_is_in(hand, each) for each in self.people)]

    def side_holding(self, name: str) -> Side | None:
        """Return the wearer's hands that touch a box of that name, or else the only hand in view."""
        hands = sorted((hand.corners for hand in self.own_hands[:2]), key=centre)
        if len(hands) == 1:
            return "left" if centre(hands[0])[0] < _LEFT_HAND_UNTIL else "right"
        things = [box.corners for box in self.boxes if box.name == name]
        touch = [any(gap(hand, thing) < _TOUCHING for thing in things) for hand in hands]
        if not any(touch):
            return None
        return "both" if all(touch) else "left" if touch[0] else "right"

    def _is_double(self, box: Box, boxes: Sequence[Box]) -> bool:
        # A detector often finds a person's upper half as a second person.
        larger = (each for each in boxes if each.name == PERSON and area(each.corners) > area(box.corners))
        shares = (_share_inside(box.corners, each.corners) for each in larger)
        return box.name == PERSON and max(shares, default=0) > _DOUBLE_SHARE

    def _is_whole(self, person: Box) -> bool:
        """Tell a whole person from the wearer's arm, by a face, clear edges, or the full height."""
        left, top, right, bottom = person.corners
        has_face = any(box.name == FACE and _is_in(box, person) for box in self.boxes)
        stands_clear = min(left, 1 - right, 1 - bottom) > _MARGIN
        is_upright = top < _UPRIGHT_TOP and right - left < _UPRIGHT_WIDTH
        return has_face or stands_clear or is_upright


def is_first_person(scenes: Sequence[Scene]) -> bool:
    # The camera's wearer shows as hands that belong to nobody in view.
    return sum(bool(scene.own_hands) for scene in scenes) >= sum(bool(scene.people) for scene in scenes)


def side_holding(name: str, scenes: Iterable[Scene]) -> Side | None:
    """Return the side on which all the frames that show one agree, or None."""
    votes = Counter(filter(None, (scene.side_holding(name) for scene in scenes)))
    return next(iter(votes)) if len(votes) == 1 else None


def _is_in(part: Box, whole: Box) -> bool:
    x, y = centre(part.corners)
    left, top, right, bottom = whole.corners
    return left <= x <= right and top <= y <= bottom


def _share_inside(box: Corners, other: Corners) -> float:
    shared = (max(box[0], other[0]), max(box[1], other[1]), min(box[2], other[2]), min(box[3], other[3]))
    return area(shared) / max(area(box), 1e-9)
