"""Directions and distances from camera poses, in terms that no choice of world frame can change."""

from collections.abc import Sequence
from itertools import pairwise
from typing import get_args

import numpy as np

from vidloci.core import Floats, Indices
from vidloci.data import Trajectory
from vidloci.palace._nodes import Direction, Distance, Edge, Id

_LEVELS = (0.1, 0.2, 0.4, 0.7)  # the paper's, as shares of the greatest distance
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
    """Where groups of frames lie: zones, or rooms. Without poses, every answer is None."""

    def __init__(self, labels: Indices, poses: Trajectory | None) -> None:
        self._labels = labels
        self._centres: dict[int, Floats] = {}
        self._facing: dict[int, Floats] = {}
        if poses is not None and poses.known.any():
            points, headings = gaze_points(poses)
            for label in np.unique(labels[poses.known]).tolist():
                members = poses.known & (labels == label)
                self._centres[label], self._facing[label] = points[members].mean(0), headings[members].mean(0)
            centred = points[poses.known] - points[poses.known].mean(0)
            self._width = max(float(np.ptp(centred @ np.linalg.svd(centred, False)[2][0])), 1e-9)

    def position(self, label: int) -> tuple[float, float] | None:
        if label not in self._centres:
            return None
        right, ahead = (self._seen_from(min(self._centres), label) / self._width).tolist()
        return round(right, 2) + 0.0, round(ahead, 2) + 0.0

    def edges(self, ids: Sequence[Id]) -> tuple[Edge, ...]:
        """Both ways, wherever the camera passed from one group to another."""
        passes = {pair for a, b in pairwise(self._labels.tolist()) if a != b for pair in ((a, b), (b, a))}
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
        (x, y), offset = _unit(self._facing[start]), self._centres[end] - self._centres[start]
        return np.array([offset @ (y, -x), offset @ (x, y)])


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
