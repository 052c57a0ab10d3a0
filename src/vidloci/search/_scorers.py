"""The scorers that need no training."""

from functools import lru_cache
from typing import Protocol, runtime_checkable

import numpy as np
from PIL import Image

from vidloci.core import Floats, VidlociError, sigmoid
from vidloci.index._index import Index
from vidloci.models import Models
from vidloci.search._cells import Cells, index_and_embeddings
from vidloci.search._grid_detections import detect_in_cells
from vidloci.search._query import Query


class Scorer(Protocol):
    def score(self, query: Query, cells: Cells) -> Floats:
        """From 0 to 1 for each cell: how likely it is to show the query."""


@runtime_checkable
class IndexScorer(Protocol):
    """A scorer whose cell scores are on one scale with its scores for the index, and so replace them."""

    def index_logits(self, query: Query, index: Index) -> Floats: ...


class SimilarityScorer:
    def __init__(self, models: Models) -> None:
        self._encoder = models.encoder

    def score(self, query: Query, cells: Cells) -> Floats:
        return sigmoid(self._logits(query, index_and_embeddings(cells)[1]))

    def index_logits(self, query: Query, index: Index) -> Floats:
        return self._logits(query, index.embeddings)

    def _logits(self, query: Query, embeddings: Floats) -> Floats:
        cosines, inputs = embeddings @ self._encoder.embed_query(query.text), self._encoder.inputs
        return cosines.astype(float) * inputs.logit_scale + inputs.logit_bias


class DetectorScorer:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._confidences = lru_cache(maxsize=1)(self._detect)

    @property
    def threshold(self) -> float:
        return self._models.detector.threshold

    def score(self, query: Query, cells: Cells) -> Floats:
        return self._confidences(query, cells).max(1)

    def score_targets(self, query: Query, cells: Cells) -> Floats:
        """Cells x targets."""
        return self._confidences(query, cells)[:, : len(query.targets)]

    def _detect(self, query: Query, cells: Cells) -> Floats:
        confidences, _ = detect_in_cells(self._models.detector, query, cells.grid, len(cells.times_s))
        return confidences.detach().cpu().numpy().astype(float)


class AttentionScorer:
    """How much of the reader's attention falls on each cell when it is asked where the targets are."""

    def __init__(self, models: Models, layer: int) -> None:
        self._models, self._layer = models, layer

    def score(self, query: Query, cells: Cells) -> Floats:
        attend = getattr(self._models.reader, "attention_map", None)
        if attend is None:
            raise VidlociError("search.scorer=attention needs reader.backend=local")
        attention = attend(cells.grid, f"Where is the {' and the '.join(query.targets)}?", self._layer)
        # Enlarge to a common multiple first, so that a token which straddles two cells is shared by area.
        fine = Image.fromarray(attention.repeat(cells.side, 0).repeat(cells.side, 1))
        shares = np.asarray(fine.reduce(len(attention)), float).ravel()[: len(cells.times_s)]
        return shares / (shares + shares.mean())
