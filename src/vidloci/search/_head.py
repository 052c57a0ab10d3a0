"""The trained head: a small network that corrects a scorer's untrained logit. Using one needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import Floats, read_export
from vidloci.search._features import FeatureKind

ADAPTER_PREFIX = "adapter."


def head_logits(weights: Mapping[str, Any], features: Any) -> Any:
    """One logit a cell, for NumPy arrays or torch tensors alike. The first feature is the untrained logit."""
    values = (features - weights["mean"]) / weights["scale"]
    if "hidden_weight" in weights:
        values = values @ weights["hidden_weight"] + weights["hidden_bias"]
        values = values * (values > 0)
    return features[..., 0] + values @ weights["weight"]


@dataclass(frozen=True, eq=False)
class Head:
    kind: FeatureKind
    trained_on: dict[str, Any]
    """The settings that decide what its features mean."""
    weights: dict[str, Floats] = field(repr=False)
    calibration: tuple[float, float] | None = None
    """The slope and offset that turn a logit into the log-odds that a cell is evidence."""
    confidence: tuple[float, ...] | None = None
    """A logistic model, intercept last, of whether the video has what was asked for."""
    lora_rank: int = 0

    @property
    def detector_adapter(self) -> dict[str, Floats]:
        adapter = {name: each for name, each in self.weights.items() if name.startswith(ADAPTER_PREFIX)}
        return {name.removeprefix(ADAPTER_PREFIX): each for name, each in adapter.items()}

    def logits(self, features: Floats) -> Floats:
        slope, offset = self.calibration or (1.0, 0.0)
        return slope * head_logits(self.weights, features.astype(np.float32)).astype(float) + offset


def load_head(folder: Path) -> Head:
    def build(described: dict[str, Any], weights: dict[str, Floats]) -> Head:
        head = Head(**described, weights=weights)
        head.logits(weights["mean"][None])  # raises if the shapes disagree
        return head

    return read_export(folder, "head", "search.checkpoint", build)
