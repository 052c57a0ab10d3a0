"""Layer 3 (VideoMindPalace, sections 3.3 and 8.2): group zones into rooms, and find how they lie.

`describe_places` names the zones and groups them. `Layout` gives directions and distances from camera poses.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import get_args

import numpy as np
from scipy.special import softmax

from vidloci.core import Floats, Indices, Span, TuningConfig
from vidloci.data import Trajectory
from vidloci.models import Encoder
from vidloci.palace._graph import Direction, Distance, Edge, Id, Room, Zone
from vidloci.palace.build._sampling import shipped_words, zero_shot_logits

_LEVELS = (0.1, 0.2, 0.4, 0.7)  # of distance: the paper's, as shares of the greatest
_TIE_BREAK = 0.02  # settles which way is up for a camera that never turned


def gaze_points(poses: Trajectory, reach: float) -> tuple[Floats, Floats]:
    """Return each pose's point of gaze on the floor plan, in radii of the trajectory, and its heading.

    That point is `reach` ahead of the camera. The plan's first axis is to the right of its second.
    Unknown poses stay NaN.
    """
    known = poses.known
    right, down, _ = poses.rotations.transpose(2, 0, 1)
    # A camera's sideways axis stays level however it looks up or down, so up is what that axis avoids.
    mean_down = down[known].mean(0)
    scatter = right[known].T @ right[known] / known.sum() - _TIE_BREAK * np.outer(mean_down, mean_down)
    up = np.linalg.eigh(scatter)[1][:, 0]
    up *= -np.sign(up @ mean_down) or 1
    across = _unit(np.cross(np.eye(3)[np.abs(up).argmin()], up))
    plan = np.column_stack([across, np.cross(up, across)])
    positions = (poses.positions - poses.positions[known].mean(0)) @ plan
    radius = np.sqrt(np.square(positions[known]).sum(1).mean())
    # Ahead is square to the sideways axis, which holds even when the camera points at the floor.
    headings = _unit(np.cross(up, right) @ plan)
    moved = radius > 1e-9 * max(1.0, np.abs(poses.positions[known]).max())
    return (positions / radius if moved else positions * 0) + reach * headings, headings


class Layout:
    """Where zones or rooms lie, whatever the poses' world frame. Without poses, every answer is None."""

    def __init__(
        self, labels: Indices, poses: Trajectory | None, tuning: TuningConfig, cuts: Sequence[int] = ()
    ) -> None:
        """`cuts` are the frames at which another recording starts."""
        self.labels = labels
        self._cuts = cuts
        self._least_facing = tuning.least_facing
        self._centres: dict[int, Floats] = {}
        self._facing: dict[int, Floats] = {}
        if poses is not None and poses.known.any():
            points, headings = gaze_points(poses, tuning.reach)
            for label in np.unique(labels[poses.known]).tolist():
                members = poses.known & (labels == label)
                self._centres[label] = points[members].mean(0)
                self._facing[label] = headings[members].mean(0)
            centred = points[poses.known] - points[poses.known].mean(0)
            longest_axis = np.linalg.svd(centred, full_matrices=False).Vh[0]
            self._width = max(float(np.ptp(centred @ longest_axis)), 1e-9)

    def position(self, label: int) -> tuple[float, float] | None:
        if label not in self._centres:
            return None
        right, ahead = (self._seen_from(min(self._centres), label) / self._width).tolist()
        return round(right, 2) + 0.0, round(ahead, 2) + 0.0  # adding zero turns -0.0 into 0.0

    def edges(self, ids: Sequence[Id]) -> tuple[Edge, ...]:
        """Link groups both ways, wherever the camera passed from one group to another."""
        steps = (step for part in np.split(self.labels, self._cuts) for step in pairwise(part.tolist()))
        passes = {pair for a, b in steps if a != b for pair in ((a, b), (b, a))}
        return tuple(
            Edge(origin=ids[a], to=ids[b], direction=self._direction(a, b), distance=self._distance(a, b))
            for a, b in sorted(passes)
        )

    def _direction(self, start: int, end: int) -> Direction | None:
        if not self._has(start, end) or np.linalg.norm(self._facing[start]) < self._least_facing:
            return None
        right, ahead = self._seen_from(start, end)
        if abs(right) >= abs(ahead):
            return "right" if right > 0 else "left"
        return "in front" if ahead > 0 else "behind"

    def _distance(self, start: int, end: int) -> Distance | None:
        if not self._has(start, end):
            return None
        share = np.linalg.norm(self._centres[end] - self._centres[start]) / self._width
        return get_args(Distance)[int(np.searchsorted(_LEVELS, share, side="right"))]

    def _has(self, *labels: int) -> bool:
        return all(label in self._centres for label in labels)

    def _seen_from(self, start: int, end: int) -> Floats:
        """Return the offset to the right and ahead, for someone who faces as the camera did in `start`."""
        x, y = _unit(self._facing[start])
        offset = self._centres[end] - self._centres[start]
        return np.array([offset @ (y, -x), offset @ (x, y)])


def describe_places(
    visits: Mapping[int, Sequence[Span]],
    layout: Layout,
    embeddings: Floats,
    encoder: Encoder,
    seen_as: Sequence[tuple[str | None, str | None]],
    tuning: TuningConfig,
) -> tuple[tuple[Zone, ...], tuple[Room, ...]]:
    """`embeddings` has each zone's mean. `seen_as` has the name and room that a captioner gave it, if any."""
    words = shipped_words("rooms")
    room_logits = zero_shot_logits(encoder, embeddings, "a photo taken in a {}.", words)
    seconds = np.array([sum(end_s - start_s for start_s, end_s in visits[n]) for n in range(len(embeddings))])
    room_of, kinds = group_rooms(room_logits, layout.labels, seconds, tuning)
    room_names = ["room" if kind is None else words[kind] for kind in kinds]
    for zone in np.argsort(seconds).tolist():
        room_names[room_of[zone]] = seen_as[zone][1] or room_names[room_of[zone]]
    rooms = tuple(Room(id=f"r{n + 1}", name=name) for n, name in enumerate(_numbered(room_names)))
    own_names = _name_zones(encoder, embeddings, tuning.zone_named_from)
    names = [given or own for (given, _), own in zip(seen_as, own_names, strict=True)]
    zones = tuple(
        Zone(
            id=f"z{n + 1}",
            name=name,
            room=rooms[room_of[n]].id,
            visits=tuple(visits[n]),
            position=layout.position(n),
        )
        for n, name in enumerate(_numbered(names))
    )
    return zones, rooms


def group_rooms(
    logits: Floats, zone_labels: Indices, seconds: Floats, tuning: TuningConfig
) -> tuple[list[int], list[int | None]]:
    """Group zones into rooms, numbered in order of entry, and give each room's kind if it is clear.

    Neighbours are joined by how alike their kinds are, and by how often the camera passed between them.
    Two whose kinds are both unclear are not claimed to be two rooms.
    `seconds` has the time spent in each zone.
    """
    room_of = np.arange(len(logits))
    changes = [(a, b) for a, b in pairwise(zone_labels.tolist()) if a != b]

    def chances(room: int) -> Floats:
        members = room_of == room
        return softmax(np.average(logits[members], axis=0, weights=np.sqrt(seconds[members])))

    def kind(room: int) -> int | None:
        return int(chances(room).argmax()) if chances(room).max() >= tuning.room_named_from else None

    while True:
        passes = Counter(tuple(sorted(room_of[[a, b]])) for a, b in changes if room_of[a] != room_of[b])
        ties = {(a, b): count * chances(a) @ chances(b) for (a, b), count in passes.items()}
        if max(ties.values(), default=0) < tuning.room_tie:
            is_brief = np.bincount(room_of, seconds) < tuning.least_room_s
            ties = {
                pair: tie
                for pair, tie in ties.items()
                if is_brief[list(pair)].any() or all(kind(room) is None for room in pair)
            }
        if not ties:
            break
        kept, gone = max(ties, key=ties.__getitem__)
        room_of[room_of == gone] = kept
    rooms, numbers = np.unique(room_of, return_inverse=True)
    return numbers.tolist(), list(map(kind, rooms))


def _name_zones(encoder: Encoder, embeddings: Floats, named_from: float) -> list[str]:
    words = shipped_words("places")
    chances = softmax(zero_shot_logits(encoder, embeddings, "a photo of a {}.", words), axis=1)
    return [words[each.argmax()] if each.max() >= named_from else "place" for each in chances]


def _numbered(names: list[str]) -> list[str]:
    counts = [names[: n + 1].count(name) for n, name in enumerate(names)]
    return [name if count == 1 else f"{name} {count}" for name, count in zip(names, counts, strict=True)]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
