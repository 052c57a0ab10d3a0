"""A detector's boxes in a grid, and what they say about each cell."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from vidloci.core import Query
from vidloci.models import Detections
from vidloci.search._background import background_queries
from vidloci.search._result import CellBox

if TYPE_CHECKING:
    from torch import Tensor

_CUE_WEIGHT = 0.5
_BACKGROUND_QUERIES = 32
_EMPTY_LOGIT = -20.0  # of a cell that holds no box's centre


def grid_side(count: int) -> int:
    return math.ceil(math.sqrt(count))


def objects_of(query: Query) -> tuple[str, ...]:
    return query.targets + query.cues


def names_for_statistics(query: Query) -> tuple[str, ...]:
    """Add the whole description to the objects, and then everyday queries to compare them with."""
    bank = background_queries()
    return (*objects_of(query), query.text, *bank[:: len(bank) // _BACKGROUND_QUERIES][:_BACKGROUND_QUERIES])


@dataclass(frozen=True, eq=False)
class CellBoxes:
    """The boxes in one grid of `count` cells. The names that were sought start with the query's objects."""

    found: Detections
    count: int

    def confidences(self, query: Query) -> "Tensor":
        """Return cells x objects: the best box's confidence, which counts for less if it is a cue's."""
        return self._of_each_box(query).amax(1)

    def best_boxes(self, query: Query) -> tuple[CellBox, ...]:
        side = grid_side(self.count)
        names = objects_of(query)
        scores, places = self._of_each_box(query).detach().flatten(1).max(1)
        boxes = []
        for cell, (score, place) in enumerate(zip(scores.tolist(), places.tolist(), strict=True)):
            box, name = divmod(place, len(names))
            centre = self.found.centres[box].detach().numpy() * side - (cell % side, cell // side)
            reach = self.found.sizes[box].detach().numpy() * side / 2
            corners = np.append(centre - reach, centre + reach).clip(0, 1).round(3)
            boxes.append(CellBox(cell, names[name], score, tuple(corners.tolist())))
        return tuple(box for box in boxes if box.score > 0)

    def best_box_features(self, query: Query) -> "Tensor":
        """Return each cell's untrained logit, and then the channels of its best box."""
        import torch

        best = self._of_each_box(query).amax(2).argmax(1)
        channels = self.found.features()[best] * self._inside.any(1, keepdim=True)
        return torch.cat([self._untrained(query), channels], dim=1)

    def statistics(self, query: Query) -> "Tensor":
        """Return each cell's untrained logit, and 13 features that mean the same for every question.

        A name has three statistics in a cell: its boxes' best logit, their soft maximum, and their mean. Some
        cells score high for any name, so each statistic is measured against the everyday queries'.
        """
        import torch

        logits = self.found.logits
        cells = self._cell_of_box[:, None].expand_as(logits)
        empty = logits.new_full((grid_side(self.count) ** 2, logits.shape[1]), _EMPTY_LOGIT)
        best = empty.scatter_reduce(0, cells, logits, "amax", include_self=False)
        soft = empty.exp().scatter_add(0, cells, logits.exp()).log()
        mean = empty.scatter_reduce(0, cells, logits, "mean", include_self=False)
        table = torch.stack([best, soft, mean], dim=1)[: self.count]
        background = table[..., -_BACKGROUND_QUERIES:]
        usual = background.mean(2, keepdim=True)
        standard = (table - usual) / (background.var(2, keepdim=True) + 1e-4).sqrt()
        targets = standard[..., : len(query.targets)]
        described = len(objects_of(query))
        columns = [
            targets.amax(2),
            targets.mean(2),
            standard[..., described],
            table[:, :1, described],
            usual[..., 0],
        ]
        return torch.cat([self._untrained(query), *columns], dim=1)

    def _untrained(self, query: Query) -> "Tensor":
        return self.confidences(query).amax(1, keepdim=True).logit(1e-6)

    def _of_each_box(self, query: Query) -> "Tensor":
        """Return cells x boxes x objects, with 0 for a box that lies in another cell."""
        weights = self.found.logits.new_tensor([1.0] * len(query.targets) + [_CUE_WEIGHT] * len(query.cues))
        return self.found.logits[:, : len(weights)].sigmoid() * weights * self._inside[..., None]

    @cached_property
    def _cell_of_box(self) -> "Tensor":
        side = grid_side(self.count)
        column, row = (self.found.centres * side).long().clamp(0, side - 1).T
        return row * side + column

    @property
    def _inside(self) -> "Tensor":
        return self._cell_of_box == self._cell_of_box.new_tensor(range(self.count))[:, None]
