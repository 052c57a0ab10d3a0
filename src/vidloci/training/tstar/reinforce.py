"""T*'s reinforcement learning (appendix D.2): a policy gradient over the frames of a search.

The head's scores are the policy (eq. 14). `roll_out` draws cells from it, and each draw earns the reader's
gain over uniform frames (eq. 15), which `_rewards.py` asks for. `policy_loss` is REINFORCE on those draws
(eq. 16), or one of two steadier forms of it. `selection_loss` teaches which K frames to show together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vidloci.core import Config, VidlociError, digest
from vidloci.search import UNTRAINED_CROWDING
from vidloci.training.tstar._rewards import Reward
from vidloci.training.tstar._samples import Sample

Form = Literal["paper", "group", "exact"]
_LEAST_SPREAD = 1e-6  # of a group's rewards, below which they are all the same
_SELECTION_DRAWS = 64
_TAKEN_LOGIT = -1e4


@dataclass(frozen=True)
class Rollout:
    """Cells that were drawn for one question, and what they earned."""

    logits: Tensor
    """One for each cell."""
    picks: Tensor
    """Draws x the cells of each. For the exact expectation, every cell is drawn once, alone."""
    rewards: Tensor
    """One for each draw. NaN where the reader failed."""


def roll_out(
    samples: Sequence[Sample],
    logits: Tensor,
    reward: Reward,
    form: Form,
    config: Config,
    generator: torch.Generator,
) -> dict[int, Rollout]:
    """Draw each sample's cells by their scores, and find what each draw earns. Keys are batch rows."""
    train = config.train
    grids = {row: logits[row, sample.places] for row, sample in enumerate(samples) if sample.cells}
    if not grids:
        return {}
    if form == "exact":
        picks = [torch.arange(len(grid))[:, None] for grid in grids.values()]
    else:
        picks = [draw_cells(grid, train.picks, train.samples, generator) for grid in grids.values()]
    earned = reward([samples[row] for row in grids], [draws.numpy() for draws in picks])
    if [np.shape(each) for each in earned] != [(len(draws),) for draws in picks]:
        raise VidlociError(f"the reward must give one number for each draw of each of {len(grids)} samples")
    rollouts = {}
    for (row, grid), draws, rewards in zip(grids.items(), picks, earned, strict=True):
        if train.shuffle_rewards:
            # With the exact loss, each frame keeps its false reward, which the control can then memorise.
            rewards = np.random.default_rng(int(digest(config.seed, samples[row].id), 16)).permutation(
                rewards
            )
        rollouts[row] = Rollout(grid, draws, torch.tensor(np.array(rewards, np.float32)))
    return rollouts


def draw_cells(logits: Tensor, picks: int, draws: int, generator: torch.Generator) -> Tensor:
    """Draw cells from the softmax without replacement, by the Gumbel trick. The shape is draws x picks."""
    noisy = logits.detach().cpu() + _gumbel((draws, len(logits)), generator)
    return noisy.topk(min(picks, len(logits) - 1)).indices


def advantages(rewards: Tensor) -> Tensor:
    """Normalise within one question, since how hard it is says nothing about which frames were good."""
    centred = rewards - rewards.mean()
    spread = centred.square().mean().sqrt()
    return centred / spread if spread > _LEAST_SPREAD else torch.zeros_like(rewards)


def policy_loss(rollout: Rollout, form: Form) -> Tensor:
    """Give one question's loss. Draws whose reward is NaN are left out.

    The paper sums reward x cross-entropy with the drawn cells (eq. 16). `group` weighs each draw's own
    log-probability by its advantage. `exact` is minus the advantage that the policy expects, unsampled.
    """
    known = ~rollout.rewards.isnan()
    picks = rollout.picks[known].to(rollout.logits.device)
    rewards = rollout.rewards[known].to(rollout.logits)
    if form == "exact":
        return -(rollout.logits[picks[:, 0]].softmax(0) * advantages(rewards)).sum()
    if form == "paper":
        return -(rewards * rollout.logits.log_softmax(0)[picks].sum(1)).sum()
    return -(advantages(rewards) * _log_probabilities(rollout.logits, picks)).sum() / max(len(rewards), 1)


def _log_probabilities(logits: Tensor, picks: Tensor) -> Tensor:
    """Give that of each ordered draw, in which a cell cannot be drawn twice (the Plackett-Luce model)."""
    picked = functional.one_hot(picks, len(logits))
    taken_before = picked.cumsum(1) - picked
    return ((logits + taken_before * _TAKEN_LOGIT).log_softmax(2) * picked).sum((1, 2))


def divergence(logits: Tensor, start_logits: Tensor) -> Tensor:
    """Give the mean KL divergence of the policy from its start, over all the frames that it reads."""
    log_chances = logits.log_softmax(1)
    return (log_chances.exp() * (log_chances - start_logits.log_softmax(1))).sum(1).mean()


def selection_loss(
    logits: Tensor,
    overlaps: Tensor,
    crowding: Tensor,
    rewards: Tensor,
    k: int,
    kl: float,
    generator: torch.Generator,
) -> Tensor:
    """Draw sets of k frames as `search.select` picks them, and reinforce those whose best frame earns most.

    `overlaps` is frames x frames x kinds. Only `crowding`, which weighs the kinds, learns from this.
    """
    start = crowding.new_tensor(UNTRAINED_CROWDING)
    crowded = overlaps.new_zeros(_SELECTION_DRAWS, *overlaps.shape[1:])
    taken = torch.zeros(_SELECTION_DRAWS, len(logits), dtype=torch.bool, device=logits.device)
    log_chances = logits.new_zeros(_SELECTION_DRAWS)
    drift = logits.new_zeros(())
    for _ in range(k):
        left = logits.detach() + taken * _TAKEN_LOGIT
        lowered = left - crowded @ crowding
        picks = (lowered + _gumbel(lowered.shape, generator).to(lowered)).argmax(1, keepdim=True)
        log_chances = log_chances + lowered.log_softmax(1).gather(1, picks)[:, 0]
        drift = drift + divergence(lowered, left - crowded @ start)
        taken = taken.scatter(1, picks, True)
        crowded = torch.maximum(crowded, overlaps[picks[:, 0]])
    # These are not divided by their spread, or sets that differ by a hair would count as much as a miss.
    best = torch.where(taken, rewards, -torch.inf).amax(1)
    return -((best - best.mean()) * log_chances).mean() + kl * drift / k


def _gumbel(shape: Sequence[int], generator: torch.Generator) -> Tensor:
    return -torch.empty(shape).exponential_(generator=generator).log()
