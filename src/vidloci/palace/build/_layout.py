"""Layer 3: name the zones, group them into rooms, and find from the camera's poses how they lie."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import get_args

import numpy as np
from scipy.special import softmax

from vidloci.core import WHOLE, Floats, Indices
from vidloci.data import Trajectory
from vidloci.models import Encoder
from vidloci.palace._graph import Direction, Distance, Edge, Id, Room, Zone
from vidloci.palace.build._sampling import Sampling, shipped_words, zero_shot_logits

_VIEWS = 5  # of each zone, to name it by
_LEAST_TIE = 0.13  # the chance that two neighbours are of one kind, times the passes between them
_NAMED_FROM = 0.3  # a close view of a wall or a screen says little about its room
_LEVELS = (0.1, 0.2, 0.4, 0.7)  # of distance: the paper's, as shares of the greatest
_REACH = 0.5  # how far ahead of the camera its zone lies, in radii of the trajectory
_UPRIGHT_TRUST = 0.02
_AMBIGUOUS_FACING = 0.3  # the length of a mean of unit headings, below which the camera faced all ways


def gaze_points(poses: Trajectory) -> tuple[Floats, Floats]:
    """On the floor plan, for each pose: the point looked at, in radii of the trajectory, and the heading.

    The plan's first axis is to the right of its second. Unknown poses stay NaN.
    """
    known = poses.known
    right, down, _ = poses.rotations.transpose(2, 0, 1)
    # A camera's sideways axis stays level however it looks up or down, so up is what that axis avoids.
    mean_down = down[known].mean(0)
    scatter = right[known].T @ right[known] / known.sum() - _UPRIGHT_TRUST * np.outer(mean_down, mean_down)
    up = np.linalg.eigh(scatter)[1][:, 0]
    up *= -np.sign(up @ mean_down) or 1
    across = _unit(np.cross(np.eye(3)[np.abs(up).argmin()], up))
    plan = np.column_stack([across, np.cross(up, across)])
    positions = (poses.positions - poses.positions[known].mean(0)) @ plan
    radius = np.sqrt(np.square(positions[known]).sum(1).mean())
    # Ahead is square to the sideways axis, which holds even when the camera points at the floor.
    headings = _unit(np.cross(up, right) @ plan)
    moved = radius > 1e-9 * max(1.0, np.abs(poses.positions[known]).max())
    return (positions / radius if moved else positions * 0) + _REACH * headings, headings


class Layout:
    """Where zones or rooms lie, whatever the poses' world frame. Without poses, every answer is None."""

    def __init__(self, labels: Indices, poses: Trajectory | None) -> None:
        self.labels = labels
        self._centres: dict[int, Floats] = {}
        self._facing: dict[int, Floats] = {}
        if poses is not None and poses.known.any():
            points, headings = gaze_points(poses)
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
        """Both ways, wherever the camera passed from one group to another."""
        passes = {pair for a, b in pairwise(self.labels.tolist()) if a != b for pair in ((a, b), (b, a))}
        return tuple(
            Edge(origin=ids[a], to=ids[b], direction=self._direction(a, b), distance=self._distance(a, b))
            for a, b in sorted(passes)
        )

    def _direction(self, start: int, end: int) -> Direction | None:
        if not self._has(start, end) or np.linalg.norm(self._facing[start]) < _AMBIGUOUS_FACING:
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
        """To the right and ahead, for someone who faces as the camera did in `start`."""
        x, y = _unit(self._facing[start])
        offset = self._centres[end] - self._centres[start]
        return np.array([offset @ (y, -x), offset @ (x, y)])


def embed_zones(sampling: Sampling, features: Floats, labels: Indices) -> Floats:
    """Each zone's mean embedding, over its most typical frame in each part of its time."""
    views = [_typical_frames(features, np.flatnonzero(labels == zone)) for zone in range(labels.max() + 1)]
    embeddings = iter(sampling.embed([(frame, WHOLE) for frames in views for frame in frames]))
    return np.stack([np.mean([next(embeddings) for _ in frames], axis=0) for frames in views])


def describe_places(
    sampling: Sampling, layout: Layout, embeddings: Floats, encoder: Encoder
) -> tuple[tuple[Zone, ...], tuple[Room, ...]]:
    words = shipped_words("rooms")
    room_logits = zero_shot_logits(encoder, embeddings, "a photo taken in a {}.", words)
    room_of, kinds = group_rooms(room_logits, layout.labels)
    room_names = _numbered(["room" if kind is None else words[kind] for kind in kinds])
    rooms = tuple(Room(id=f"r{n + 1}", name=name) for n, name in enumerate(room_names))
    visits = defaultdict(list)
    for zone, run in groupby(range(len(layout.labels)), layout.labels.__getitem__):
        frames = list(run)
        visits[zone].append(sampling.span(frames[0], frames[-1]))
    zones = tuple(
        Zone(
            id=f"z{n + 1}",
            name=name,
            room=rooms[room_of[n]].id,
            visits=tuple(visits[n]),
            position=layout.position(n),
        )
        for n, name in enumerate(_name_zones(encoder, embeddings, layout.labels))
    )
    return zones, rooms


def group_rooms(logits: Floats, zone_labels: Indices) -> tuple[list[int], list[int | None]]:
    """From zones x kinds of room: each zone's room, in order of entry, and each room's kind if clear.

    Neighbours are joined by how alike their kinds are, and by how often the camera passed between them.
    """
    sizes = np.bincount(zone_labels)
    room_of = np.arange(len(logits))
    changes = [(a, b) for a, b in pairwise(zone_labels.tolist()) if a != b]

    def chances(room: int) -> Floats:
        members = room_of == room
        return softmax(np.average(logits[members], axis=0, weights=np.sqrt(sizes[members])))

    while True:
        passes = Counter(tuple(sorted(room_of[[a, b]])) for a, b in changes if room_of[a] != room_of[b])
        ties = {(a, b): count * chances(a) @ chances(b) for (a, b), count in passes.items()}
        if max(ties.values(), default=0) < _LEAST_TIE:
            break
        kept, gone = max(ties, key=ties.__getitem__)
        room_of[room_of == gone] = kept
    rooms, numbers = np.unique(room_of, return_inverse=True)
    kinds = [int(each.argmax()) if each.max() >= _NAMED_FROM else None for each in map(chances, rooms)]
    return numbers.tolist(), kinds


def _typical_frames(features: Floats, members: Indices) -> list[int]:
    parts = np.array_split(members, min(_VIEWS, len(members)))
    centre = features[members].mean(0)
    return [int(part[(features[part] @ centre).argmax()]) for part in parts]


def _name_zones(encoder: Encoder, embeddings: Floats, labels: Indices) -> list[str]:
    """The busiest zone keeps a shared name, and the others add their second best."""
    words = shipped_words("places")
    ranked = np.argsort(-zero_shot_logits(encoder, embeddings, "a photo of a {}.", words), axis=1)
    names: dict[int, str] = {}
    for zone in np.argsort(-np.bincount(labels), kind="stable").tolist():
        best, second = (words[n] for n in ranked[zone, :2])
        names[zone] = f"{best} by the {second}" if best in names.values() else best
    return _numbered([names[zone] for zone in sorted(names)])


def _numbered(names: list[str]) -> list[str]:
    counts = [names[: n + 1].count(name) for n, name in enumerate(names)]
    return [name if count == 1 else f"{name} {count}" for name, count in zip(names, counts, strict=True)]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
