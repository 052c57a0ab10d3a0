"""Layer 2: embed each frame's place, and cluster the frames into zones."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.ndimage import gaussian_filter1d

from vidloci.core import Floats, Indices, PalaceConfig, VidlociError, read_export
from vidloci.data import Trajectory
from vidloci.models import Models
from vidloci.palace.build._layout import gaze_points
from vidloci.palace.build._sampling import Sampling

_MOST_FRAMES = 1500  # a longer video is clustered on a sample, and then labelled whole
_MOST_ZONES = 40
_FRAMES_PER_SEED = 4
_SAME_PLACE_COSINE = 0.93  # zones more alike than this are one, which lets a video have a single zone
_ALIKE_COSINE = 0.8
_ALIKE_COST = 4.0
_SWITCH_COST = 0.4  # as a share of the mean distance between the video's frames
_FAR_APART = 1.5  # in radii of the trajectory


def project(weights: Mapping[str, Any], features: Any) -> Any:
    """A low-rank change to each vector, for NumPy arrays or torch tensors alike."""
    return features + features @ weights["down"] @ weights["up"]


@dataclass(frozen=True, eq=False)
class Projection:
    """A learned zone embedding."""

    trained_on: dict[str, Any]
    weights: dict[str, Floats] = field(repr=False)

    def __call__(self, features: Floats) -> Floats:
        projected = project(self.weights, features)
        return projected / np.linalg.norm(projected, axis=1, keepdims=True)


def place_features(sampling: Sampling, config: PalaceConfig, models: Models) -> Floats:
    if config.checkpoint is None:
        return sampling.places(models.place_encoder)

    def build(described: dict[str, Any], weights: dict[str, Floats]) -> Projection:
        project(weights, weights["up"])  # raises if the shapes disagree
        return Projection(**described, weights=weights)

    folder = Path(config.checkpoint)
    projection = read_export(folder, "projection", "palace.checkpoint", build)
    trained = projection.trained_on["palace.place_model"]
    if trained != models.place_encoder.model:
        raise VidlociError(
            f"palace.checkpoint={folder} was trained on other features (palace.place_model={trained})"
        )
    return projection(sampling.places(models.place_encoder))


def label_zones(features: Floats, times_s: Floats, poses: Trajectory | None, config: PalaceConfig) -> Indices:
    """Each frame's zone. Zones are numbered in the order of their first visits."""
    if config.zones == "paper":
        positions = poses.positions if poses else np.full((len(features), 3), np.nan)
        return _cluster_online(features, positions, config.similarity, config.distance)
    labels = _cluster_by_silhouette(features, times_s)
    if poses:
        labels = _part_look_alikes(labels, gaze_points(poses)[0])
    _, firsts, compact = np.unique(labels, return_index=True, return_inverse=True)
    if config.zones == "time":  # the paper's ablation: as many parts, of equal length
        return np.arange(len(labels)) * len(firsts) // len(labels)
    return firsts.argsort().argsort()[compact]


def _cluster_online(features: Floats, positions: Floats, similarity: float, distance: float) -> Indices:
    """The paper's way: a frame joins the most similar zone that is alike and near enough, or starts one.

    A zone's similarity is the mean over the central frames of its visits. Distance counts only where both the
    frame and the zone have a position, and is in the poses' own units.
    """
    visits: dict[int, list[list[int]]] = defaultdict(list)  # the first and last frame of each
    position_sums: dict[int, Floats] = defaultdict(lambda: np.zeros(3))
    positioned: dict[int, int] = defaultdict(int)
    labels = np.zeros(len(features), int)
    for frame, (feature, position) in enumerate(zip(features, positions, strict=True)):
        middles = [[sum(visit) // 2 for visit in each] for each in visits.values()]
        scores = np.array([np.mean(features[frames] @ feature) for frames in middles])
        for zone, count in positioned.items():
            if np.linalg.norm(position - position_sums[zone] / count) >= distance:  # never so for NaN
                scores[zone] = -np.inf
        zone = int(scores.argmax()) if (scores > similarity).any() else len(visits)
        labels[frame] = zone
        if frame and labels[frame - 1] == zone:
            visits[zone][-1][1] = frame
        else:
            visits[zone].append([frame, frame])
        if not np.isnan(position[0]):
            position_sums[zone] += position
            positioned[zone] += 1
    return labels


def _cluster_by_silhouette(features: Floats, times_s: Floats) -> Indices:
    """There is no threshold to tune: of many clusterings, the one with the best silhouette wins."""
    stride = math.ceil(len(features) / _MOST_FRAMES)
    sample = features[::stride]
    length_s = float(np.ptp(times_s))
    step_s = length_s / max(1, len(times_s) - 1) * stride
    switch = _SWITCH_COST * (1 - np.square(features.mean(0)).sum())
    # The longer the video, the longer a place must be seen to count.
    least = max(2.0, length_s**0.5 / 4) / max(step_s, 1e-9)
    refined = [_refine(sample, labels, switch / stride, least) for labels in _clusterings(sample)]
    distinct = [each for each in refined if each.max() and _closest(sample, each)[0] < _SAME_PLACE_COSINE]
    if not distinct:
        return np.zeros(len(features), int)
    best = max(distinct, key=lambda labels: _merit(sample, labels))
    return _viterbi(features @ _centres(sample, best).T, switch)


def _clusterings(features: Floats) -> Iterator[Indices]:
    """From many small groups down to two, by joining the two most alike."""
    if len(features) < 2 * _FRAMES_PER_SEED:
        return
    tree = linkage(gaussian_filter1d(features, 0.7, axis=0), "ward")
    labels = _compact(fcluster(tree, min(_MOST_ZONES, len(features) // _FRAMES_PER_SEED), "maxclust"))
    while labels.max():
        yield labels
        _, kept, gone = _closest(features, labels)
        labels = _compact(np.where(labels == gone, kept, labels))


def _refine(features: Floats, labels: Indices, switch: float, least: float) -> Indices:
    """Drop the fleeting groups, and give each frame to its nearest in a way that does not flicker."""
    for _ in range(4):
        sizes = np.bincount(labels)
        lasting = _centres(features, labels)[sizes >= min(round(least), int(sizes.max()))]
        before = labels
        labels = _compact(_viterbi(features @ lasting.T, switch))
        if np.array_equal(labels, before):
            break
    return labels


def _viterbi(scores: Floats, switch: float) -> Indices:
    """The labels with the highest total score, when each change of label costs `switch`."""
    stayed = np.zeros(scores.shape, bool)
    leaders = np.zeros(len(scores), int)
    totals = np.zeros(scores.shape[1])
    for frame, row in enumerate(scores):
        leaders[frame] = totals.argmax()
        switched = totals.max() - switch
        stayed[frame] = totals >= switched
        totals = np.maximum(totals, switched) + row
    labels = np.full(len(scores), totals.argmax())
    for frame in range(len(scores) - 1, 0, -1):
        labels[frame - 1] = labels[frame] if stayed[frame, labels[frame]] else leaders[frame]
    return labels


def _merit(features: Floats, labels: Indices) -> float:
    """Two views of one place can have a fine silhouette, so their likeness counts against them."""
    return _silhouette(features, labels) - _ALIKE_COST * max(0, _closest(features, labels)[0] - _ALIKE_COSINE)


def _silhouette(features: Floats, labels: Indices) -> float:
    """With cosine distance, for which a frame's mean distance to a group needs only the group's sum."""
    members = np.eye(labels.max() + 1, dtype=bool)[labels]
    sizes = members.sum(0)
    sums = sizes - features @ (members.T @ features).T
    own = sums[members] / np.maximum(sizes[labels] - 1, 1)
    other = np.where(members, np.inf, sums / sizes).min(1)
    return float(np.mean((other - own) / np.maximum(own, other) * (sizes[labels] > 1)))


def _part_look_alikes(labels: Indices, gazes: Floats) -> Indices:
    """A visit far from the earlier ones that look like it is to another zone."""
    parted = labels.copy()
    sites: dict[int, dict[int, Floats]] = defaultdict(dict)  # by label, where each of its zones lies
    for visit in np.split(np.arange(len(labels)), np.flatnonzero(np.diff(labels)) + 1):
        points = gazes[visit][~np.isnan(gazes[visit, 0])]
        if not len(points):
            continue
        label = int(labels[visit[0]])
        alike = [(np.linalg.norm(points.mean(0) - site), zone) for zone, site in sites[label].items()]
        distance, zone = min(alike, default=(np.inf, label))
        if distance >= _FAR_APART:
            zone = int(parted.max()) + 1 if alike else label
            sites[label][zone] = points.mean(0)
        parted[visit] = zone
    return parted


def _closest(features: Floats, labels: Indices) -> tuple[float, int, int]:
    """The cosine between the two most alike groups, and their labels."""
    centres = _centres(features, labels)
    cosines = centres @ centres.T - 3 * np.eye(len(centres))
    return float(cosines.max()), *divmod(int(cosines.argmax()), len(centres))


def _centres(features: Floats, labels: Indices) -> Floats:
    sums = np.eye(labels.max() + 1, dtype=features.dtype)[labels].T @ features
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _compact(labels: Indices) -> Indices:
    return np.unique(labels, return_inverse=True)[1]
