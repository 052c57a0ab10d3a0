"""The heads as torch modules. Each starts as the plain scorer, and search runs its weights in NumPy."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from vidloci.core import TrainConfig
from vidloci.search import (
    FRAME_FEATURES,
    PAIR_FEATURES,
    UNTRAINED_CROWDING,
    HeadInputs,
    cell_logits,
    moment_network,
)
from vidloci.training.tstar._samples import Sample

_HIDDEN = 16
_QUERY_FEATURES = 3  # that the network adds to each pair of frames
_QUERY_DROPOUT = 0.2
_QUERY_GAIN = 4.0  # brings a query's coordinates to about unit size
_CLOSED = -5.0  # the log of a neighbour's first share of attention
# Of train.learning_rate. `down` starts at the queries' principal directions, and should stay near them.
_DOWN_RATE_SHARE = 0.1


class _PolicyWeights(nn.Module):
    """The weights for a video's variety, and those for selecting frames. Optimisers hold them last."""

    def __init__(self, selects: bool) -> None:
        super().__init__()
        self.variety = nn.Parameter(torch.zeros(2))
        if selects:
            self.crowding = nn.Parameter(torch.tensor(UNTRAINED_CROWDING))


class PolicyNetwork(nn.Module):
    """Twelve weights, which are few enough to learn from a noisy reward and too few to memorise it."""

    def __init__(self) -> None:
        super().__init__()
        self.log_gain = nn.Parameter(torch.zeros(1))
        self.correction = nn.Parameter(torch.zeros(FRAME_FEATURES - 1))
        self.pooling = nn.Parameter(torch.zeros(2))
        self.policy = _PolicyWeights(selects=True)

    def forward(self, inputs: HeadInputs) -> tuple[Tensor, None]:
        return moment_network(self.state_dict(keep_vars=True), inputs, torch)


class MomentNetwork(nn.Module):
    """`samples` give the directions in which queries differ."""

    def __init__(self, samples: Sequence[Sample], config: TrainConfig) -> None:
        super().__init__()
        queries = np.unique([each.timeline.query for each in samples if each.timeline], axis=0)
        mean = queries.mean(0)
        directions = np.linalg.svd(queries - mean, full_matrices=False).Vh[: config.rank]
        self.register_buffer("query_mean", torch.from_numpy(mean))
        self.register_buffer("damping", torch.tensor([config.damping]))
        self.down = nn.Parameter(torch.from_numpy(directions.T * _QUERY_GAIN).contiguous())
        self.up = nn.Parameter(torch.zeros(directions.shape))
        self.log_gain = nn.Parameter(torch.zeros(1))
        self.correction = nn.Parameter(torch.zeros(FRAME_FEATURES - 1))
        self.hidden = nn.Linear(PAIR_FEATURES + _QUERY_FEATURES, config.hidden or _HIDDEN)
        self.output = nn.Linear(config.hidden or _HIDDEN, 2)
        self.output.weight.data *= 0.1
        self.output.bias.data = torch.tensor([_CLOSED, 0.0])
        self.dropout = nn.Dropout(_QUERY_DROPOUT)
        # Its bounds select the frames, which finds more moments than learned crowding does.
        self.policy = _PolicyWeights(selects=False)

    def forward(self, inputs: HeadInputs) -> tuple[Tensor, Tensor]:
        query = self.query_mean + self.dropout(inputs.query - self.query_mean)
        return moment_network(self.state_dict(keep_vars=True), inputs._replace(query=query), torch)


class CellNetwork(nn.Module):
    """The paper's single layer, or two. `samples` set the scale of each feature."""

    def __init__(self, samples: Sequence[Sample], config: TrainConfig) -> None:
        super().__init__()
        grids = [view for each in samples if each.features is not None for view in each.features]
        # Only differences within a grid move the policy, so they set the scale.
        spread = np.concatenate([grid - grid.mean(0) for grid in grids]).std(0)
        width = len(spread)
        self.register_buffer("mean", torch.from_numpy(np.concatenate(grids).mean(0)).float())
        self.register_buffer("scale", torch.from_numpy(np.where(spread > 1e-6, spread, 1)).float())
        self.weight = nn.Parameter(torch.zeros(config.hidden or width))
        if config.hidden:
            self.hidden_weight = nn.Parameter(torch.randn(width, config.hidden) / width**0.5)
            self.hidden_bias = nn.Parameter(torch.zeros(config.hidden))

    def forward(self, inputs: HeadInputs) -> tuple[Tensor, None]:
        return cell_logits(self.state_dict(keep_vars=True), inputs.features), None


def cell_optimizer(head: nn.Module, adapter: nn.ParameterList, config: TrainConfig) -> torch.optim.Optimizer:
    groups = [
        {"params": list(head.parameters())},
        {"params": list(adapter), "lr": config.lora_learning_rate},
    ]
    return torch.optim.AdamW(groups, config.learning_rate, weight_decay=config.weight_decay)


def moment_optimizer(head: nn.Module, config: TrainConfig) -> dict:
    # Only the adapter's `up` decays, since it has nearly all the weights that can overfit.
    named = dict(head.named_parameters())
    special = {
        "up": {"weight_decay": config.weight_decay},
        "down": {"lr": config.learning_rate * _DOWN_RATE_SHARE},
    }
    groups = [{"params": [named.pop(name)], **options} for name, options in special.items() if name in named]
    groups.append({"params": list(named.values())})
    optimizer = torch.optim.AdamW(groups, config.learning_rate, weight_decay=0)
    falling = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / config.steps)
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": falling, "interval": "step"}}
