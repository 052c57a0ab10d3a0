"""How likely a claim is, from the signs for it: logistic models that benchmarks/answers.py fits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np

from vidloci.core import Config, ReaderConfig, logit, read_versioned_json, shipped, sigmoid

Features: TypeAlias = Mapping[str, float]
_SUREST = 1e-3


@dataclass(frozen=True)
class Calibration:
    reader: str
    encoder: str
    least_presence: float
    """The chance below which the things that a question names count as absent."""
    weights: dict[str, dict[str, float]]
    """For each kind of claim: each sign's weight, and the `offset`."""

    def is_of(self, reader: ReaderConfig) -> bool:
        return (reader.backend, reader.model) == ("local", self.reader)

    def holds_for(self, config: Config) -> bool:
        is_our_search = config.encoder.model == self.encoder and not config.search.checkpoint
        return self.is_of(config.reader) and config.reader.prompt is None and is_our_search

    def chance(self, kind: str, signs: Features) -> float:
        weights = self.weights[kind]
        terms = (weight * signs[name] for name, weight in weights.items() if name != "offset")
        return float(sigmoid(np.array(sum(terms, weights["offset"]))))


@cache
def calibration() -> Calibration:
    described = read_versioned_json(shipped("checkpoints") / "answers" / "config.json", 1)
    return Calibration(**described["calibration"])


def log_odds(chance: float) -> float:
    """Bounded, so that no one sign can decide alone."""
    return float(logit(np.clip(chance, _SUREST, 1 - _SUREST)))
