"""Layer 2 (VideoMindPalace, section 3.2): embed each frame's place, and cluster the frames into zones.

`_cluster_online` is the paper's rule. The default is `_cluster_by_merging`, after which `_held_by_stays`
lets a zone change only where the camera travels. `layer3_rooms.Layout` makes the edges between zones.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.ndimage import gaussian_filter1d

from vidloci.core import Floats, Indices, PalaceConfig, VidlociError, read_export, shipped
from vidloci.data import Trajectory
from vidloci.models import PlaceEncoder
from vidloci.palace.build._sampling import Sampling, visits_in
from vidloci.palace.build._stays import find_stays
from vidloci.palace.build.layer3_rooms import gaze_points

_MOST_FRAMES = 1500  # a longer video is clustered on a sample, and then labelled whole
_SHORT_FRAMES = 120  # up to which it costs little to embed every frame
_MOST_REFINEMENTS = 4
# These were chosen on the kitchens and on ego.
FROZEN_SAME_PLACE = 0.88  # the cosine for an embedding that has none of its own
_MOST_GROUPS = 40  # from which clustering starts
_SEED_FRAMES = 4  # the least mean size of those
_SWITCH_S = 0.4  # A change of zone costs as much as this long at the mean distance between frames.
_LEAST_ZONE = 0.5  # A zone needs this many seconds, times the square root of the video's length.
_STAY_SWITCH = 0.1  # the cost of a change of zone between two stays, in frames' cosines


def project(weights: Mapping[str, Floats], features: Floats) -> Floats:
    """Return each vector plus its low-rank correction."""
    return features + features @ weights["down"] @ weights["up"]


@dataclass(frozen=True, eq=False)
class Projection:
    """A learned zone embedding."""

    trained_on: dict[str, Any]
    weights: dict[str, Floats] = field(repr=False)
    same_place: float | None = None
    """The cosine from which two groups of frames are one zone, if that was fitted."""

    def __call__(self, features: Floats) -> Floats:
        projected = project(self.weights, features)
        return projected / np.linalg.norm(projected, axis=1, keepdims=True)


def load_projection(config: PalaceConfig, encoder: PlaceEncoder) -> Projection | None:
    """Load the one that was asked for, or else the shipped one if it fits the encoder and the clustering."""

    def build(described: dict[str, Any], weights: dict[str, Floats]) -> Projection:
        project(weights, weights["up"])  # raises if the shapes disagree
        return Projection(**described, weights=weights)

    if config.checkpoint == "frozen" or (config.checkpoint is None and config.zones == "paper"):
        return None
    folder = Path(config.checkpoint or shipped("checkpoints") / "zones")
    projection = read_export(folder, "projection", "palace.checkpoint", build)
    trained = projection.trained_on["palace.place_model"]
    if config.checkpoint and trained != encoder.model:
        raise VidlociError(
            f"palace.checkpoint={folder} was trained on other features (palace.place_model={trained})"
        )
    return projection if trained == encoder.model else None


def same_place_of(config: PalaceConfig, projection: Projection | None) -> float:
    """Give the cosine from which two groups of frames are one zone."""
    choices = config.same_place, projection and projection.same_place, FROZEN_SAME_PLACE
    return next(each for each in choices if isinstance(each, int | float))


def stride_for(count: int) -> int:
    """Of a long video, every other frame is enough to cluster."""
    return 1 if count <= _SHORT_FRAMES else 2


def find_zones(
    sampling: Sampling, poses: Trajectory | None, config: PalaceConfig, encoder: PlaceEncoder
) -> tuple[Indices, Floats]:
    """Return each frame's zone and the embedding of its place."""
    projection = load_projection(config, encoder)

    def embed(frames: Sequence[int]) -> Floats:
        features = sampling.places(encoder, frames)
        return projection(features) if projection else features

    count = len(sampling.times_s)
    if config.zones == "paper":
        features = embed(range(count))
        positions = poses.positions if poses else np.full((count, 3), np.nan)
        return _cluster_online(features, positions, config.similarity, config.distance), features
    stride = stride_for(count)
    features = embed(range(0, count, stride)).repeat(stride, 0)[:count]
    labels = cluster(features, sampling.times_s, same_place_of(config, projection))
    # A frame that was skipped is looked at only if the zone changes after it.
    if stride > 1 and (skipped := np.flatnonzero(np.diff(labels)).tolist()):
        features[skipped] = embed(skipped)
    return settle(labels, features, find_stays(sampling), poses, config), features


def cluster(features: Floats, times_s: Floats, same_place: float) -> Indices:
    """Group the frames by their looks alone."""
    stride = stride_for(len(features))
    return _cluster_by_merging(features[::stride], times_s[::stride], same_place).repeat(stride)[
        : len(features)
    ]


def settle(
    labels: Indices, features: Floats, stays: Indices, poses: Trajectory | None, config: PalaceConfig
) -> Indices:
    """Make zones of the groups, by how the camera moved. They are numbered as they were first visited."""
    labels = _held_by_stays(labels, features, stays)
    if poses:
        labels = _part_look_alikes(
            labels, gaze_points(poses, config.tuning.reach)[0], config.tuning.far_apart
        )
    labels = in_order_of_visits(labels)
    if config.zones == "time":  # the paper's ablation: as many parts, of equal length
        return np.arange(len(labels)) * (labels.max() + 1) // len(labels)
    return labels


def in_order_of_visits(labels: Indices) -> Indices:
    _, firsts, compact = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[compact]


def _held_by_stays(labels: Indices, features: Floats, stays: Indices) -> Indices:
    """Join the groups between which the view mostly changed while the camera stayed, as when a door opens.

    Then give each stay one zone.
    """
    labels = labels.copy()
    while True:
        changes = np.flatnonzero(np.diff(labels))
        pairs = [tuple(sorted(labels[frame : frame + 2])) for frame in changes]
        has_stayed = stays[(changes - 1).clip(0)] == stays[(changes + 2).clip(max=len(stays) - 1)]
        passes = Counter(pairs)
        in_place = Counter(pair for pair, stayed in zip(pairs, has_stayed, strict=True) if stayed)
        joinable = [pair for pair, count in in_place.most_common() if 2 * count >= passes[pair]]
        if not joinable:
            break
        labels[labels == joinable[0][1]] = joinable[0][0]
    cosines = features @ _centres(features, _compact(labels)).T
    by_stay = np.add.reduceat(cosines, np.flatnonzero(np.diff(stays, prepend=-1)))
    return viterbi(by_stay, _STAY_SWITCH)[stays]


def _cluster_online(features: Floats, positions: Floats, similarity: float, distance: float) -> Indices:
    """Join each frame to the most similar zone that is alike (eq. 1) and near (eq. 2), or start one.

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


def _cluster_by_merging(features: Floats, times_s: Floats, same_place: float) -> Indices:
    """Starts from many small groups, and joins the two most alike for as long as they are one place."""
    if len(features) < 2 * _SEED_FRAMES:
        return np.zeros(len(features), int)
    stride = math.ceil(len(features) / _MOST_FRAMES)
    sample = features[::stride]
    length_s = float(np.ptp(times_s))
    step_s = length_s / (len(times_s) - 1)
    switch = _SWITCH_S / step_s * (1 - np.square(features.mean(0)).sum())
    # The longer the video, the longer a place must be seen to count.
    least = max(2.0, _LEAST_ZONE * length_s**0.5) / (step_s * stride)
    tree = linkage(gaussian_filter1d(features, 1, axis=0)[::stride], "ward")
    seeds = len(sample) / max(_SEED_FRAMES, 2 * least)  # so that most are large enough to last
    labels = _compact(fcluster(tree, int(np.clip(seeds, 1, _MOST_GROUPS)), "maxclust"))
    while True:
        labels = _refine(sample, labels, switch / stride, least)
        cosine, kept, gone = _closest(sample, labels)
        if cosine < same_place:
            return viterbi(features @ _centres(sample, labels).T, switch)
        labels = _compact(np.where(labels == gone, kept, labels))


def _refine(features: Floats, labels: Indices, switch: float, least: float) -> Indices:
    """Drop the fleeting groups, and give each frame to its nearest in a way that does not flicker."""
    for _ in range(_MOST_REFINEMENTS):
        sizes = np.bincount(labels)
        lasting = _centres(features, labels)[sizes >= min(round(least), int(sizes.max()))]
        before = labels
        labels = _compact(viterbi(features @ lasting.T, switch))
        if np.array_equal(labels, before):
            break
    return labels


def viterbi(scores: Floats, switch: float) -> Indices:
    """Return the labels with the highest total score, when each change of label costs `switch`."""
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


def _part_look_alikes(labels: Indices, gazes: Floats, far_apart: float) -> Indices:
    # A visit far from the earlier ones that look like it is to another zone.
    parted = labels.copy()
    sites: dict[int, dict[int, Floats]] = defaultdict(dict)  # by label, where each of its zones lies
    for visit in visits_in(labels):
        points = gazes[visit][~np.isnan(gazes[visit, 0])]
        if not len(points):
            continue
        label = int(labels[visit[0]])
        alike = [(np.linalg.norm(points.mean(0) - site), zone) for zone, site in sites[label].items()]
        distance, zone = min(alike, default=(np.inf, label))
        if distance >= far_apart:
            zone = int(parted.max()) + 1 if alike else label
            sites[label][zone] = points.mean(0)
        parted[visit] = zone
    return parted


def _closest(features: Floats, labels: Indices) -> tuple[float, int, int]:
    """Return the cosine between the two most alike groups, and their labels."""
    centres = _centres(features, labels)
    cosines = centres @ centres.T - 3 * np.eye(len(centres))
    return float(cosines.max()), *divmod(int(cosines.argmax()), len(centres))


def _centres(features: Floats, labels: Indices) -> Floats:
    sums = np.eye(labels.max() + 1, dtype=features.dtype)[labels].T @ features
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _compact(labels: Indices) -> Indices:
    return np.unique(labels, return_inverse=True)[1]
