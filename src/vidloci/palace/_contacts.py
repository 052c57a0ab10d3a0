"""Where in each frame something may be being handled, and by whom."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vidloci.models import FACE, HAND, PERSON, Box, Corners
from vidloci.palace._boxes import centre, gap, share_inside, square_around
from vidloci.palace._nodes import Side
from vidloci.palace._tracks import Track

WEARER = "hands"
_CROP_SHARE = 0.55
_EDGE, _TOUCHING = 0.97, 0.02
_TOGETHER = 0.25  # hands this close share one crop, and so one object


@dataclass(frozen=True)
class Contact:
    frame: int
    subject: str
    side: Side | None
    crop: Corners
    touched: frozenset[str] = frozenset()
    """What the detector found in the crop, against a hand."""


def is_first_person(frames: Sequence[Sequence[Box]]) -> bool:
    """The camera's wearer shows as hands that belong to nobody in view."""
    with_people = sum(any(is_whole_person(box, boxes) for box in boxes) for boxes in frames)
    return sum(bool(_own_hands(boxes)) for boxes in frames) >= with_people


def wearer_contacts(frames: Sequence[Sequence[Box]], aspect: float) -> list[Contact]:
    contacts = []
    for frame, boxes in enumerate(frames):
        points = sorted(centre(hand.corners) for hand in _own_hands(boxes)[:2])
        sides: list[Side] = ["left", "right"]
        if len(points) == 1:
            sides = [
                "left" if points[0][0] < 0.4 else "right"
            ]  # a lone hand near the middle is mostly the right
        elif points and abs(points[0][0] - points[1][0]) * max(aspect, 1) < _TOGETHER:
            points, sides = [centre((*points[0], *points[1]))], ["both"]
        for (x, y), side in zip(points, sides, strict=False):
            # What a hand holds lies beyond its fingers, towards the middle of the view.
            beyond = (x + 0.3 * (0.5 - x), y + 0.3 * (0.45 - y))
            crop = square_around(beyond, _CROP_SHARE, aspect)
            contacts.append(Contact(frame, WEARER, side, crop, _touched(boxes, crop)))
    return contacts


def people_contacts(
    frames: Sequence[Sequence[Box]], people: dict[Track, str], aspect: float
) -> list[Contact]:
    """Around a person's clearest hand, or around all of them if none was found."""
    contacts = defaultdict(list)
    for track, name in people.items():
        for frame, person in track.boxes.items():
            crop, height = person.corners, person.corners[3] - person.corners[1]
            if hands := [b for b in frames[frame] if b.name == HAND and share_inside(b.corners, crop) > 0.3]:
                crop = square_around(centre(hands[0].corners), min(1, max(0.2, 0.6 * height)), aspect)
            contacts[frame].append(Contact(frame, name, None, crop, _touched(frames[frame], crop)))
    return [contact for frame in sorted(contacts) for contact in contacts[frame]]


def _touched(boxes: Sequence[Box], crop: Corners) -> frozenset[str]:
    hands = [box.corners for box in boxes if box.name == HAND]
    inside = (box for box in boxes if share_inside(box.corners, crop) > 0.6)
    return frozenset(box.name for box in inside if any(gap(box.corners, hand) < _TOUCHING for hand in hands))


def is_whole_person(box: Box, boxes: Sequence[Box]) -> bool:
    """Not just the wearer's arm: it has a face, stands clear of the edges, or fills the height."""
    has_face = any(other.name == FACE and share_inside(other.corners, box.corners) > 0.8 for other in boxes)
    left, top, right, bottom = box.corners
    stands_clear = bottom < _EDGE and left > 1 - _EDGE and right < _EDGE
    return box.name == PERSON and (has_face or stands_clear or (top < 0.25 and right - left < 0.6))


def _own_hands(boxes: Sequence[Box]) -> list[Box]:
    """Clearest first. A detector that knows no hands calls an arm a person."""
    people = [box for box in boxes if is_whole_person(box, boxes)]
    hands = [box for box in boxes if box.name == HAND]
    hands = hands or [box for box in boxes if box.name == PERSON and box not in people]
    return [
        hand for hand in hands if not any(share_inside(hand.corners, each.corners) > 0.5 for each in people)
    ]
