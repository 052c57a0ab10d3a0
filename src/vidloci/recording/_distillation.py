"""A linear map from a grid cell's rough embedding to its frame's at full size. It needs no labels."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import xxhash

from vidloci.core import EncoderConfig, Floats, IndexConfig, VidlociError, read_export, shipped

DISTILLATION = "distillation"


@dataclass(frozen=True, eq=False)
class Distillation:
    encoder: str
    weights: dict[str, Floats] = field(repr=False)
    """`down`, `up` and `bias` give the correction. With none, a cell keeps its rough embedding."""

    @property
    def identity(self) -> list[str]:
        return [xxhash.xxh3_128_hexdigest(each.tobytes()) for _, each in sorted(self.weights.items())]

    def __call__(self, cell: Floats) -> Floats:
        if not self.weights:
            return cell
        corrected = cell + cell @ self.weights["down"] @ self.weights["up"] + self.weights["bias"]
        return corrected / np.linalg.norm(corrected)


def open_distillation(config: IndexConfig, encoder: str) -> Distillation:
    """Return the map that was asked for, or the one that ships. Other encoders have none."""
    if not config.checkpoint and encoder != EncoderConfig.model:
        return Distillation(encoder, {})

    def build(described: dict, weights: dict[str, Floats]) -> Distillation:
        exact = {name: weights[name].astype(np.float32) for name in ("down", "up", "bias")}
        return Distillation(described["encoder"], exact)

    folder = Path(config.checkpoint or shipped("checkpoints") / DISTILLATION)
    distillation = read_export(folder, DISTILLATION, "index.checkpoint", build)
    if distillation.encoder != encoder:
        raise VidlociError(f"index.checkpoint={folder} is for encoder.model={distillation.encoder}")
    return distillation
