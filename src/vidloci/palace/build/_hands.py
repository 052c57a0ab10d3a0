"""Find where hands may be holding something, name it, and join those contacts into tracklets."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest

import numpy as np
from scipy.special import softmax

from vidloci.core import Corners, Floats
from vidloci.models import FACE, HAND, PERSON, Box
from vidloci.palace._graph import Side
from vidloci.palace.build._objects import Track, area, centre, gap

WEARER = "hands"
_CROP_SHARE = 0.55
_EDGE = 0.97
_TOUCHING = 0.02
_TOGETHER = 0.25  # hands this close share one crop, and so one object
_SMOOTHING_S = 0.6
_BACKDROP_SHARE = 0.35  # of a word's mean score, which the surroundings earn it whatever is in hand
_TOUCHED_LOG_ODDS = 3.0
_LEAST_CHANCE = 0.035
_REJOIN_S = 8.0
_LONGEST_S = 50.0  # longer tracklets are cut, so that each part gets its own verb and zone
_MOST_A_MINUTE = 14
_LEAST_EVIDENCE = 0.4  # a tracklet's chances, summed
# Hands work at these, and would name them in every crop.
_WORKED_AT = {"sink", "stove", "counter", "table", "desk", "shelf", "bed", "sofa", "rug"}


@dataclass(frozen=True)
class Contact:
    frame: int
    subject: str
    side: Side | None
    crop: Corners
    touched: frozenset[str] = frozenset()
    """What the detector found in the crop, against a hand."""


@dataclass(frozen=True, eq=False)
class HandTracklet:
    """The frames in which one subject handles one thing."""

    subject: str
    name: str
    side: Side | None
    frames: list[int]
    embedding: Floats
    confidence: float | None = None
    object_id: str | None = None
    """Set if its source has already told objects apart."""


def is_first_person(frames: Sequence[Sequence[Box]]) -> bool:
    """The camera's wearer shows as hands that belong to nobody in view."""
    with_people = sum(any(_is_whole_person(box, boxes) for box in boxes) for boxes in frames)
    return sum(bool(_own_hands(boxes)) for boxes in frames) >= with_people


def wearer_contacts(frames: Sequence[Sequence[Box]], aspect: float) -> list[Contact]:
    contacts = []
    for frame, boxes in enumerate(frames):
        points = sorted(centre(hand.corners) for hand in _own_hands(boxes)[:2])
        sides: list[Side] = ["left", "right"]
        if len(points) == 1:
            sides = ["left" if points[0][0] < 0.4 else "right"]  # one near the middle is mostly the right
        elif points and abs(points[0][0] - points[1][0]) * max(aspect, 1) < _TOGETHER:
            points = [centre((*points[0], *points[1]))]
            sides = ["both"]
        for (x, y), side in zip(points, sides, strict=False):
            # What a hand holds lies beyond its fingers, towards the middle of the view.
            beyond = (x + 0.3 * (0.5 - x), y + 0.3 * (0.45 - y))
            crop = _square_around(beyond, _CROP_SHARE, aspect)
            contacts.append(Contact(frame, WEARER, side, crop, _touched(boxes, crop)))
    return contacts


def people_contacts(
    frames: Sequence[Sequence[Box]], people: dict[Track, str], aspect: float
) -> list[Contact]:
    """Around a person's clearest hand, or around all of them if none was found."""
    contacts = []
    for track, name in people.items():
        for frame, person in track.boxes.items():
            crop = person.corners
            height = crop[3] - crop[1]
            if hands := [b for b in frames[frame] if b.name == HAND and _share_inside(b.corners, crop) > 0.3]:
                crop = _square_around(centre(hands[0].corners), min(1, max(0.2, 0.6 * height)), aspect)
            contacts.append(Contact(frame, name, None, crop, _touched(frames[frame], crop)))
    return sorted(contacts, key=lambda contact: contact.frame)


def is_an_arm(track: Track, frames: Sequence[Sequence[Box]]) -> bool:
    whole = (_is_whole_person(box, frames[frame]) for frame, box in track.boxes.items())
    return track.name == PERSON and not any(whole)


def _touched(boxes: Sequence[Box], crop: Corners) -> frozenset[str]:
    hands = [box.corners for box in boxes if box.name == HAND]
    inside = (box for box in boxes if _share_inside(box.corners, crop) > 0.6)
    return frozenset(box.name for box in inside if any(gap(box.corners, hand) < _TOUCHING for hand in hands))


def _is_whole_person(box: Box, boxes: Sequence[Box]) -> bool:
    """Not just the wearer's arm: it has a face, stands clear of the edges, or fills the height."""
    has_face = any(other.name == FACE and _share_inside(other.corners, box.corners) > 0.8 for other in boxes)
    left, top, right, bottom = box.corners
    stands_clear = bottom < _EDGE and left > 1 - _EDGE and right < _EDGE
    return box.name == PERSON and (has_face or stands_clear or (top < 0.25 and right - left < 0.6))


def _own_hands(boxes: Sequence[Box]) -> list[Box]:
    """Clearest first. A detector that knows no hands calls an arm a person."""
    people = [box for box in boxes if _is_whole_person(box, boxes)]
    hands = [box for box in boxes if box.name == HAND]
    hands = hands or [box for box in boxes if box.name == PERSON and box not in people]
    return [h for h in hands if not any(_share_inside(h.corners, each.corners) > 0.5 for each in people)]


def _share_inside(box: Corners, other: Corners) -> float:
    shared = (max(box[0], other[0]), max(box[1], other[1]), min(box[2], other[2]), min(box[3], other[3]))
    return area(shared) / max(area(box), 1e-9)


def _square_around(point: tuple[float, float], share: float, aspect: float) -> Corners:
    """A square of that share of the picture's short side, moved inside it. `aspect` is width over height."""
    width = share * min(1, 1 / aspect)
    height = share * min(1, aspect)
    left = min(max(point[0] - width / 2, 0), 1 - width)
    top = min(max(point[1] - height / 2, 0), 1 - height)
    return round(left, 3), round(top, 3), round(left + width, 3), round(top + height, 3)


def word_chances(
    contacts: Sequence[Contact], times_s: Floats, logits: Floats, words: Sequence[str]
) -> Floats:
    """Contacts x words, from the crops' logits, what the detector saw touched, and neighbours in time."""
    logits = logits + _TOUCHED_LOG_ODDS * np.array([[w in each.touched for w in words] for each in contacts])
    logits -= _BACKDROP_SHARE * logits.mean(0)
    contact_s = times_s[[contact.frame for contact in contacts]]
    smoothed = np.empty_like(logits)
    for n, contact in enumerate(contacts):
        nearby = range(*np.searchsorted(contact_s, contact_s[n] + np.array([-2, 2.001]) * _SMOOTHING_S))
        same = [other for other in nearby if _may_be_same_hand(contact, contacts[other])]
        weights = np.exp(-np.square((contact_s[same] - contact_s[n]) / _SMOOTHING_S))
        smoothed[n] = np.average(logits[same], 0, weights)
    if not set(words) <= _WORKED_AT:
        smoothed[:, [word in _WORKED_AT for word in words]] = -np.inf
    return softmax(smoothed, axis=1)


def find_tracklets(
    contacts: Sequence[Contact], times_s: Floats, chances: Floats, embeddings: Floats, words: Sequence[str]
) -> list[HandTracklet]:
    """Contacts are in time order. The tracklets with most evidence are kept, up to a limit a minute."""
    step_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 1.0
    frames = np.array([contact.frame for contact in contacts])
    runs = _runs(contacts, times_s[frames], chances, max(_REJOIN_S, 1.5 * step_s))
    most = max(1, int(_MOST_A_MINUTE * len(times_s) * step_s / 60))
    tracklets = []
    for evidence, subject, word, run in nlargest(most, runs):
        if evidence < _LEAST_EVIDENCE:
            break
        held = sorted(set(frames[run].tolist()))
        chance = chances[run, word]
        # One frame more than there were, so that a single glimpse cannot be sure.
        confidence = sum(chance[frames[run] == frame].max() for frame in held) / (held[-1] - held[0] + 2)
        side = _side([contacts[n] for n in run])
        clearest = embeddings[run[int(chance.argmax())]]
        tracklets.append(
            HandTracklet(subject, words[word], side, held, clearest, round(float(confidence), 2))
        )
    return sorted(tracklets, key=lambda tracklet: tracklet.frames[0])


def _runs(
    contacts: Sequence[Contact], contact_s: Floats, chances: Floats, most_pause_s: float
) -> Iterator[tuple[float, str, int, list[int]]]:
    """Each run of contacts in which one subject may hold one thing: evidence, subject, word and contacts."""
    runs: dict[tuple[str, int], list[list[int]]] = defaultdict(list)
    for n, word in zip(*np.nonzero(chances >= _LEAST_CHANCE), strict=True):
        own = runs[contacts[n].subject, word]
        ages_s = contact_s[n] - contact_s[own[-1]] if own else [np.inf]
        if ages_s[-1] > most_pause_s or ages_s[0] > _LONGEST_S:
            own.append([])
        own[-1].append(n)
    for (subject, word), own in runs.items():
        yield from ((float(chances[run, word].sum()), subject, word, run) for run in own)


def _may_be_same_hand(one: Contact, other: Contact) -> bool:
    return one.subject == other.subject and {one.side, other.side} != {"left", "right"}


def _side(contacts: Sequence[Contact]) -> Side | None:
    by_frame: dict[int, Side | None] = {}
    for contact in contacts:
        by_frame[contact.frame] = "both" if contact.side and contact.frame in by_frame else contact.side
    return Counter(by_frame.values()).most_common(1)[0][0]
