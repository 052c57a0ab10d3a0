"""The one place where cells become a head's features, for shards and for search alike."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from vidloci.core import Config, Floats, Pixels, digest
from vidloci.index._index import Index
from vidloci.models import Detector, Encoder, model_identity
from vidloci.search._background import background_queries
from vidloci.search._cells import Cells, index_and_embeddings
from vidloci.search._grid_detections import detect_in_cells
from vidloci.search._head import FeatureKind
from vidloci.search._index_features import IndexFeatures
from vidloci.search._query import Query

if TYPE_CHECKING:
    from torch import Tensor

_RECIPE = 1  # heads and shards record it: a change to any feature needs a new one beside this


class CellFeatures:
    """Cells x features. The first column is the logit that an untrained head gives."""

    def __init__(self, kind: FeatureKind, encoder: Encoder, detector: Callable[[], Detector]) -> None:
        self.kind, self._detector, self._from_index = kind, detector, IndexFeatures(encoder)

    def of_index(self, query: Query, index: Index) -> Floats:
        return self._from_index.of_index(query.text, index)

    def of_cells(self, query: Query, cells: Cells) -> Floats:
        parts = []
        if self.kind != "detector":
            index, embeddings = index_and_embeddings(cells)
            parts.append(self._from_index.of_frames(query.text, index, cells.times_s, embeddings))
        if self.kind != "index":
            parts.append(
                _detected(self._detector(), query, cells.grid, len(cells.times_s)).detach().cpu().numpy()
            )
        return np.concatenate(parts, axis=1)


def with_fresh_detections(stored: "Tensor", detector: Detector, query: Query, grid: Pixels) -> "Tensor":
    """The detector's columns computed again, with gradients, since an adapter makes stored ones stale."""
    import torch

    fresh = _detected(detector, query, grid, len(stored)).to(stored)
    return torch.cat([stored[:, : stored.shape[1] - fresh.shape[1]], fresh], dim=1)


def feature_settings(kind: FeatureKind, config: Config) -> dict[str, Any]:
    """What gives the features their meaning. The number type does not: all stay close to float32."""
    settings: dict[str, Any] = {"feature_recipe": _RECIPE}
    if kind != "detector":
        settings["encoder.model"] = model_identity(config.encoder.model)
        settings["query_bank"] = digest(background_queries())[:12]
    if kind != "index":
        settings["detector.backend"] = config.detector.backend
        settings["detector.model"] = model_identity(config.detector.model)
        if config.detector.backend == "yolo_world":
            settings["detector.text_model"] = model_identity(config.detector.text_model)
    return settings


def _detected(detector: Detector, query: Query, grid: Pixels, count: int) -> "Tensor":
    import torch

    confidences, features = detect_in_cells(detector, query, grid, count)
    return torch.cat([confidences.amax(1, keepdim=True).logit(1e-6), features], dim=1)
