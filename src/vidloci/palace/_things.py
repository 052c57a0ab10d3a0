"""Turn tracks into the graph's objects, each with where it was and what it was beside."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np

from vidloci.core import Floats
from vidloci.models import PERSON, Corners
from vidloci.palace._boxes import area, centre, gap
from vidloci.palace._nodes import Id, Placement, Relation, Sighting, Thing
from vidloci.palace._recording import Sampling
from vidloci.palace._tracks import Track

_AGREEING_RANK = 3
_NEAR = 0.15  # of the picture
_FURNITURE = {
    "table",
    "dining table",
    "desk",
    "counter",
    "shelf",
    "bench",
    "bed",
    "sofa",
    "couch",
    "chair",
    "stove",
}
_SUPPORTS = _FURNITURE | {"stool", "tray", "plate", "cutting board", "rug"}
_STANDS_ALONE = _FURNITURE | {"sink", "door", "cabinet door", "fridge door", "drawer", "window", PERSON}
_REJOIN_S = 5.0


def confirm(tracks: Sequence[Track], logits: Floats, words: Sequence[str]) -> list[bool]:
    """Whether the encoder, shown each track's crop, puts the detector's name among its first few."""
    top = [{words[n] for n in row} for row in np.argsort(-logits, axis=1)[:, :_AGREEING_RANK]]
    return [track.name in best or track.name not in words for track, best in zip(tracks, top, strict=True)]


def relation(box: Corners, other: Corners, other_name: str) -> Placement | None:
    """Where a thing is from another, as the camera sees them."""
    (x, _), (other_x, _) = centre(box), centre(other)
    rests_within = other[0] < x < other[2] and other[1] < box[3] <= other[3]
    if rests_within and area(other) > 2 * area(box):
        return "on" if other_name in _SUPPORTS else None
    level = min(box[3], other[3]) > max(box[1], other[1])
    apart = not (other[0] < x < other[2] or box[0] < other_x < box[2])
    if level and apart and gap(box, other) <= _NEAR:
        return "right of" if x > other_x else "left of"
    return None


def describe_things(
    ids: dict[Track, str], recording: Sampling, zone_of: Callable[[int, int], Id]
) -> dict[str, Thing]:
    in_frame: dict[int, list[Track]] = defaultdict(list)
    for track in ids:
        for frame in track.boxes:
            in_frame[frame].append(track)
    sightings: dict[str, list[Sighting]] = defaultdict(list)
    for track, name in ids.items():
        # A thing that is carried is seen in each zone on its way.
        for zone, run in groupby(track.boxes, lambda frame: zone_of(frame, frame)):
            frames = list(run)
            start_s, end_s = recording.span(frames[0], frames[-1])
            last = [frame for frame in frames if recording.times_s[frame] >= end_s - _REJOIN_S]
            neighbours = _neighbours(track, last, in_frame).items()
            relations = tuple(Relation(relation=kind, object_id=ids[other]) for kind, other in neighbours)
            _add(sightings[name], Sighting(zone=zone, start_s=start_s, end_s=end_s, relations=relations))
    return {
        name: Thing(id=name, name=track.name, sightings=tuple(sightings[name])) for track, name in ids.items()
    }


def _add(sightings: list[Sighting], seen: Sighting) -> None:
    """Joined to the last one, if that ended a moment ago in the same zone."""
    if sightings and sightings[-1].zone == seen.zone and seen.start_s - sightings[-1].end_s <= _REJOIN_S:
        before = sightings.pop()
        times = {"start_s": min(before.start_s, seen.start_s), "end_s": max(before.end_s, seen.end_s)}
        seen = seen.model_copy(update=times | {"relations": seen.relations or before.relations})
    sightings.append(seen)


def _neighbours(track: Track, frames: list[int], in_frame: dict[int, list[Track]]) -> dict[Placement, Track]:
    """The nearest thing on each side and below, in the last of the frames that has any."""
    for frame in reversed(frames):
        box, found = track.boxes[frame].corners, dict[Placement, Track]()
        others = [other for other in in_frame[frame] if other.name not in (track.name, PERSON)]
        for other in sorted(others, key=lambda other: gap(box, other.boxes[frame].corners)):
            kind = relation(box, other.boxes[frame].corners, other.name)
            if kind and not (kind == "on" and track.name in _STANDS_ALONE):
                found.setdefault(kind, other)
        if found:
            return dict(sorted(found.items(), key=lambda item: item[0] != "on"))
    return {}
