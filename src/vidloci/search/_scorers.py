"""Scorers say how likely a frame is to show the query. A new one is a class here, and a row in `_SCORERS`."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from vidloci.core import (
    Config,
    Floats,
    Query,
    VidlociError,
    changed_settings,
    digest,
    name_of,
    sigmoid,
)
from vidloci.models import Models, load_adapter, model_identity, open_detector
from vidloci.search._beliefs import Candidates, IndexBelief, MomentBelief
from vidloci.search._boxes import CellBoxes, objects_of
from vidloci.search._cell_head import CellFeatures, cell_logits
from vidloci.search._cells import Cells
from vidloci.search._head import Head, feature_settings, head_folder, load_head
from vidloci.search._moment_head import (
    MOMENT_RECIPE,
    HeadOutput,
    Network,
    Timeline,
    Timelines,
    moment_network,
    through_torch,
)
from vidloci.search._own_parts import open_named, package_version
from vidloci.search._result import CellBox


class Scorer:
    """Only `score` must be written."""

    version: str | None = None
    """What the scorer's name leaves out, such as a head's weights. A run resumes only with the same."""
    scores_embeddings = False
    """Whether it sees nothing of a frame but what the index holds: the encoder's embedding."""

    def __init__(self, config: Config, models: Models) -> None:
        self._config = config
        self._models = models

    def score(self, query: Query, cells: Cells) -> Floats:
        """Score each cell from 0 to 1."""
        raise NotImplementedError

    def seed(self, query: Query, candidates: Candidates, cells_at: Callable[[Floats], Cells]) -> IndexBelief:
        """Return the belief that a search from the index starts with."""
        return IndexBelief(candidates, self._similarity(query, candidates.index.embeddings), replaces=False)

    def verify(self, query: Query, cells: Cells, scores: Floats, found: set[str]) -> dict[int, float]:
        """Add the targets that this round has found to `found`. Returns the scores of cells seen again."""
        threshold = self._config.search.threshold
        if threshold is not None and scores.max() >= threshold:
            found.update(query.targets)
        return {}

    def boxes(self, query: Query, cells: Cells) -> tuple[CellBox, ...]:
        """Give the boxes behind the scores of cells that it has just scored."""
        return ()

    def confidence(self, signs: tuple[float, ...]) -> float | None:
        """Return the chance that the video shows the query, from a belief's signs of presence."""
        return None

    def load(self) -> None:
        """Load now what would be loaded on first use."""

    def _similarity(self, query: Query, embeddings: Floats) -> Floats:
        encoder = self._models.encoder
        cosines = embeddings @ encoder.embed_query(query.text)
        return cosines.astype(float) * encoder.inputs.logit_scale + encoder.inputs.logit_bias


class SimilarityScorer(Scorer):
    scores_embeddings = True

    def score(self, query: Query, cells: Cells) -> Floats:
        return sigmoid(self._similarity(query, cells.embeddings))

    def seed(self, query: Query, candidates: Candidates, cells_at: Callable[[Floats], Cells]) -> IndexBelief:
        return IndexBelief(candidates, self._similarity(query, candidates.index.embeddings), replaces=True)


class _HeadScorer(Scorer):
    def __init__(self, config: Config, models: Models, head: Head) -> None:
        super().__init__(config, models)
        self._head = head

    def confidence(self, signs: tuple[float, ...]) -> float | None:
        model = self._head.confidence
        return float(sigmoid(np.append(signs, 1) @ model)) if model else None


class MomentScorer(_HeadScorer):
    scores_embeddings = True

    def __init__(
        self, config: Config, models: Models, head: Head, network: Network, timelines: Timelines
    ) -> None:
        super().__init__(config, models, head)
        self._network = network
        self._timelines = timelines
        hashes = {name: xxhash.xxh3_128_hexdigest(each.tobytes()) for name, each in head.weights.items()}
        self.version = digest(head.calibration, hashes)

    def score(self, query: Query, cells: Cells) -> Floats:
        timeline = self._timeline(query, cells)
        return sigmoid(self._read(timeline).logits[np.searchsorted(timeline.times_s, cells.times_s)])

    def seed(self, query: Query, candidates: Candidates, cells_at: Callable[[Floats], Cells]) -> IndexBelief:
        return MomentBelief(candidates, lambda times_s: self._read(self._timeline(query, cells_at(times_s))))

    def _timeline(self, query: Query, cells: Cells) -> Timeline:
        indexed = self._timelines.of_index(query, cells.index)
        if not len(cells.times_s):
            return indexed
        return self._timelines.with_frames(indexed, cells.times_s, cells.embeddings)

    def _read(self, timeline: Timeline) -> HeadOutput:
        logits, together = self._network(timeline.inputs())
        finds_bounds = self._head.finds_bounds and together is not None
        bounds = together[0] if finds_bounds else None
        return HeadOutput(timeline, self._head.calibrated(logits[0]), bounds, self._head.crowding)


class CellScorer(_HeadScorer):
    def __init__(self, config: Config, models: Models, head: Head, features: CellFeatures) -> None:
        super().__init__(config, models, head)
        self._features = features
        self.version = digest(head.calibration, {name: each.tolist() for name, each in head.weights.items()})

    def score(self, query: Query, cells: Cells) -> Floats:
        return sigmoid(self._logits(self._features.of_cells(query, cells)))

    def seed(self, query: Query, candidates: Candidates, cells_at: Callable[[Floats], Cells]) -> IndexBelief:
        if self._head.kind != "index":
            return super().seed(query, candidates, cells_at)
        logits = self._logits(self._features.of_index(query, candidates.index))
        return IndexBelief(candidates, logits, replaces=True)

    def _logits(self, features: Floats) -> Floats:
        features = features.astype(np.float32)
        weights = self._head.weights
        return self._head.calibrated(cell_logits(weights, features) if weights else features[:, 0])


class DetectorScorer(Scorer):
    """The paper's training-free scorer (appendix D.1): each cell's best box of a target or a cue."""

    _VERIFY_FROM = 0.25  # of the threshold: things look fainter in a small cell than at full size

    def __init__(self, config: Config, models: Models) -> None:
        super().__init__(config, models)
        self._grids = lru_cache(maxsize=16)(self._detect)

    def score(self, query: Query, cells: Cells) -> Floats:
        return self._confidences(query, cells).max(1)

    def verify(self, query: Query, cells: Cells, scores: Floats, found: set[str]) -> dict[int, float]:
        """Look again, at full size, at the best cell for each missing target."""
        threshold = self._config.search.threshold
        threshold = self._models.detector.threshold if threshold is None else threshold
        verified: dict[int, float] = {}
        for target, column in zip(query.targets, self._confidences(query, cells).T, strict=False):
            cell = int(column.argmax())
            if target not in found and cell not in verified and column[cell] >= threshold * self._VERIFY_FROM:
                confidences = self._confidences(query, cells.alone(cell))[0]
                verified[cell] = float(confidences.max())
                seen = zip(query.targets, confidences >= threshold, strict=False)
                found.update(name for name, present in seen if present)
        return verified

    def boxes(self, query: Query, cells: Cells) -> tuple[CellBox, ...]:
        return self._grids(query, cells)[0].best_boxes(query)

    def load(self) -> None:
        _ = self._models.detector

    def _confidences(self, query: Query, cells: Cells) -> Floats:
        """Cells x (targets, then cues)."""
        grids = self._grids(query, cells)
        return np.concatenate([boxes.confidences(query).detach().numpy() for boxes in grids], dtype=float)

    def _detect(self, query: Query, cells: Cells) -> list[CellBoxes]:
        identity = model_identity(self._config.detector.model)
        return cells.detect(self._models.detector, objects_of(query), identity)


class AttentionScorer(Scorer):
    """How much of the reader's attention falls on each cell when it is asked where the targets are."""

    def score(self, query: Query, cells: Cells) -> Floats:
        attend = getattr(self._models.reader, "attention_map", None)
        if attend is None:
            raise VidlociError("search.scorer=attention needs reader.backend=local")
        question = f"Where is the {' and the '.join(query.targets)}?"
        attention = attend(cells.grid, question, self._config.search.attention_layer)
        # Enlarge to a common multiple first, so that a token which straddles two cells is shared by area.
        fine = Image.fromarray(attention.repeat(cells.side, 0).repeat(cells.side, 1))
        shares = np.asarray(fine.reduce(len(attention)), float).ravel()[: len(cells.times_s)]
        return shares / (shares + shares.mean())


class OutsideScorer(Scorer):
    """A researcher's own object, which has only `score`."""

    def __init__(self, config: Config, models: Models, scorer: Any, version: str | None) -> None:
        super().__init__(config, models)
        self._scorer = scorer
        self.version = version

    def score(self, query: Query, cells: Cells) -> Floats:
        scores = np.array(self._scorer.score(query, cells), float)
        if scores.shape != cells.times_s.shape or not ((scores >= 0) & (scores <= 1)).all():
            name = self._config.search.scorer or name_of(self._scorer)
            raise VidlociError(
                f"search.scorer={name}: it must give each of {len(cells.times_s)} cells a score from 0 to 1"
            )
        return scores


def open_head(config: Config, models: Models, own_module: Any = None) -> Scorer:
    """`own_module` is a researcher's torch module, which is given the checkpoint's weights."""
    head = load_head(head_folder(config))
    checkpoint = config.search.checkpoint
    name = f"search.checkpoint={checkpoint}" if checkpoint else "the shipped head"
    settings = feature_settings(head.kind, head.recipe, config)
    for key in changed_settings(head.trained_on, settings):
        raise VidlociError(
            f"{name} was trained on other features ({key}={head.trained_on.get(key)}, not "
            f"{settings.get(key)}); use that setting, train a head, or set search.scorer=similarity"
        )
    if head.own_class != (type(own_module).__name__ if own_module else None):
        needed = f"Engine(config, head={head.own_class}())" if head.own_class else "no module of your own"
        raise VidlociError(f"{name} needs {needed}")
    if head.recipe != MOMENT_RECIPE:
        return CellScorer(config, models, head, _cell_features(head, config, models))
    network = _loaded(own_module, head) if own_module else partial(moment_network, head.weights)
    return MomentScorer(config, models, head, network, Timelines(models.encoder))


def _cell_features(head: Head, config: Config, models: Models) -> CellFeatures:
    adapted = None
    if head.lora_rank:
        adapted = open_detector(config.detector, config.device)  # its own copy, since an adapter changes it
        load_adapter(adapted, head.lora_rank, head.detector_adapter)
    identity = None if adapted else model_identity(config.detector.model)
    return CellFeatures(head.kind, head.recipe, models.encoder, lambda: adapted or models.detector, identity)


def _loaded(module: Any, head: Head) -> Network:
    import torch

    module.load_state_dict({name: torch.tensor(weight) for name, weight in head.weights.items()})
    return through_torch(module.eval())


_SCORERS: dict[str, Callable[[Config, Models], Scorer]] = {
    "trained": open_head,
    "similarity": SimilarityScorer,
    "detector": DetectorScorer,
    "attention": AttentionScorer,
}


def open_scorer(name: str, config: Config, models: Models) -> Scorer:
    if name in _SCORERS:
        return _SCORERS[name](config, models)
    scorer = open_named("scorer", name, config.search.scorer_options, _SCORERS)
    return OutsideScorer(config, models, scorer, package_version("scorer", name))
