"""Tell where the camera stays and where it travels, from keypoints in the background.

This stands in for the poses of the paper's second rule. The limits were chosen on the kitchens and on ego.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from vidloci.core import Floats, Indices, Pixels, Store, digest, track
from vidloci.palace.build._sampling import WORKSPACE, Sampling

_RECIPE = 2  # raise it when a change here changes the shifts
_SIDE = 320
_KEYPOINTS = 500
_MOST_BITS = 64  # by which two keypoints' descriptors may differ
_LEAST_MATCHES = 12
_TOLERANCE = 5.0  # pixels
_LEAST_SPREAD = 0.02  # of the side, in each direction. A clock or a logo on the picture has less.
_REACH = 0.3  # of the side. Turning the head moves the background by less.
_Keypoints = tuple[Floats, Any]


def find_stays(sampling: Sampling) -> Indices:
    """Number each frame's stay: a run of frames whose background keeps in place."""
    store = Store("palace", sampling.frames.fingerprint, label=str(sampling.recording.path))
    key = digest("stays", _RECIPE, sampling.times_s.tolist())
    if (saved := store.get(key)) is None:
        frames = track(
            sampling.frames.stream(sampling.times_s, _SIDE), "Following the camera", len(sampling.times_s)
        )
        saved = stays_in(frame.pixels for frame in frames).astype(np.int32).tobytes()
        store.put({key: saved})
    return np.frombuffer(saved, np.int32).astype(int)


def stays_in(pictures: Iterable[Pixels]) -> Indices:
    stays = [0]
    path = [np.zeros(3)]
    centre = np.zeros(3)
    for shift in _shifts(pictures):
        position = None if shift is None else path[-1] + shift
        if position is None or np.linalg.norm(position - centre) > _REACH:
            stays.append(stays[-1] + 1)
            path, centre = [np.zeros(3)], np.zeros(3)
        else:
            stays.append(stays[-1])
            path.append(position)
            centre = centre + (position - centre) / len(path)
    return np.array(stays)


def _shifts(pictures: Iterable[Pixels]) -> Iterator[Floats | None]:
    """Give how the background moved across, down and in scale, or None where it was lost."""
    import cv2

    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    for (ours, our_bits), (theirs, their_bits) in pairwise(map(_background, pictures)):
        found = matcher.match(our_bits, their_bits) if len(ours) and len(theirs) else ()
        pairs = np.array([(each.queryIdx, each.trainIdx) for each in found if each.distance < _MOST_BITS])
        yield _shift(ours[pairs[:, 0]], theirs[pairs[:, 1]]) if len(pairs) >= _LEAST_MATCHES else None


def _shift(ours: Floats, theirs: Floats) -> Floats | None:
    import cv2

    motion, agrees = cv2.estimateAffinePartial2D(ours, theirs, ransacReprojThreshold=_TOLERANCE / _SIDE)
    if motion is None or agrees.sum() < _LEAST_MATCHES or ours[agrees[:, 0] > 0].std(0).min() < _LEAST_SPREAD:
        return None
    return np.append(motion[:, 2], np.log(np.hypot(*motion[0, :2]) + 1e-6))


def _background(pixels: Pixels) -> _Keypoints:
    """Give the keypoints outside the workspace, from the centre and in shares of the longer side."""
    import cv2

    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if (scale := _SIDE / max(grey.shape)) < 1:  # A shard's frames are larger.
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    height, width = grey.shape
    left, top, right, _ = WORKSPACE
    outside = np.full_like(grey, 255)
    outside[int(top * height) :, int(left * width) : int(right * width)] = 0
    finder = cv2.ORB.create(_KEYPOINTS, nlevels=5, edgeThreshold=15, patchSize=21, fastThreshold=7)
    points, bits = finder.detectAndCompute(grey, outside) if min(grey.shape) > 32 else ((), None)
    places = np.array([point.pt for point in points], np.float32).reshape(-1, 2)
    return ((places - (width / 2, height / 2)) / max(grey.shape)).astype(np.float32), bits
