"""Train with a reward, a loss and a head of your own, and then search with that head.

python examples/own_parts.py QUESTIONS.jsonl VIDEO QUERY [KEY=VALUE]...
"""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import vidloci


def share_in_span(samples: list[Any], picks: list[np.ndarray]) -> list[np.ndarray]:
    """A reward that needs no reader: the share of each draw's cells that lie in a labelled span."""
    return [np.array(sample.evidence)[draws].mean(1) for sample, draws in zip(samples, picks, strict=True)]


def reward_and_entropy(prediction: Any) -> Tensor:
    """REINFORCE, with a bonus for keeping several cells in play."""
    losses = []
    for trial in prediction.trials:
        log_chances = trial.logits.log_softmax(0)
        advantages = (trial.rewards - trial.rewards.mean()).to(log_chances)
        entropy = -(log_chances.exp() * log_chances).sum()
        losses.append(-(advantages * log_chances[trial.picks].sum(1)).mean() - 0.01 * entropy)
    return torch.stack(losses).mean()


class LinearHead(nn.Module):
    """It corrects the encoder's logit from each frame's features, and gives no bounds."""

    def __init__(self) -> None:
        super().__init__()
        self.correction = nn.Parameter(torch.zeros(4))

    def forward(self, inputs: Any) -> tuple[Tensor, None]:
        return inputs.features[..., 0] + inputs.features[..., 1:] @ self.correction, None


def main(questions: str, video: str, query: str, *settings: str) -> None:
    config = vidloci.load_config(
        f"data.source={questions}", "train.out=runs/own", "train.teacher=reader", *settings
    )
    checkpoint = vidloci.train_tstar(config, reward=share_in_span, loss=reward_and_entropy, head=LinearHead())
    folder = vidloci.export_checkpoint(checkpoint, checkpoint.parent / "head")

    trained = replace(config, search=replace(config.search, checkpoint=str(folder)))
    found = vidloci.Engine(trained, head=LinearHead()).search(video, query)
    print(f"The best frame is at {found.frames[0].time_s:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
