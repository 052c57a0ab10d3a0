"""Share a detector's boxes out among the cells of a grid."""

from typing import TYPE_CHECKING

from vidloci.core import Pixels
from vidloci.models import Detector
from vidloci.search._cells import grid_side
from vidloci.search._query import Query

if TYPE_CHECKING:
    import torch

_CUE_WEIGHT = 0.5


def detect_in_cells(
    detector: Detector, query: Query, grid: Pixels, count: int
) -> "tuple[torch.Tensor, torch.Tensor]":
    """For each cell: the best weighted confidence of each target and cue, and its best box's features."""
    import torch

    found, side = detector.detect(grid, query.targets + query.cues), grid_side(count)
    weights = found.logits.new_tensor([1.0] * len(query.targets) + [_CUE_WEIGHT] * len(query.cues))
    confidences = found.logits.sigmoid() * weights
    column, row = (found.centres * side).long().clamp(0, side - 1).T
    inside = row * side + column == torch.arange(count, device=row.device)[:, None]
    per_cell = confidences * inside[..., None]
    best_box = per_cell.amax(2).argmax(1)
    return per_cell.amax(1), found.features[best_box] * inside.any(1, keepdim=True)
