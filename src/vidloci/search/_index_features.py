"""A frame's features from its embedding and the index around it."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from vidloci.core import Floats, Indices
from vidloci.index._index import Index
from vidloci.models import Encoder
from vidloci.search._background import Background

_NEIGHBOURS = 6  # on each side
_CONTEXT_S = 10.0
_LIKENESS_TEMPERATURE = 0.2


class IndexFeatures:
    """Five numbers a frame, all in the encoder's log-odds.

    They are its similarity to the query, the change in that from whitening the query, its popularity, and how
    much better its alike neighbours match: one column for a frame seen closely, and one for an indexed frame.
    """

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._known: WeakKeyDictionary[Index, tuple[Floats, Indices, Floats]] = WeakKeyDictionary()

    def of_index(self, text: str, index: Index) -> Floats:
        return self._assemble(text, index, index.embeddings, *self._about(index), close=False)

    def of_frames(self, text: str, index: Index, times_s: Floats, embeddings: Floats) -> Floats:
        popularity = self._background.popularity(embeddings)
        return self._assemble(
            text, index, embeddings, popularity, *_context(index, times_s, embeddings), close=True
        )

    @cached_property
    def _background(self) -> Background:
        return Background(self._encoder)

    def _about(self, index: Index) -> tuple[Floats, Indices, Floats]:
        """What does not depend on the query."""
        if index not in self._known:
            popularity = self._background.popularity(index.embeddings)
            self._known[index] = popularity, *_context(index, index.times_s, index.embeddings)
        return self._known[index]

    def _assemble(
        self,
        text: str,
        index: Index,
        embeddings: Floats,
        popularity: Floats,
        near: Indices,
        weights: Floats,
        close: bool,
    ) -> Floats:
        query, inputs = self._encoder.embed_query(text), self._encoder.inputs
        whitened = self._background.whiten(query)
        plain, corrected = embeddings @ query, embeddings @ whitened
        matches = index.embeddings @ whitened - self._about(index)[0]
        context = (weights * (matches[near] - (corrected - popularity)[:, None])).sum(1)
        columns = [plain, corrected - plain, popularity, context * close, context * (not close)]
        features = np.column_stack(columns) * inputs.logit_scale
        features[:, 0] += inputs.logit_bias
        return features.astype(np.float32)


def _context(index: Index, times_s: Floats, embeddings: Floats) -> tuple[Indices, Floats]:
    """Each frame's neighbours in the index, weighted by nearness and likeness. The rest of 1 is its own."""
    places = np.searchsorted(index.times_s, times_s)[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    near = places.clip(0, len(index.times_s) - 1)
    likeness = np.stack(
        [np.einsum("nd,nd->n", embeddings, index.embeddings[column]) for column in near.T], axis=1
    )
    away_s = index.times_s[near] - times_s[:, None]
    weights = np.exp((likeness - 1) / _LIKENESS_TEMPERATURE - (away_s / _CONTEXT_S) ** 2)
    weights *= (places == near) & (away_s != 0)
    return near, weights / (1 + weights.sum(1, keepdims=True))
