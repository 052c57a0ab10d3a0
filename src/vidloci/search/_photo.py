"""Search by photograph: embeddings find frames that are like it, and keypoints the frame that it is of."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from vidloci.core import Config, EncoderConfig, Floats, Photo, Pixels, Query, sigmoid
from vidloci.models import Models
from vidloci.search._beliefs import Candidates, IndexBelief
from vidloci.search._cells import Cells
from vidloci.search._scorers import Scorer

# These only order frames, and are not fitted.
_COSINE_SCALE = 30.0
_EVEN_COSINE = 0.9
_CHANCE_INLIERS = 10
_INLIER_SCALE = 3.0
SAME_VIEW = 0.98
"""A score that takes both a like embedding and many keypoints."""

# In 53 videos, nine frames in ten were about this near to another of their own, and few to another's.
_PRESENT_COSINE = 0.83

_SIDE = 512
_KEYPOINTS = 800
_RATIO = 0.8  # of the distances to the nearest and the next keypoint
_TOLERANCE = 4.0  # pixels


class PhotoQuery:
    """A photograph and its mirror image."""

    def __init__(self, photo: Photo, models: Models) -> None:
        pixels = np.asarray(ImageOps.contain(Image.fromarray(photo.pixels), (_SIDE, _SIDE)))
        self._views = [pixels, np.ascontiguousarray(pixels[:, ::-1])]
        self.embeddings = np.stack(list(models.encoder.embed_pictures(self._views)))

    def inliers(self, pixels: Pixels) -> int:
        """Count how many of its keypoints the picture has, in the same arrangement."""
        theirs = _keypoints(pixels)
        return max(_inliers(ours, theirs) for ours in self._keypoints)

    @cached_property
    def _keypoints(self) -> list[tuple[Floats, Any]]:
        return list(map(_keypoints, self._views))


class PhotoScorer(Scorer):
    """For one search. With words too, a frame must also satisfy the scorer of words."""

    def __init__(self, config: Config, models: Models, photo: PhotoQuery, of_words: Scorer) -> None:
        super().__init__(config, models)
        self._photo = photo
        self._of_words = of_words
        self._logits = np.empty(0)
        self._has_words = False

    def seed(self, query: Query, candidates: Candidates, cells_at: Callable[[Floats], Cells]) -> IndexBelief:
        index = candidates.index
        self._logits = _COSINE_SCALE * ((index.embeddings @ self._photo.embeddings.T).max(1) - _EVEN_COSINE)
        self._has_words = bool(query.text)
        if query.text:
            worded = self._of_words.seed(query, candidates, cells_at)
            self._logits = self._logits - np.logaddexp(
                0, -np.interp(index.times_s, worded.times_s, worded.logits)
            )
        return IndexBelief(candidates, self._logits, replaces=True)

    def score(self, query: Query, cells: Cells) -> Floats:
        inliers = np.array([self._photo.inliers(picture) for picture in cells.pictures])
        gains = _INLIER_SCALE * np.log(np.maximum(inliers / _CHANCE_INLIERS, 1))
        return sigmoid(np.interp(cells.times_s, cells.index.times_s, self._logits) + gains)

    def confidence(self, signs: tuple[float, ...]) -> float | None:
        """The first sign is the best logit, which matching keypoints have raised."""
        if self._has_words or self._config.encoder.model != EncoderConfig.model:
            return None
        return float(sigmoid(np.array(signs[0] + _COSINE_SCALE * (_EVEN_COSINE - _PRESENT_COSINE))))


def _keypoints(pixels: Pixels) -> tuple[Floats, Any]:
    import cv2

    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    finder = cv2.ORB.create(_KEYPOINTS, fastThreshold=8)
    points, descriptors = finder.detectAndCompute(grey, None) if min(grey.shape) > 32 else ((), None)
    return np.array([point.pt for point in points], np.float32), descriptors


def _inliers(ours: tuple[Floats, Any], theirs: tuple[Floats, Any]) -> int:
    import cv2

    if min(len(ours[0]), len(theirs[0])) < _CHANCE_INLIERS:
        return 0
    nearest = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(ours[1], theirs[1], k=2)
    pairs = {
        best.trainIdx: best.queryIdx for best, other in nearest if best.distance < _RATIO * other.distance
    }
    if len(pairs) < _CHANCE_INLIERS:
        return 0
    sources = ours[0][list(pairs.values())]
    _, agrees = cv2.estimateAffine2D(sources, theirs[0][list(pairs)], ransacReprojThreshold=_TOLERANCE)
    return 0 if agrees is None else int(agrees.sum())
