"""A learned projection of place embeddings, and its exported folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import Floats, VidlociError, read_export


def project(weights: Mapping[str, Any], features: Any) -> Any:
    """A low-rank change to each vector, for NumPy arrays or torch tensors alike."""
    return features + features @ weights["down"] @ weights["up"]


@dataclass(frozen=True, eq=False)
class Projection:
    trained_on: dict[str, Any]
    weights: dict[str, Floats] = field(repr=False)

    def __call__(self, features: Floats) -> Floats:
        projected = project(self.weights, features)
        return projected / np.linalg.norm(projected, axis=1, keepdims=True)


def load_projection(folder: Path, place_model: str) -> Projection:
    def build(described: dict[str, Any], weights: dict[str, Floats]) -> Projection:
        project(weights, weights["up"])  # raises if the shapes disagree
        return Projection(**described, weights=weights)

    projection = read_export(folder, "projection", "palace.checkpoint", build)
    if (trained := projection.trained_on["palace.place_model"]) != place_model:
        raise VidlociError(
            f"palace.checkpoint={folder} was trained on other features (palace.place_model={trained})"
        )
    return projection
