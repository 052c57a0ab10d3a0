"""Layer 3 (VideoMindPalace, sections 3.3 and 8.2): group zones into rooms, and find how they lie.

`group_rooms` groups the zones. `Layout` gives directions and distances from camera poses.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import get_args

import numpy as np
from scipy.special import softmax

from vidloci.core import Floats, Indices
from vidloci.data import Trajectory
from vidloci.palace._graph import Direction, Distance, Edge, Id

_LEVELS = (0.1, 0.2, 0.4, 0.7)  # of distance: the paper's, as shares of the greatest
_TIE_BREAK = 0.02  # settles which way is up for a camera that never turned
# These were chosen on ego.
_LEAST_FACING = 0.3  # the length of the mean of a zone's unit headings, below which it faces no one way
_CLEAR_KIND = 0.5  # the chance from which a room is of one kind
_TIE = (
    0.13  # Neighbours share a room if their chance of one kind, times the passes between them, reaches this.
)
_LEAST_ROOM_S = 8.0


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

    def __init__(self, labels: Indices, poses: Trajectory | None, reach: float) -> None:
        self.labels = labels
        self._centres: dict[int, Floats] = {}
        self._facing: dict[int, Floats] = {}
        if poses is not None and poses.known.any():
            points, headings = gaze_points(poses, reach)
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
        passes = {pair for a, b in pairwise(self.labels.tolist()) if a != b for pair in ((a, b), (b, a))}
        return tuple(
            Edge(origin=ids[a], to=ids[b], direction=self._direction(a, b), distance=self._distance(a, b))
            for a, b in sorted(passes)
        )

    def _direction(self, start: int, end: int) -> Direction | None:
        if not self._has(start, end) or np.linalg.norm(self._facing[start]) < _LEAST_FACING:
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


def group_rooms(logits: Floats, zone_labels: Indices, seconds: Floats) -> Indices:
    """Give each zone's room, from its logit for each kind of room. Rooms are numbered in order of entry.

    Neighbours are joined by how alike their kinds are, and by how often the camera passed between them.
    Two whose kinds are both unclear are not claimed to be two rooms.
    `seconds` has the time spent in each zone.
    """
    room_of = np.arange(len(logits))
    changes = [(a, b) for a, b in pairwise(zone_labels.tolist()) if a != b]

    def chances(room: int) -> Floats:
        members = room_of == room
        return softmax(np.average(logits[members], axis=0, weights=np.sqrt(seconds[members])))

    while True:
        passes = Counter(tuple(sorted(room_of[[a, b]])) for a, b in changes if room_of[a] != room_of[b])
        ties = {(a, b): count * chances(a) @ chances(b) for (a, b), count in passes.items()}
        if max(ties.values(), default=0) < _TIE:
            is_brief = np.bincount(room_of, seconds) < _LEAST_ROOM_S
            ties = {
                pair: tie
                for pair, tie in ties.items()
                if is_brief[list(pair)].any() or all(chances(room).max() < _CLEAR_KIND for room in pair)
            }
        if not ties:
            break
        kept, gone = max(ties, key=ties.__getitem__)
        room_of[room_of == gone] = kept
    return np.unique(room_of, return_inverse=True)[1]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
