"""Fit the action head's linear maps, and learn how far to trust them.

The maps are ridge regressions, which are solved exactly. What is trained is the logistic model that turns
their scores into chances. Each score that it sees is from a map fitted without that glance's fold, so it
learns how good they are on people and places that are new.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

from vidloci.core import Config, Floats
from vidloci.palace.build import SMOOTHING, ActionHead, Lexicon, general_features, specialist_features
from vidloci.training._fit import ExportableModule
from vidloci.training.actions._narrated import Narrated

_PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # the one with the least error on the folds left out wins
_TEXT_PENALTY = 1e-3
_FAMILIAR = (1, 10)  # the percentiles of the training glances over which the specialist's say rises


class GlanceData(LightningDataModule):
    """Batches are row numbers, since the module holds every feature."""

    def __init__(self, count: int, config: Config) -> None:
        super().__init__()
        self._count = count
        self._config = config

    def train_dataloader(self) -> Iterator[Tensor]:
        rng = np.random.default_rng([self._config.seed, self.trainer.global_rank, self.trainer.global_step])
        while True:
            yield torch.from_numpy(rng.integers(self._count, size=self._config.train.actions.batch_size))

    def val_dataloader(self) -> DataLoader:
        return DataLoader([torch.arange(self._count)], batch_size=None)


class _Logistic(nn.Module):
    """It learns on whitened features, so that a few hundred steps are enough."""

    def __init__(self, features: Floats) -> None:
        super().__init__()
        rows = features.reshape(-1, features.shape[2]).astype(float)
        spreads, axes = np.linalg.eigh(rows.T @ rows / len(rows))
        self._whitening = (axes / np.sqrt(spreads + 1e-4)).astype("f")
        self._features = torch.from_numpy(features @ self._whitening)
        self.weight = nn.Parameter(torch.zeros(len(spreads)))

    def forward(self, rows: Tensor) -> Tensor:
        return self._features[rows.cpu()].to(self.weight.device) @ self.weight

    def exported(self) -> Floats:
        return self._whitening @ self.weight.detach().cpu().numpy()


class ActionModule(ExportableModule):
    kind = "actions"

    def __init__(
        self,
        narrated: Narrated,
        things: Lexicon,
        verbs: Lexicon,
        rooms: Lexicon,
        trained_on: dict[str, Any],
        config: Config,
    ) -> None:
        super().__init__(config)
        self._trained_on = trained_on
        self.rivals: dict[str, np.ndarray] = {}
        """What other models claim to be in hand, as glances x things."""
        self._labels = {"thing": torch.from_numpy(narrated.things), "verb": torch.from_numpy(narrated.verbs)}
        room_chances = narrated.context.room_chances(rooms)
        least, full = np.percentile(room_chances @ room_chances.mean(0), _FAMILIAR).tolist()
        self._familiar = least, full
        inputs = narrated.context.flat
        self._maps = {"centre": inputs.mean(0), "rooms": room_chances.mean(0)}
        self.parts = nn.ModuleDict()
        for kind, lexicon in (("thing", things), ("verb", verbs)):
            labels = np.nan_to_num(self._labels[kind].numpy())
            penalty, scores, shares = _cross_fitted(inputs, labels, narrated.folds)
            general = general_features(narrated.context, lexicon)
            self.parts[f"{kind}_general"] = _Logistic(general)
            self.parts[f"{kind}_specialist"] = _Logistic(specialist_features(general, scores, shares))
            linear_map = _through_texts(_Ridge(inputs, labels), penalty, lexicon, config.train.actions.rank)
            self._maps |= {f"{kind}_{name}": each for name, each in linear_map.items()}

    def losses(self, rows: Tensor) -> dict[str, Tensor]:
        """Give each part's cross-entropy, for one glance."""
        losses = {}
        for name, part in self.parts.items():
            kind = name.partition("_")[0]
            labels = self._labels[kind][rows.cpu()].to(self.device)
            losses[name] = _LOSSES[kind](part(rows), labels) / len(rows)
        return losses

    def training_step(self, rows: Tensor, _: int) -> Tensor:
        loss = torch.stack(list(self.losses(rows).values())).sum()
        self.report_training({"loss": loss})
        return loss

    def validation_step(self, rows: Tensor, _: int) -> None:
        figures = {f"{name}_loss": each.item() for name, each in self.losses(rows).items()}
        chances = self.parts["thing_specialist"](rows).sigmoid().cpu().numpy()
        claims = {"trained": chances >= self.config.palace.least_confidence} | self.rivals
        for model, claimed in claims.items():
            figures |= _precision_and_recall(model, claimed, self._labels["thing"].numpy())
        self.report_validation(figures)

    def configure_optimizers(self) -> Any:
        train = self.config.train
        rate = train.actions.learning_rate
        optimiser = torch.optim.AdamW(self.parameters(), rate, (0.9, 0.9), weight_decay=train.weight_decay)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 - step / train.steps)
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]

    def exported(self) -> ActionHead:
        learned = {name: part.exported() for name, part in self.parts.items()}
        return ActionHead(self._trained_on, self._maps | learned, SMOOTHING, self._familiar)


def _precision_and_recall(model: str, claimed: np.ndarray, labels: Floats) -> dict[str, float]:
    """Count by glance and thing, in percent. A label that the narration leaves open counts for neither."""
    right = int((claimed & (labels == 1)).sum())
    made = int((claimed & ~np.isnan(labels)).sum())
    true = int((labels == 1).sum())
    figures = {"precision": right / max(made, 1), "recall": right / true, "f1": 2 * right / (made + true)}
    return {f"{model}_{name}": 100 * value for name, value in figures.items()}


def _loss_of_things(logits: Tensor, labels: Tensor) -> Tensor:
    known = (~labels.isnan()).float()
    return functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), known, reduction="sum")


def _loss_of_verbs(logits: Tensor, labels: Tensor) -> Tensor:
    return -(logits.log_softmax(1) * labels.nan_to_num()).sum()


_LOSSES = {"thing": _loss_of_things, "verb": _loss_of_verbs}


class _Ridge:
    """A ridge regression that is solved for every penalty at once."""

    def __init__(self, inputs: Floats, labels: Floats) -> None:
        self.centre = inputs.mean(0)
        self.shares = labels.mean(0)
        centred = inputs - self.centre
        self._spreads, self._axes = np.linalg.eigh(centred.T @ centred)
        self._moments = self._axes.T @ (centred.T @ labels)

    def weights(self, penalty: float) -> Floats:
        return self._axes @ (self._moments / (self._spreads[:, None] + penalty))


def _cross_fitted(inputs: Floats, labels: Floats, folds: np.ndarray) -> tuple[float, Floats, Floats]:
    """Give the best penalty, and each glance's scores and shares from a map that did not see its fold."""
    scores = np.zeros((len(_PENALTIES), *labels.shape), "f")
    shares = np.zeros_like(labels)
    for fold in np.unique(folds):
        left_out = folds == fold
        ridge = _Ridge(inputs[~left_out], labels[~left_out])
        shares[left_out] = ridge.shares
        for n, penalty in enumerate(_PENALTIES):
            scores[n, left_out] = (inputs[left_out] - ridge.centre) @ ridge.weights(penalty) + ridge.shares
    best = int(np.square(scores - labels).sum((1, 2)).argmin())
    return _PENALTIES[best], scores[best], shares


def _through_texts(ridge: _Ridge, penalty: float, lexicon: Lexicon, rank: int) -> dict[str, Floats]:
    """Make the map end in the space of texts, so that it also scores words that it was not trained on."""
    text_centre = lexicon.vectors.mean(0)
    # What all the texts share is kept in part, so that they still differ from zero where they are few.
    text_centre *= 0.9
    texts = lexicon.vectors - text_centre
    to_texts = np.linalg.solve(texts @ texts.T + _TEXT_PENALTY * np.eye(len(texts), dtype="f"), texts)
    left, strengths, right = np.linalg.svd(ridge.weights(penalty), full_matrices=False)
    return {
        "down": (left * strengths)[:, :rank].astype(np.float16),
        "up": (right[:rank] @ to_texts).astype(np.float16),
        "shares": ridge.shares @ to_texts,
        "text_centre": text_centre,
    }
