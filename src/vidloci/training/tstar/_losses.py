"""The whole loss: the policy's, and the supervised terms that labelled spans add."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from vidloci.search import HeadInputs
from vidloci.training.tstar.reinforce import Form, Rollout, policy_loss

_TOGETHER_WEIGHT = 1.5  # a moment that is a little too long overlaps the truth better than one cut short


@dataclass(frozen=True)
class Prediction:
    """What a loss is given, for B questions of T frames each."""

    inputs: HeadInputs
    logits: Tensor
    """B x T. Padding is very low."""
    together: Tensor | None
    """Like `inputs.neighbours`: the log-odds that each is of the frame's moment."""
    span_numbers: Tensor
    """B x T: which labelled span each frame lies in, from 1. 0 is none."""
    trials: list[Rollout]
    """For the questions that earn rewards."""


Loss: TypeAlias = Callable[[Prediction], Tensor]


def ranking_loss(prediction: Prediction) -> Tensor:
    """Give minus the log of the chance that a frame drawn from the softmax lies in a span."""
    inside = prediction.span_numbers > 0
    labelled = inside.any(1)
    log_chances = prediction.logits[labelled].log_softmax(1).masked_fill(~inside[labelled], -torch.inf)
    return -log_chances.logsumexp(1).sum() / labelled.sum().clamp(min=1)


def bounds_loss(prediction: Prediction) -> Tensor:
    """Teach each frame in a span which of its neighbours lie in the same one."""
    if prediction.together is None:
        return prediction.logits.new_zeros(())
    numbers = prediction.span_numbers[..., None, None]
    is_same = prediction.span_numbers.reshape(-1)[prediction.inputs.neighbours] == numbers
    counts = (numbers > 0) & prediction.inputs.exists
    # Each question weighs the same, however many frames its spans hold.
    per_question = counts.sum((1, 2, 3), keepdim=True)
    weights = (counts / per_question.clamp(min=1))[counts] / (per_question > 0).sum()
    return functional.binary_cross_entropy_with_logits(
        prediction.together[counts],
        is_same[counts].float(),
        weights,
        reduction="sum",
        pos_weight=weights.new_tensor(_TOGETHER_WEIGHT),
    )


def standard_loss(prediction: Prediction, form: Form, uses_spans: bool) -> Tensor:
    terms = [policy_loss(each, form) / len(prediction.trials) for each in prediction.trials]
    if uses_spans:
        terms += [ranking_loss(prediction), bounds_loss(prediction)]
    return torch.stack(terms).sum()
