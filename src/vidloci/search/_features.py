"""The one place where frames become a head's features, for shards and for search alike."""

from collections.abc import Callable
from functools import cache, cached_property
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

import numpy as np

from vidloci.core import Config, Floats, Indices, Pixels, Query, digest
from vidloci.library import Index
from vidloci.models import Detector, Encoder, model_identity
from vidloci.search._cells import Cells, detect_in_cells

if TYPE_CHECKING:
    from torch import Tensor

FeatureKind = Literal["index", "detector", "both"]

_RECIPE = 1  # heads and shards record it: a change to any feature needs a new one beside this
_CLOSEST = 20
_WHITENING_FLOOR = 10.0  # times the mean variance: only the strongest directions are damped
_NEIGHBOURS = 6  # on each side
_CONTEXT_S = 10.0
_LIKENESS_TEMPERATURE = 0.2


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


@cache
def background_queries() -> list[str]:
    return files("vidloci.search").joinpath("background_queries.txt").read_text("utf-8").splitlines()


class Background:
    """What a frame has in common with queries in general, measured on a bank of everyday ones.

    Some frames are near every text, and some directions in which texts differ say little about pictures.
    """

    def __init__(self, encoder: Encoder) -> None:
        bank = encoder.embed_vocabulary(background_queries())
        self._centre = bank.mean(0)
        _, spreads, self._directions = np.linalg.svd(bank - self._centre, full_matrices=False)
        variances = spreads**2 / (spreads**2).sum() * bank.shape[1]
        self._damping = 1 - (1 + variances / _WHITENING_FLOOR) ** -0.5
        self._bank = self.whiten(bank)

    def whiten(self, texts: Floats) -> Floats:
        return texts - ((texts - self._centre) @ self._directions.T * self._damping) @ self._directions

    def popularity(self, pictures: Floats) -> Floats:
        """Each picture's mean cosine with the bank's queries that are closest to it."""
        return np.partition(pictures @ self._bank.T, -_CLOSEST, axis=1)[:, -_CLOSEST:].mean(1)


class CellFeatures:
    """Frames x features. The first column is the logit that an untrained head gives.

    The index gives five, all in the encoder's log-odds: a frame's similarity to the query, the change in that
    from whitening the query, its popularity, and how much better its alike neighbours match. That last has
    one column for a frame seen closely, and one for an indexed frame.
    """

    def __init__(self, kind: FeatureKind, encoder: Encoder, detector: Callable[[], Detector]) -> None:
        self.kind = kind
        self._encoder = encoder
        self._detector = detector
        self._known: WeakKeyDictionary[Index, tuple[Floats, Indices, Floats]] = WeakKeyDictionary()

    def of_index(self, query: Query, index: Index) -> Floats:
        return self._assemble(query, index, index.embeddings, *self._about(index), close=False)

    def of_cells(self, query: Query, cells: Cells) -> Floats:
        parts = []
        if self.kind != "detector":
            popularity = self._background.popularity(cells.embeddings)
            context = _context(cells.index, cells.times_s, cells.embeddings)
            parts.append(
                self._assemble(query, cells.index, cells.embeddings, popularity, *context, close=True)
            )
        if self.kind != "index":
            detected = _detected(self._detector(), query, cells.grid, len(cells.times_s))
            parts.append(detected.detach().cpu().numpy())
        return np.concatenate(parts, axis=1)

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
        query: Query,
        index: Index,
        embeddings: Floats,
        popularity: Floats,
        near: Indices,
        weights: Floats,
        close: bool,
    ) -> Floats:
        text = self._encoder.embed_query(query.text)
        whitened = self._background.whiten(text)
        plain = embeddings @ text
        corrected = embeddings @ whitened
        matches = index.embeddings @ whitened - self._about(index)[0]
        context = (weights * (matches[near] - (corrected - popularity)[:, None])).sum(1)
        columns = [plain, corrected - plain, popularity, context * close, context * (not close)]
        features = np.column_stack(columns) * self._encoder.inputs.logit_scale
        features[:, 0] += self._encoder.inputs.logit_bias
        return features.astype(np.float32)


def with_fresh_detections(stored: "Tensor", detector: Detector, query: Query, grid: Pixels) -> "Tensor":
    """The detector's columns computed again, with gradients, since an adapter makes stored ones stale."""
    import torch

    fresh = _detected(detector, query, grid, len(stored)).to(stored)
    return torch.cat([stored[:, : stored.shape[1] - fresh.shape[1]], fresh], dim=1)


def _context(index: Index, times_s: Floats, embeddings: Floats) -> tuple[Indices, Floats]:
    """Each frame's neighbours in the index, weighted by nearness and likeness. The rest of 1 is its own."""
    places = np.searchsorted(index.times_s, times_s)[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    near = places.clip(0, len(index.times_s) - 1)
    likeness = np.stack(
        [np.einsum("nd,nd->n", embeddings, index.embeddings[each]) for each in near.T], axis=1
    )
    away_s = index.times_s[near] - times_s[:, None]
    weights = np.exp((likeness - 1) / _LIKENESS_TEMPERATURE - (away_s / _CONTEXT_S) ** 2)
    weights *= (places == near) & (away_s != 0)
    return near, weights / (1 + weights.sum(1, keepdims=True))


def _detected(detector: Detector, query: Query, grid: Pixels, count: int) -> "Tensor":
    import torch

    confidences, features = detect_in_cells(detector, query, grid, count)
    return torch.cat([confidences.amax(1, keepdim=True).logit(1e-6), features], dim=1)
