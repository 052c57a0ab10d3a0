"""A planted problem: the reader answers only from cells whose second feature is the largest."""

from itertools import cycle
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer

from vidloci.core import TrainConfig
from vidloci.training._calibration import fit_logistic
from vidloci.training._loss import policy_loss
from vidloci.training._module import HeadModule

pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")


def planted(seed, count):
    return [
        SimpleNamespace(features=grid)
        for grid in np.random.default_rng(seed).normal(size=(count, 1, 9, 8)).astype("f")
    ]


def rewards(samples, picks):
    return [
        (rows == each.features[0, :, 1].argmax()).any(1) - 0.25
        for each, rows in zip(samples, picks, strict=True)
    ]


def chance_of_reward(module):
    features = torch.from_numpy(np.concatenate([each.features for each in planted(99, 500)]))
    return module(features).softmax(1)[range(500), features[..., 1].argmax(1)].mean().item()


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("settings", [{"loss": "paper"}, {"loss": "group"}, {"picks": 3, "hidden": 16}])
def test_reward_rises_unless_it_is_shuffled(settings, shuffled):
    torch.manual_seed(0)
    samples = planted(0, 512)
    module = HeadModule(
        samples, rewards, TrainConfig(**settings, shuffle_rewards=shuffled, learning_rate=0.05), 0
    )
    assert chance_of_reward(module) < 0.15
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(accelerator="cpu", max_steps=100, **quiet).fit(module, cycle(samples[n::64] for n in range(64)))
    assert chance_of_reward(module) < 0.25 if shuffled else chance_of_reward(module) > 0.5


def test_the_papers_loss_is_reward_times_cross_entropy_and_skips_failures():
    logits, cells = torch.tensor([0.3, -1.0, 2.0]), torch.tensor([[0, 2], [1, 2], [0, 1]])
    labels = torch.tensor([[1.0, 0, 1], [0, 1, 1]])
    entropies = torch.nn.functional.cross_entropy(logits.expand(2, -1), labels, reduction="none")
    earned = torch.tensor([1.0, -0.5, torch.nan])
    assert policy_loss(logits, cells, earned, False) == pytest.approx(float(entropies @ earned[:2]))
    assert policy_loss(logits, cells, earned + 7, True) == pytest.approx(
        float(entropies @ torch.tensor([0.75, -0.75]))
    )


def test_calibration_recovers_the_true_odds():
    rng = np.random.default_rng(0)
    logits = rng.normal(3, 4, 5000)
    labels = rng.random(5000) < 1 / (1 + np.exp(-(0.5 * logits - 2)))
    assert fit_logistic(logits[:, None], labels.tolist()) == pytest.approx((0.5, -2), abs=0.1)
    assert fit_logistic(logits[:2, None], [True, True]) is None
