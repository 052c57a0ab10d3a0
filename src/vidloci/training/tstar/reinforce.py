"""T*'s reinforcement learning (appendix D.2): a policy gradient over the cells of a grid.

The head's scores for a grid are the policy (eq. 14). `roll_out` draws K cells from it M times. Each draw
earns the reader's gain over uniform frames (eq. 15), which `_rewards.py` asks for. `policy_loss` is
REINFORCE on those draws (eq. 16).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vidloci.core import TrainConfig, VidlociError
from vidloci.training.tstar._rewards import Reward
from vidloci.training.tstar._samples import Sample


@dataclass(frozen=True)
class Rollout:
    """Cells that were drawn from one grid, and what they earned."""

    logits: Tensor
    """One for each cell."""
    picks: Tensor
    """Draws x the cells of each."""
    rewards: Tensor
    """One for each draw. NaN where the reader failed."""


def roll_out(
    samples: Sequence[Sample], logits: Tensor, reward: Reward, train: TrainConfig, rng: np.random.Generator
) -> list[Rollout]:
    """Draw cells from each sample's grid by their scores, and find what each draw earns."""
    grids = {sample: row[sample.places] for sample, row in zip(samples, logits, strict=True) if sample.cells}
    if not grids:
        return []
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    picks = [draw_cells(grid, train.picks, train.samples, generator) for grid in grids.values()]
    rewards = np.array(reward(list(grids), [draws.numpy() for draws in picks]), np.float32)
    if rewards.shape != (len(grids), train.samples):
        raise VidlociError(
            f"the reward gave {rewards.shape}, for {len(grids)} samples of {train.samples} draws"
        )
    if train.shuffle_rewards:
        rewards = rng.permuted(rewards)
    return list(map(Rollout, grids.values(), picks, torch.from_numpy(rewards)))


def draw_cells(logits: Tensor, picks: int, draws: int, generator: torch.Generator) -> Tensor:
    """Draw cells from the softmax without replacement, by the Gumbel trick. The shape is draws x picks."""
    noise = -torch.empty(draws, len(logits)).exponential_(generator=generator).log()
    return (logits.detach().cpu() + noise).topk(min(picks, len(logits) - 1)).indices


def policy_loss(rollout: Rollout, group_relative: bool) -> Tensor:
    """Sum reward x cross-entropy with the drawn cells, over the draws (eq. 16).

    The group-relative form first subtracts the draws' mean reward. NaN rewards are left out.
    """
    known = ~rollout.rewards.isnan()
    picks = rollout.picks[known].to(rollout.logits.device)
    rewards = rollout.rewards[known].to(rollout.logits)
    if group_relative and len(rewards):
        rewards = rewards - rewards.mean()
    return (rewards * -rollout.logits.log_softmax(0)[picks].sum(1)).sum()
