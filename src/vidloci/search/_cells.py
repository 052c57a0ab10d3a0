"""The frames drawn in one round, alone or tiled into a grid."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from PIL import Image

from vidloci.core import Cost, Floats, Pixels
from vidloci.index._index import Index
from vidloci.video import Video

_GRID_SIDE = 1536
_LARGEST_CELL = 768


class Cells:
    """What a scorer is given. Nothing is decoded unless the scorer asks for it."""

    def __init__(self, footage: Video, times_s: Floats, index: Callable[[], Index], cost: Cost) -> None:
        self.times_s = times_s
        self.side = grid_side(len(times_s))
        self._footage, self._index, self._cost = footage, index, cost

    @cached_property
    def pictures(self) -> list[Pixels]:
        """One picture for each time."""
        frames = self._footage.frames_at(self.times_s, _cell_side(self.side), self._cost)
        return [frame.pixels for frame in frames]

    @cached_property
    def grid(self) -> Pixels:
        """The pictures in `side` rows and columns, row by row."""
        return tile(self.pictures)


def index_and_embeddings(cells: Cells) -> tuple[Index, Floats]:
    index = cells._index()
    return index, index.look_closely(cells.times_s, cells._cost)


def grid_side(count: int) -> int:
    return math.ceil(math.sqrt(count))


def tile(pictures: Sequence[Pixels]) -> Pixels:
    """Cells keep the video's shape. Spare ones are black."""
    side, shape = grid_side(len(pictures)), pictures[0].shape[:2]
    height, width = (max(1, round(length * min(1, _cell_side(side) / max(shape)))) for length in shape)
    grid = np.zeros((side, height, side, width, 3), np.uint8)
    for place, picture in enumerate(pictures):
        grid[place // side, :, place % side] = Image.fromarray(picture).resize((width, height))
    return grid.reshape(side * height, side * width, 3)


def _cell_side(side: int) -> int:
    return min(_GRID_SIDE // side, _LARGEST_CELL)
