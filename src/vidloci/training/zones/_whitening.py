"""Fit the zone embedding by within-class whitening.

It shrinks the directions in which frames of one place differ most, and the one that all frames share.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import Floats, Indices, PalaceConfig, VidlociError
from vidloci.data import read_frames, read_places
from vidloci.evaluation import adjusted_rand
from vidloci.palace.build import Projection, cluster, same_place_of, settle, stays_in

# These were chosen on the kitchens.
_CENTRING = 0.7
_USUAL_COSINE = 0.655
_COSINES = np.arange(0.58, 0.75, 0.015).round(3).tolist()
_AS_GOOD = 0.03  # in ARI. Of the cosines this near the best, the lowest wins, which makes the fewest zones.
_MOST_FOLDS = 6


@dataclass(frozen=True, eq=False)
class Walk:
    """One video's frames."""

    times_s: Floats
    places: Floats
    stays: Indices
    zones: np.ndarray
    """Each frame's labelled zone, or an empty name."""

    @property
    def is_scored(self) -> bool:
        return len(set(self.zones) - {""}) > 1

    @property
    def groups(self) -> list[Floats]:
        """Give the frames that are known to be of one place."""
        labels = self.zones if any(self.zones) else self.stays.astype(str)
        return [self.places[labels == label] for label in np.unique(labels) if label]

    def ari(self, projection: Projection | None) -> float:
        config = PalaceConfig()
        features = projection(self.places) if projection else self.places
        groups = cluster(features, self.times_s, same_place_of(config, projection))
        found = settle(groups, features, self.stays, None, config)
        return adjusted_rand([pair for pair in zip(self.zones, found, strict=True) if pair[0]])


def read_walk(shard: Path, described: dict[str, Any]) -> Walk:
    times_s, places = read_places(shard)
    visits = described.get("visits") or ()
    zones = [next((each["zone"] for each in visits if each["start"] <= t < each["end"]), "") for t in times_s]
    return Walk(times_s, places, stays_in(read_frames(shard)), np.array(zones))


def fit_in_folds(
    walks: Sequence[Walk], trained_on: dict[str, Any], rank: int
) -> tuple[Projection, dict[Walk, Projection]]:
    """Give the embedding of all the videos, and for each one whose weights and cosine did not see it."""
    count = min(_MOST_FOLDS, len(walks))
    folds = [walks[n::count] for n in range(count)] if count > 1 else []
    fitted: dict[Walk, Projection] = {}
    for fold in folds:
        projection = Projection(trained_on, whiten([each for each in walks if each not in fold], rank))
        fitted |= dict.fromkeys(fold, projection)
    aris = {
        walk: [walk.ari(replace(projection, same_place=cosine)) for cosine in _COSINES]
        for walk, projection in fitted.items()
        if walk.is_scored
    }

    def cosine(left_out: Sequence[Walk]) -> float:
        rows = [row for walk, row in aris.items() if walk not in left_out]
        if not rows:
            return _USUAL_COSINE
        means = np.mean(rows, axis=0)
        return _COSINES[int(np.argmax(means >= means.max() - _AS_GOOD))]

    unseen = {walk: replace(fitted[walk], same_place=cosine(fold)) for fold in folds for walk in fold}
    return Projection(trained_on, whiten(walks, rank), cosine(())), unseen


def whiten(walks: Sequence[Walk], rank: int) -> dict[str, Floats]:
    width = walks[0].places.shape[1]
    rank = min(rank, width - 1)
    scatter = np.zeros((width, width))
    for walk in walks:
        offsets = np.concatenate([group - group.mean(0) for group in walk.groups])
        scatter += offsets.T @ offsets / len(offsets) ** 0.5  # A long video counts for more, but not in full.
    spreads, axes = np.linalg.eigh(scatter)
    if spreads[-1] < 1e-9:
        raise VidlociError("too few frames are known to be of one place; add videos, or label their visits")
    spreads = spreads.clip(1e-4 * spreads[-1])  # With few frames, some directions have no spread at all.
    widest = axes[:, -rank:]
    unchanged = np.eye(width)
    matrix = unchanged - widest * (1 - np.sqrt(spreads[-rank - 1] / spreads[-rank:])) @ widest.T
    shared = np.mean([walk.places.mean(0) for walk in walks], axis=0) @ matrix
    matrix -= _CENTRING * np.outer(matrix @ shared, shared) / (shared @ shared)
    left, strengths, right = np.linalg.svd(matrix - unchanged)
    weights = {"down": (left * strengths)[:, : rank + 1], "up": right[: rank + 1]}
    return {name: np.ascontiguousarray(each, np.float32) for name, each in weights.items()}
