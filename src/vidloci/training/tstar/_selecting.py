"""Teach the small policy which K frames to show, from the same rewards that teach it to score them."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from vidloci.core import Config
from vidloci.search import Overlaps, moment_length_s
from vidloci.training.tstar._losses import Prediction
from vidloci.training.tstar._samples import Sample
from vidloci.training.tstar.reinforce import Rollout, advantages, selection_loss

_CONTENDERS = 6  # times K: the best frames of a timeline, among which spans reward a set
# An advantage above this adds nothing, or a set would gain by trying one moment many times for luck.
_GOOD_ENOUGH = 1.0
_LEAST_CHOICE = 3  # frames for each pick, or every set would hold the best one


def selection_losses(
    samples: Sequence[Sample],
    prediction: Prediction,
    rollouts: Mapping[int, Rollout],
    crowding: Tensor,
    config: Config,
    uses_spans: bool,
    generator: torch.Generator,
) -> list[Tensor]:
    """Give a loss for each question. A frame earns 1 for landing in a span, or else its reader's reward."""
    k = config.search.k
    losses = []
    for row, sample in enumerate(samples):
        timeline = sample.timeline
        assert timeline
        logits = prediction.logits[row, : len(timeline.times_s)].detach()
        if uses_spans and sample.spans:
            places = logits.topk(min(_CONTENDERS * k, len(logits))).indices
            rewards = (prediction.span_numbers[row, places] > 0).float()
            kl = 0.0
        elif row in rollouts:
            cells, rewards = _rewards_of_cells(rollouts[row])
            places = torch.from_numpy(sample.places)[cells].to(logits.device)
            rewards = advantages(rewards).clamp(max=_GOOD_ENOUGH)
            kl = config.train.kl
        else:
            continue
        picks = min(k, len(places) // _LEAST_CHOICE)
        if picks < 2 or rewards.min() == rewards.max():
            continue
        overlaps = Overlaps(
            timeline, timeline.times_s[places.cpu().numpy()], moment_length_s(timeline.duration_s, k)
        )
        table = torch.from_numpy(overlaps(np.arange(len(places)))).to(logits)
        losses.append(
            selection_loss(logits[places], table, crowding, rewards.to(logits), picks, kl, generator)
        )
    return losses


def _rewards_of_cells(rollout: Rollout) -> tuple[Tensor, Tensor]:
    """Give the cells that were drawn alone and rewarded. A set's reward says little of each frame."""
    known = ~rollout.rewards.isnan() & (rollout.picks.shape[1] == 1)
    of_cell = dict(zip(rollout.picks[known, 0].tolist(), rollout.rewards[known].tolist(), strict=True))
    return torch.tensor(list(of_cell), dtype=torch.long), torch.tensor(list(of_cell.values()))
