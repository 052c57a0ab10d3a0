"""A trained head as it is exported, and the settings that it must be used with."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import Config, EncoderConfig, Floats, digest, log, read_export, shipped
from vidloci.models import model_identity
from vidloci.search._background import background_queries
from vidloci.search._cell_head import CHANNELS_RECIPE, STATISTICS_RECIPE, FeatureKind, cell_logits
from vidloci.search._moment_head import (
    FRAME_FEATURES,
    MOMENT_RECIPE,
    PAIR_FEATURES,
    REACH,
    HeadInputs,
    moment_network,
)
from vidloci.search._selection import UNTRAINED_CROWDING

ADAPTER_PREFIX = "adapter."
SHIPPED_HEADS = {"google/siglip2-base-patch16-224": "moments", "google/siglip-base-patch16-224": "tstar"}


@dataclass(frozen=True, eq=False)
class Head:
    kind: FeatureKind
    trained_on: dict[str, Any]
    """The settings that decide what its features mean."""
    weights: dict[str, Floats] = field(repr=False)
    calibration: tuple[float, float] | None = None
    """The slope and offset that turn a logit into the log-odds that a frame is evidence."""
    confidence: tuple[float, ...] | None = None
    """A logistic model, intercept last, of whether the video has what was asked for."""
    lora_rank: int = 0
    finds_bounds: bool = False
    """Whether it has learned where moments start and end, which only labelled spans can teach."""
    own_class: str | None = None
    """The name of a researcher's own torch module, to which the weights belong."""

    @property
    def recipe(self) -> int:
        return self.trained_on["feature_recipe"]

    @property
    def detector_adapter(self) -> dict[str, Floats]:
        adapter = {name: each for name, each in self.weights.items() if name.startswith(ADAPTER_PREFIX)}
        return {name.removeprefix(ADAPTER_PREFIX): each for name, each in adapter.items()}

    @property
    def crowding(self) -> Floats | None:
        """Return the weights for selecting frames, on the scale of the calibrated logits."""
        weights = self.weights.get("policy.crowding")
        return None if weights is None else weights * (self.calibration or (1.0,))[0]

    def calibrated(self, logits: Floats) -> Floats:
        slope, offset = self.calibration or (1.0, 0.0)
        return slope * logits.astype(float) + offset


def load_head(folder: Path) -> Head:
    def build(described: dict[str, Any], weights: dict[str, Floats]) -> Head:
        head = Head(**described, weights=weights)
        _try_weights(head)
        return head

    return read_export(folder, "head", "search.checkpoint", build)


def head_folder(config: Config) -> Path:
    """Return the head that was asked for, or else the one that ships for the encoder."""
    name = SHIPPED_HEADS.get(config.encoder.model, SHIPPED_HEADS[EncoderConfig.model])
    return Path(config.search.checkpoint or shipped("checkpoints") / name)


def feature_settings(kind: FeatureKind, recipe: int, config: Config) -> dict[str, Any]:
    """Return what gives the features their meaning. The number type does not: all stay close to float32."""
    settings: dict[str, Any] = {"feature_recipe": recipe}
    if kind != "detector":
        settings["encoder.model"] = model_identity(config.encoder.model)
    if kind != "detector" or recipe == STATISTICS_RECIPE:
        settings["query_bank"] = digest(background_queries())[:12]
    if kind != "index":
        settings["detector.backend"] = config.detector.backend
        settings["detector.model"] = model_identity(config.detector.model)
        if config.detector.backend == "yolo_world":
            settings["detector.text_model"] = model_identity(config.detector.text_model)
    return settings


def with_encoder_of(trained_on: dict[str, Any], config: Config) -> Config:
    # A head or a set of shards brings its encoder, in place of the default one.
    model = trained_on.get("encoder.model", config.encoder.model)
    was_a_folder = "@" in model  # only its name and its hash were recorded
    if was_a_folder or model == config.encoder.model or config.encoder.model != EncoderConfig.model:
        return config
    log.info("Using encoder.model=%s, which the head or the shards were made with", model)
    return replace(config, encoder=replace(config.encoder, model=model))


def with_the_heads_encoder(config: Config) -> Config:
    if config.search.checkpoint and config.search.scorer in (None, "trained"):
        return with_encoder_of(load_head(head_folder(config)).trained_on, config)
    return config


def _try_weights(head: Head) -> None:
    """Raises if one is missing, or if their shapes disagree."""
    if head.recipe in (CHANNELS_RECIPE, STATISTICS_RECIPE):
        cell_logits(head.weights, head.weights["mean"][None])
    elif head.recipe != MOMENT_RECIPE:
        raise ValueError(f"its feature_recipe is {head.recipe}, which needs a later vidloci")
    elif not head.own_class:
        query = head.weights.get("query_mean", np.zeros(1))[None]
        neighbours = np.zeros((1, 1, 2, REACH), int)
        features = np.zeros((1, 1, FRAME_FEATURES))
        pairs = np.zeros((*neighbours.shape, PAIR_FEATURES))
        inputs = HeadInputs(features, query, query[None], np.zeros((1, 1)), neighbours, neighbours, pairs)
        moment_network(head.weights, inputs)
        if head.crowding is not None and head.crowding.shape != (len(UNTRAINED_CROWDING),):
            raise ValueError("its crowding weights have the wrong shape")
