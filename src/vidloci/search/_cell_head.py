"""The paper's head, which corrects each cell's untrained logit, and the features that it reads."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

import numpy as np

from vidloci.core import Floats, Indices, Pixels, Query
from vidloci.models import Detector, Encoder
from vidloci.recording import Index
from vidloci.search._background import Background
from vidloci.search._boxes import CellBoxes, names_for_statistics, objects_of
from vidloci.search._cells import Cells

if TYPE_CHECKING:
    from torch import Tensor

FeatureKind = Literal["index", "detector", "both"]

# Heads and shards record their recipe. A change to any feature needs a new one.
CHANNELS_RECIPE = 1  # the channels of each cell's best box
STATISTICS_RECIPE = 3  # statistics of its boxes' logits

_NEIGHBOURS = 6  # on each side
_CONTEXT_S = 10.0
_REMEMBERED_GRIDS = 4  # shards ask again for those of the search that they record
_LIKENESS_TEMPERATURE = 0.2


def cell_logits(weights: Mapping[str, Any], features: Any) -> Any:
    """Return one logit a cell, for NumPy arrays or torch tensors alike."""
    values = (features - weights["mean"]) / weights["scale"]
    if "hidden_weight" in weights:
        values = (values @ weights["hidden_weight"] + weights["hidden_bias"]).clip(min=0)
    return features[..., 0] + values @ weights["weight"]


class CellFeatures:
    """Frames x features. The first column is the logit that an untrained head gives.

    The index gives five, all in the encoder's log-odds: a frame's similarity to the query, the change in that
    from whitening the query, its hubness, and how much better its alike neighbours match. That last has
    one column for a frame seen closely, and one for an indexed frame.
    """

    def __init__(
        self,
        kind: FeatureKind,
        recipe: int,
        encoder: Encoder,
        detector: Callable[[], Detector],
        identity: str | None,
    ) -> None:
        """`identity` names the detector's weights. An adapted detector has none."""
        self.kind = kind
        self._identity = identity
        self._names = objects_of if recipe == CHANNELS_RECIPE else names_for_statistics
        self._of_boxes = CellBoxes.best_box_features if recipe == CHANNELS_RECIPE else CellBoxes.statistics
        self._encoder = encoder
        self._detector = detector
        self.of_cells = lru_cache(_REMEMBERED_GRIDS)(self._of_cells)
        self._known: WeakKeyDictionary[Index, tuple[Floats, Indices, Floats]] = WeakKeyDictionary()

    def of_index(self, query: Query, index: Index) -> Floats:
        return self._assemble(query, index, index.embeddings, *self._about(index), close=False)

    def with_fresh_detections(self, stored: "Tensor", query: Query, grid: Pixels) -> "Tensor":
        """Compute the detector's columns again, with gradients, since an adapter makes stored ones stale."""
        import torch

        boxes = CellBoxes(self._detector().detect(grid, self._names(query)), len(stored))
        fresh = self._of_boxes(boxes, query).to(stored)
        return torch.cat([stored[:, : stored.shape[1] - fresh.shape[1]], fresh], dim=1)

    def _of_cells(self, query: Query, cells: Cells) -> Floats:
        parts = []
        if self.kind != "detector":
            hubness = self._background.hubness(cells.embeddings)
            context = _context(cells.index, cells.times_s, cells.embeddings)
            parts.append(self._assemble(query, cells.index, cells.embeddings, hubness, *context, close=True))
        if self.kind != "index":
            grids = cells.detect(self._detector(), self._names(query), self._identity)
            parts.append(np.concatenate([self._of_boxes(boxes, query).detach().numpy() for boxes in grids]))
        return np.concatenate(parts, axis=1)

    @cached_property
    def _background(self) -> Background:
        return Background(self._encoder)

    def _about(self, index: Index) -> tuple[Floats, Indices, Floats]:
        """Return what does not depend on the query."""
        if index not in self._known:
            hubness = self._background.hubness(index.embeddings)
            self._known[index] = hubness, *_context(index, index.times_s, index.embeddings)
        return self._known[index]

    def _assemble(
        self,
        query: Query,
        index: Index,
        embeddings: Floats,
        hubness: Floats,
        near: Indices,
        weights: Floats,
        close: bool,
    ) -> Floats:
        text = self._encoder.embed_query(query.text)
        whitened = self._background.whiten(text)
        plain = embeddings @ text
        corrected = embeddings @ whitened
        matches = index.embeddings @ whitened - self._about(index)[0]
        context = (weights * (matches[near] - (corrected - hubness)[:, None])).sum(1)
        columns = [plain, corrected - plain, hubness, context * close, context * (not close)]
        features = np.column_stack(columns) * self._encoder.inputs.logit_scale
        features[:, 0] += self._encoder.inputs.logit_bias
        return features.astype(np.float32)


def _context(index: Index, times_s: Floats, embeddings: Floats) -> tuple[Indices, Floats]:
    """Return each frame's neighbours in the index, weighted by nearness and likeness.

    The rest of 1 is its own.
    """
    places = np.searchsorted(index.times_s, times_s)[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    near = places.clip(0, len(index.times_s) - 1)
    likeness = np.stack(
        [np.einsum("nd,nd->n", embeddings, index.embeddings[each]) for each in near.T], axis=1
    )
    away_s = index.times_s[near] - times_s[:, None]
    weights = np.exp((likeness - 1) / _LIKENESS_TEMPERATURE - (away_s / _CONTEXT_S) ** 2)
    weights *= (places == near) & (away_s != 0)
    return near, weights / (1 + weights.sum(1, keepdims=True))
