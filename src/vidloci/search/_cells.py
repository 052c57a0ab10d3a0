"""The frames drawn in one round, alone or tiled into a grid."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from vidloci.core import Cost, Crop, Floats, Pixels, Query
from vidloci.models import Detector
from vidloci.recording import Index, Recording

if TYPE_CHECKING:
    from torch import Tensor

_GRID_SIDE = 1536
_LARGEST_CELL = 768
_CUE_WEIGHT = 0.5


class Cells:
    """What a scorer is given: the frames at `times_s`. Nothing is decoded unless the scorer asks for it."""

    def __init__(self, recording: Recording, times_s: Floats, cost: Cost) -> None:
        self.times_s = times_s
        self.side = grid_side(len(times_s))
        self._recording = recording
        self._cost = cost

    @cached_property
    def pictures(self) -> list[Pixels]:
        """Return one picture for each time."""
        frames = self._recording.video.frames_at(self.times_s, _cell_side(self.side), self._cost)
        return [frame.pixels for frame in frames]

    @cached_property
    def grid(self) -> Pixels:
        """Return the pictures in `side` rows and columns, row by row."""
        return tile(self.pictures)

    @cached_property
    def embeddings(self) -> Floats:
        """Return the encoder's unit vector for each time."""
        return self._recording.embed([Crop(time_s) for time_s in self.times_s.tolist()], self._cost)

    @property
    def index(self) -> Index:
        """Return the times and embeddings of the whole video's indexed frames."""
        return self._recording.index(self._cost)

    def alone(self, cell: int) -> "Cells":
        """Give one of the cells by itself, at full size."""
        return Cells(self._recording, self.times_s[[cell]], self._cost)


def grid_side(count: int) -> int:
    return math.ceil(math.sqrt(count))


def tile(pictures: Sequence[Pixels]) -> Pixels:
    """Cells keep the video's shape. Spare ones are black."""
    side = grid_side(len(pictures))
    shape = pictures[0].shape[:2]
    height, width = (max(1, round(length * min(1, _cell_side(side) / max(shape)))) for length in shape)
    grid = np.zeros((side, height, side, width, 3), np.uint8)
    for place, picture in enumerate(pictures):
        grid[place // side, :, place % side] = Image.fromarray(picture).resize((width, height))
    return grid.reshape(side * height, side * width, 3)


def detect_in_cells(detector: Detector, query: Query, grid: Pixels, count: int) -> "tuple[Tensor, Tensor]":
    """Return each cell's best weighted confidence of each target and cue, and its best box's features."""
    import torch

    found = detector.detect(grid, query.targets + query.cues)
    side = grid_side(count)
    weights = found.logits.new_tensor([1.0] * len(query.targets) + [_CUE_WEIGHT] * len(query.cues))
    confidences = found.logits.sigmoid() * weights
    column, row = (found.centres * side).long().clamp(0, side - 1).T
    inside = row * side + column == torch.arange(count, device=row.device)[:, None]
    per_cell = confidences * inside[..., None]
    best_box = per_cell.amax(2).argmax(1)
    return per_cell.amax(1), found.features[best_box] * inside.any(1, keepdim=True)


def _cell_side(side: int) -> int:
    return min(_GRID_SIDE // side, _LARGEST_CELL)
