"""Group frames into zones, with no threshold to tune: the grouping with the best silhouette wins."""

from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.ndimage import gaussian_filter1d

from vidloci.core import Floats, Indices

_MOST_FRAMES = 1500  # a longer video is grouped on a sample, and then labelled whole
_MOST_ZONES, _FRAMES_PER_SEED = 40, 4
_SAME_PLACE_COSINE = 0.93  # zones more alike than this are one, which lets a video have a single zone
_ALIKE_COSINE, _ALIKE_COST = 0.8, 4.0
_SWITCH_COST = 0.4  # as a share of the mean distance between the video's frames
_FAR_APART = 1.5  # in radii of the trajectory


def find_zones(features: Floats, times_s: Floats, gazes: Floats | None) -> Indices:
    stride = -(-len(features) // _MOST_FRAMES)
    sample, step_s = features[::stride], float(np.ptp(times_s)) / max(1, len(times_s) - 1) * stride
    switch = _SWITCH_COST * (1 - np.square(features.mean(0)).sum())
    # The longer the video, the longer a place must be seen to count.
    least = max(2.0, float(np.ptp(times_s)) ** 0.5 / 4) / max(step_s, 1e-9)
    settled = [_settle(sample, labels, switch / stride, least) for labels in _groupings(sample)]
    distinct = [
        labels for labels in settled if labels.max() and _closest(sample, labels)[0] < _SAME_PLACE_COSINE
    ]
    if distinct:
        best = max(distinct, key=lambda labels: _merit(sample, labels))
        labels = _steadiest_path(features @ _centres(sample, best).T, switch)
    else:
        labels = np.zeros(len(features), int)
    return labels if gazes is None else _part_look_alikes(labels, gazes)


def _groupings(features: Floats) -> Iterator[Indices]:
    """From many small groups down to two, by joining the two most alike."""
    if len(features) < 2 * _FRAMES_PER_SEED:
        return
    tree = linkage(gaussian_filter1d(features, 0.7, axis=0), "ward")
    labels = _compact(fcluster(tree, min(_MOST_ZONES, len(features) // _FRAMES_PER_SEED), "maxclust"))
    while labels.max():
        yield labels
        _, kept, gone = _closest(features, labels)
        labels = _compact(np.where(labels == gone, kept, labels))


def _settle(features: Floats, labels: Indices, switch: float, least: float) -> Indices:
    """Drop the fleeting groups, and give each frame to its nearest in a way that does not flicker."""
    for _ in range(4):
        sizes = np.bincount(labels)
        lasting = _centres(features, labels)[sizes >= min(round(least), int(sizes.max()))]
        labels, before = _compact(_steadiest_path(features @ lasting.T, switch)), labels
        if np.array_equal(labels, before):
            break
    return labels


def _steadiest_path(scores: Floats, switch: float) -> Indices:
    """Viterbi: the labels with the highest total score, when each change of label costs `switch`."""
    stayed, leaders, totals = (
        np.zeros(scores.shape, bool),
        np.zeros(len(scores), int),
        np.zeros(scores.shape[1]),
    )
    for frame, row in enumerate(scores):
        leaders[frame] = leader = totals.argmax()
        stayed[frame] = totals >= totals[leader] - switch
        totals = np.maximum(totals, totals[leader] - switch) + row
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
    sizes, sums = members.sum(0), members.sum(0) - features @ (members.T @ features).T
    own = sums[members] / np.maximum(sizes[labels] - 1, 1)
    other = np.where(members, np.inf, sums / sizes).min(1)
    return float(np.mean((other - own) / np.maximum(own, other) * (sizes[labels] > 1)))


def _part_look_alikes(labels: Indices, gazes: Floats) -> Indices:
    """A visit far from the earlier ones that look like it is to another zone."""
    parted, sites = labels.copy(), list[tuple[int, int, Floats]]()
    for visit in np.split(np.arange(len(labels)), np.flatnonzero(np.diff(labels)) + 1):
        if not len(points := gazes[visit][~np.isnan(gazes[visit, 0])]):
            continue
        look, point = int(labels[visit[0]]), points.mean(0)
        alike = [(float(np.linalg.norm(point - site)), zone) for each, zone, site in sites if each == look]
        if alike and min(alike)[0] < _FAR_APART:
            parted[visit] = min(alike)[1]
        else:
            parted[visit] = zone = int(parted.max()) + 1 if alike else look
            sites.append((look, zone, point))
    return parted


def _closest(features: Floats, labels: Indices) -> tuple[float, int, int]:
    centres = _centres(features, labels)
    cosines = centres @ centres.T - 3 * np.eye(len(centres))
    return float(cosines.max()), *divmod(int(cosines.argmax()), len(centres))


def _centres(features: Floats, labels: Indices) -> Floats:
    sums = np.eye(labels.max() + 1, dtype=features.dtype)[labels].T @ features
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _compact(labels: Indices) -> Indices:
    return np.unique(labels, return_inverse=True)[1]
