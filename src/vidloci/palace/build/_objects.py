"""Track things and people, know them when they come back, and say where each was and beside what."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from vidloci.core import Corners, Floats
from vidloci.models import FACE, HAND, PERSON, Box, open_tracker
from vidloci.palace._graph import Id, Placement, Relation, Sighting, Thing
from vidloci.palace.build._sampling import Sampling

ZoneOf = Callable[[int, int], Id]
"""The zone of most of the frames from a first to a last."""

# These were set by looking at ego.
_SAME_THING = 0.7  # the cosine from which a thing that comes back gets its old id
_REJOIN_S = 5.0  # the longest gap within one sighting
_BESIDE = 0.15  # the widest gap between neighbours, as a share of the picture
_MOST_VIEWS = 16  # that are remembered of one thing
_FURNITURE = {"dining table", *"table desk counter shelf bench bed sofa couch chair stove".split()}
_SUPPORTS = _FURNITURE | {"stool", "tray", "plate", "cutting board", "rug"}
WORKED_AT = _FURNITURE | {"sink", "window", "rug"}  # they fill the view whatever is in hand
_FIXTURES = {PERSON, *"sink faucet tap door drawer window fridge oven microwave dishwasher machine".split()}


@dataclass(frozen=True, eq=False)
class Track:
    name: str
    boxes: dict[int, Box]
    """By frame, in order."""

    @property
    def clearest(self) -> tuple[int, Corners]:
        frame = max(self.boxes, key=lambda frame: self.boxes[frame].score)
        return frame, self.boxes[frame].corners


def stands_alone(name: str) -> bool:
    """It is never carried, and lies on nothing. A captioner's names are free, so the last word decides."""
    return name.split()[-1] in _FURNITURE | _FIXTURES


def follow(frames: Sequence[Sequence[Box]]) -> list[Track]:
    """People are tracked apart from things, so that a track never passes from one to the other."""
    tracks: dict[tuple[bool, int], dict[int, Box]] = defaultdict(dict)
    for people in (True, False):
        tracker = open_tracker()
        for frame, boxes in enumerate(frames):
            kind = [box for box in boxes if box.name not in (HAND, FACE) and (box.name == PERSON) == people]
            for number, box in tracker.update(kind).items():
                tracks[people, number][frame] = box
    lasting = [boxes for boxes in tracks.values() if len(boxes) > 1]
    return [Track(_commonest_name(boxes), boxes) for boxes in sorted(lasting, key=min)]


def follow_looks(looks: Mapping[int, Sequence[Box]]) -> list[Track]:
    # The detector saw only these frames, so no track goes on across a longer gap than one frame.
    frames = np.array(sorted(looks), int)
    tracks = []
    for run in np.split(frames, np.flatnonzero(np.diff(frames) > 2) + 1) if looks else ():
        for track in follow([looks[frame] for frame in run]):
            tracks.append(Track(track.name, {int(run[n]): box for n, box in track.boxes.items()}))
    return tracks


def _commonest_name(boxes: dict[int, Box]) -> str:
    votes: dict[str, float] = defaultdict(float)
    for box in boxes.values():
        votes[box.name] += box.score
    return max(votes, key=votes.__getitem__)


@dataclass
class _Identity:
    id: str
    embeddings: list[Floats] = field(default_factory=list)
    times_s: set[float] = field(default_factory=set)

    def similarity(self, embedding: Floats) -> float:
        return float((np.stack(self.embeddings) @ embedding).max())


class Gallery:
    """Re-identification: gives a thing the id that it had when it was last in view."""

    def __init__(self) -> None:
        self._known: dict[str, list[_Identity]] = defaultdict(list)

    def identify(self, name: str, embedding: Floats, times_s: set[float]) -> str:
        """Return the most alike thing of that name that was not elsewhere at these times, or a new one."""
        free = [known for known in self._known[name] if not known.times_s & times_s]
        best = max(free, key=lambda known: known.similarity(embedding), default=None)
        if best is None or best.similarity(embedding) < _SAME_THING:
            best = _Identity(f"{name} {len(self._known[name]) + 1}")
            self._known[name].append(best)
        best.embeddings = [*best.embeddings, embedding][-_MOST_VIEWS:]
        best.times_s |= times_s
        return best.id

    def likeliest(self, name: str, embedding: Floats) -> str:
        """Return the most alike thing of that name, however unlike.

        There is a new one only if there is none.
        """
        best = max(self._known[name], key=lambda known: known.similarity(embedding), default=None)
        return best.id if best else self.identify(name, embedding, set())


def describe_things(ids: dict[Track, str], sampling: Sampling, zone_of: ZoneOf) -> dict[str, Thing]:
    in_frame: dict[int, list[Track]] = defaultdict(list)
    for track in ids:
        for frame in track.boxes:
            in_frame[frame].append(track)
    sightings: dict[str, list[Sighting]] = defaultdict(list)
    for track, key in ids.items():
        # A thing that is carried is seen in each zone on its way.
        for zone, run in groupby(track.boxes, lambda frame: zone_of(frame, frame)):
            frames = list(run)
            start_s, end_s = sampling.span(frames[0], frames[-1])
            last = [n for n in frames if sampling.times_s[n] >= end_s - _REJOIN_S]
            neighbours = _neighbours(track, last, in_frame).items()
            relations = tuple(Relation(relation=kind, object_id=ids[other]) for kind, other in neighbours)
            seen = Sighting(zone=zone, start_s=start_s, end_s=end_s, relations=relations)
            _add(sightings[key], seen)
    return {key: Thing(id=key, name=each.name, sightings=tuple(sightings[key])) for each, key in ids.items()}


def _add(sightings: list[Sighting], seen: Sighting) -> None:
    """Joined to the last one, if that ended a moment ago in the same zone."""
    if sightings and sightings[-1].zone == seen.zone and seen.start_s - sightings[-1].end_s <= _REJOIN_S:
        before = sightings.pop()
        times = {"start_s": min(before.start_s, seen.start_s), "end_s": max(before.end_s, seen.end_s)}
        seen = seen.model_copy(update=times | {"relations": seen.relations or before.relations})
    sightings.append(seen)


def _neighbours(track: Track, frames: list[int], in_frame: dict[int, list[Track]]) -> dict[Placement, Track]:
    """Return the nearest thing on each side and below, in the last of the frames that has any."""
    found: dict[Placement, Track] = {}
    for frame in reversed(frames):
        box = track.boxes[frame].corners
        others = [other for other in in_frame[frame] if other.name not in (track.name, PERSON)]
        for other in sorted(others, key=lambda other: gap(box, other.boxes[frame].corners)):
            kind = relation(box, other.boxes[frame].corners, other.name)
            if kind and not (kind == "on" and stands_alone(track.name)):
                found.setdefault(kind, other)
        if found:
            break
    return dict(sorted(found.items(), key=lambda item: item[0] != "on"))


def relation(box: Corners, other: Corners, other_name: str) -> Placement | None:
    """Return where a thing is from another, as the camera sees them."""
    x = centre(box)[0]
    other_x = centre(other)[0]
    rests_within = other[0] < x < other[2] and other[1] < box[3] <= other[3]
    if rests_within and area(other) > 2 * area(box):
        return "on" if other_name in _SUPPORTS else None
    level = min(box[3], other[3]) > max(box[1], other[1])
    apart = not (other[0] < x < other[2] or box[0] < other_x < box[2])
    if level and apart and gap(box, other) <= _BESIDE:
        return "right of" if x > other_x else "left of"
    return None


def centre(box: Corners) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def area(box: Corners) -> float:
    return max(0.0, box[2] - box[0]) * max(0.0, box[3] - box[1])


def gap(box: Corners, other: Corners) -> float:
    return max(0.0, box[0] - other[2], other[0] - box[2], box[1] - other[3], other[1] - box[3])
