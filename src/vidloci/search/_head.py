"""The trained head: a small network that corrects a scorer's untrained logit. Using one needs no torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from vidloci.core._errors import VidlociError, first_line
from vidloci.core._files import atomic_path, read_versioned_json, write_json
from vidloci.core._types import Floats

_FORMAT_VERSION = 1
_CONFIG, _WEIGHTS = "config.json", "head.safetensors"
ADAPTER_PREFIX = "adapter."

FeatureKind = Literal["index", "detector", "both"]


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

    def logits(self, features: Floats) -> Floats:
        slope, offset = self.calibration or (1.0, 0.0)
        return slope * head_logits(self.weights, features.astype(np.float32)).astype(float) + offset


def save_head(head: Head, folder: Path, training: Mapping[str, Any]) -> None:
    with atomic_path(folder / _WEIGHTS) as partial:
        partial.write_bytes(safetensors.numpy.save(head.weights))
    described = {key: value for key, value in asdict(head).items() if key != "weights"}
    write_json(folder / _CONFIG, {"format_version": _FORMAT_VERSION, "head": described, "training": training})


def load_head(folder: Path) -> Head:
    if not (folder / _CONFIG).is_file():
        raise VidlociError(
            f"search.checkpoint={folder}: not an exported head; make one with `vidloci export`"
        )
    described = read_versioned_json(folder / _CONFIG, _FORMAT_VERSION)
    try:
        head = Head(**described["head"], weights=safetensors.numpy.load_file(folder / _WEIGHTS))
        sound = np.isfinite(head.logits(head.weights["mean"][None])).all()
    except (KeyError, TypeError, ValueError, OSError, SafetensorError) as error:
        raise VidlociError(
            f"search.checkpoint={folder}: the head is damaged ({first_line(error)})"
        ) from error
    if not sound:
        raise VidlociError(f"search.checkpoint={folder}: the head's weights are not finite")
    return head
