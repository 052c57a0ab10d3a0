"""Scorers say how likely a frame is to show the query. A new one is a class here, and a row in `_SCORERS`."""

from collections.abc import Callable
from functools import lru_cache
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
from PIL import Image

from vidloci.core import (
    Config,
    Floats,
    Query,
    VidlociError,
    changed_settings,
    digest,
    first_line,
    shipped,
    sigmoid,
)
from vidloci.library import Index
from vidloci.models import Models, load_adapter, open_detector
from vidloci.search._cells import Cells, detect_in_cells
from vidloci.search._features import CellFeatures, feature_settings
from vidloci.search._head import Head, load_head

_ENTRY_POINTS = "vidloci.scorers"


class Scorer:
    """Only `score` must be written."""

    version: str | None = None
    """What the scorer's name leaves out, such as a head's weights. A run resumes only with the same."""
    scores_index = False
    """Whether `index_logits` is on one scale with `score`, so that a cell's score replaces its seed."""

    def __init__(self, config: Config, models: Models) -> None:
        self._config = config
        self._models = models

    def score(self, query: Query, cells: Cells) -> Floats:
        """From 0 to 1 for each cell."""
        raise NotImplementedError

    def index_logits(self, query: Query, index: Index) -> Floats:
        """The log-odds that seed a belief."""
        return self._similarity(query, index.embeddings)

    def verify(
        self, query: Query, cells: Cells, scores: Floats, alone: Callable[[int], Cells], found: set[str]
    ) -> dict[int, float]:
        """Add the targets that this round has found to `found`. Returns the scores of cells seen again."""
        threshold = self._config.search.threshold
        if threshold is not None and scores.max() >= threshold:
            found.update(query.targets)
        return {}

    def confidence(self, signs: tuple[float, ...]) -> float | None:
        """The chance that the video shows the query, from a belief's signs of presence."""
        return None

    def load(self) -> None:
        """Load now what would be loaded on first use."""

    def _similarity(self, query: Query, embeddings: Floats) -> Floats:
        encoder = self._models.encoder
        cosines = embeddings @ encoder.embed_query(query.text)
        return cosines.astype(float) * encoder.inputs.logit_scale + encoder.inputs.logit_bias


class SimilarityScorer(Scorer):
    scores_index = True

    def score(self, query: Query, cells: Cells) -> Floats:
        return sigmoid(self._similarity(query, cells.embeddings))


class HeadScorer(Scorer):
    def __init__(self, config: Config, models: Models, head: Head, features: CellFeatures) -> None:
        super().__init__(config, models)
        self._head = head
        self._features = features
        self.version = digest(head.calibration, {name: each.tolist() for name, each in head.weights.items()})
        self.scores_index = head.kind == "index"

    def score(self, query: Query, cells: Cells) -> Floats:
        return sigmoid(self._head.logits(self._features.of_cells(query, cells)))

    def index_logits(self, query: Query, index: Index) -> Floats:
        if not self.scores_index:
            return super().index_logits(query, index)
        return self._head.logits(self._features.of_index(query, index))

    def confidence(self, signs: tuple[float, ...]) -> float | None:
        model = self._head.confidence
        return float(sigmoid(np.append(signs, 1) @ model)) if model else None


class DetectorScorer(Scorer):
    """The paper's scorer: the best box of a target or a cue in each cell of the grid."""

    _VERIFY_FROM = 0.25  # of the threshold: things look fainter in a small cell than at full size

    def __init__(self, config: Config, models: Models) -> None:
        super().__init__(config, models)
        self._confidences = lru_cache(maxsize=8)(self._detect)

    def score(self, query: Query, cells: Cells) -> Floats:
        return self._confidences(query, cells).max(1)

    def verify(
        self, query: Query, cells: Cells, scores: Floats, alone: Callable[[int], Cells], found: set[str]
    ) -> dict[int, float]:
        """Look again, at full size, at the best cell for each missing target."""
        threshold = self._config.search.threshold
        threshold = self._models.detector.threshold if threshold is None else threshold
        verified: dict[int, float] = {}
        for target, column in zip(query.targets, self._confidences(query, cells).T, strict=False):
            cell = int(column.argmax())
            if target not in found and cell not in verified and column[cell] >= threshold * self._VERIFY_FROM:
                confidences = self._detect(query, alone(cell))[0]
                verified[cell] = float(confidences.max())
                seen = zip(query.targets, confidences >= threshold, strict=False)
                found.update(name for name, present in seen if present)
        return verified

    def load(self) -> None:
        _ = self._models.detector

    def _detect(self, query: Query, cells: Cells) -> Floats:
        """Cells x (targets, then cues)."""
        confidences, _ = detect_in_cells(self._models.detector, query, cells.grid, len(cells.times_s))
        return confidences.detach().cpu().numpy().astype(float)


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
    """One that another package offers as an entry point."""

    def __init__(self, config: Config, models: Models) -> None:
        super().__init__(config, models)
        self._name = config.search.scorer
        installed = {entry.name: entry for entry in entry_points(group=_ENTRY_POINTS)}
        if self._name not in installed:
            raise VidlociError(
                f"search.scorer={self._name}: choose from {', '.join([*_SCORERS, *installed])}"
            )
        entry = installed[self._name]
        self.version = f"{entry.dist.name} {entry.dist.version}" if entry.dist else None
        try:
            self._scorer = entry.load()(**config.search.scorer_options)
        except (ImportError, AttributeError, TypeError) as error:
            raise VidlociError(
                f"search.scorer={self._name}: {entry.value} failed ({first_line(error)})"
            ) from error

    def score(self, query: Query, cells: Cells) -> Floats:
        scores = np.array(self._scorer.score(query, cells), float)
        if scores.shape != cells.times_s.shape or not ((scores >= 0) & (scores <= 1)).all():
            raise VidlociError(
                f"search.scorer={self._name}: it must give each of {len(cells.times_s)} cells "
                "a score from 0 to 1"
            )
        return scores


def _open_head(config: Config, models: Models) -> Scorer:
    checkpoint = config.search.checkpoint
    head = load_head(Path(checkpoint or shipped("checkpoints") / "tstar"))
    settings = feature_settings(head.kind, config)
    for key in changed_settings(head.trained_on, settings):
        raise VidlociError(
            f"{f'search.checkpoint={checkpoint}' if checkpoint else 'the shipped head'} was trained on other "
            f"features ({key}={head.trained_on.get(key)}, not {settings.get(key)}); "
            "use that setting, train a head, or set search.scorer=similarity"
        )
    adapted = None
    if head.lora_rank:
        adapted = open_detector(config.detector, config.device)  # its own copy, since an adapter changes it
        load_adapter(adapted, head.lora_rank, head.detector_adapter)
    features = CellFeatures(head.kind, models.encoder, lambda: adapted or models.detector)
    return HeadScorer(config, models, head, features)


_SCORERS: dict[str, Callable[[Config, Models], Scorer]] = {
    "trained": _open_head,
    "similarity": SimilarityScorer,
    "detector": DetectorScorer,
    "attention": AttentionScorer,
}


def open_scorer(name: str, config: Config, models: Models) -> Scorer:
    return _SCORERS.get(name, OutsideScorer)(config, models)
