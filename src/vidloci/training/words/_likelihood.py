"""The weights under which, joined with the pictures' odds, the queries' spans are likeliest.

A cue makes its time 1 + exp(score) times likelier, where the score is linear in its features. A query for
an absent thing should make no time likelier.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from vidloci.recording import FEATURES

_STEPS = 150
_PENALTY = 0.01  # draws each weight towards 1, since one video is little to go on


def fit(tracks: list[tuple[Tensor, Tensor]], pictures: Tensor, inside: Tensor, shares: Tensor) -> list:
    """Each track is queries x cues x features, and queries x times x cues of which cue covers which time."""
    roots = torch.ones(len(tracks), len(FEATURES), requires_grad=True)  # so that no weight is negative
    offsets = torch.full((len(tracks),), -5.0, requires_grad=True)
    optimiser = torch.optim.Adam([roots, offsets], 0.1)
    for step in range(_STEPS):
        by_cue = [
            softplus(features @ root**2 + offset)
            for (features, _), root, offset in zip(tracks, roots, offsets, strict=True)
        ]
        if step % 10 == 0:  # each time's best cue is costly to find, and seldom changes
            best = [
                (covers * each.detach()[:, None]).max(2)
                for (_, covers), each in zip(tracks, by_cue, strict=True)
            ]
        log_odds = pictures.log_softmax(1)
        for each, (values, places) in zip(by_cue, best, strict=True):
            log_odds = log_odds + each.gather(1, places) * (values > 0)
        found = torch.where(inside, log_odds, -1e4).logsumexp(1)
        found = torch.where(inside.any(1), found, 0)
        loss = (log_odds.logsumexp(1) - found) @ shares + _PENALTY * ((roots**2 - 1) ** 2).sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return np.c_[roots.detach() ** 2, offsets.detach()].astype(float).round(3).tolist()
