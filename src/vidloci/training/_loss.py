"""Sample cells from a head's scores, and push it towards the samples that were rewarded."""

import torch
from torch import Tensor


def sample_cells(logits: Tensor, picks: int, samples: int, generator: torch.Generator) -> Tensor:
    """Samples x picks: cells drawn without replacement in proportion to the softmax, by the Gumbel trick."""
    noise = -torch.empty(samples, len(logits)).exponential_(generator=generator).log()
    return (logits.detach().cpu() + noise).topk(min(picks, len(logits) - 1)).indices


def policy_loss(logits: Tensor, cells: Tensor, rewards: Tensor, group_relative: bool) -> Tensor:
    """The sum over samples of reward x cross-entropy with the sample's cells. NaN rewards are left out.

    The group-relative form first subtracts the samples' mean reward.
    """
    known = ~rewards.isnan()
    cells, rewards = cells[known].to(logits.device), rewards[known].to(logits)
    if group_relative and len(rewards):
        rewards = rewards - rewards.mean()
    return (rewards * -logits.log_softmax(0)[cells].sum(1)).sum()
