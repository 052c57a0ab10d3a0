"""The frames drawn in one round, alone or tiled into a grid."""

import io
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from vidloci.core import Cost, Crop, Floats, Pixels, Store, digest, track
from vidloci.models import Detector, LateFusion
from vidloci.recording import Index, Recording
from vidloci.search._boxes import CellBoxes, grid_side

if TYPE_CHECKING:
    from torch import Tensor

_BOXES_LAYOUT = 2  # raise it when the columns of a cached box change
_GRID_SIDE = 1536
_LARGEST_CELL = 768


class Cells:
    """What a scorer is given: the frames at `times_s`. Nothing is decoded unless the scorer asks for it."""

    def __init__(
        self, recording: Recording, times_s: Floats, cost: Cost, scan_side: int | None = None
    ) -> None:
        self.times_s = times_s
        self.side = scan_side or grid_side(len(times_s))
        self.is_scan = scan_side is not None
        """Whether these are the many grids of a round over the whole video, which all questions share."""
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

    def grids(self) -> list["Cells"]:
        """Split a scan into its grids. Any other round is one grid."""
        if not self.is_scan:
            return [self]
        parts = np.split(self.times_s, range(self.side**2, len(self.times_s), self.side**2))
        return [Cells(self._recording, times_s, self._cost) for times_s in parts]

    def detect(self, detector: Detector, names: Sequence[str], identity: str | None) -> list[CellBoxes]:
        """Find boxes in each grid. A scan's are cached under the detector's `identity`, if it has one."""
        grids = self.grids()
        if self.is_scan and identity and isinstance(detector, LateFusion):
            key = ("boxes", identity, self.side, digest(self.times_s.tolist()))
            kept = self._recording.track(key, lambda: self._kept_boxes(detector, identity))
            found = [detector.match(boxes, names) for boxes in kept]
        else:
            found = [detector.detect(each.grid, names) for each in grids]
        return [CellBoxes(boxes, len(each.times_s)) for boxes, each in zip(found, grids, strict=True)]

    def _kept_boxes(self, detector: LateFusion, identity: str) -> "list[Tensor]":
        import torch

        recording = self._recording
        store = Store(
            "index",
            f"{recording.video.fingerprint}-boxes-{digest(identity, _BOXES_LAYOUT)}",
            f"{recording.path}, boxes",
        )
        grids = self.grids()
        kept = []
        for each in track(grids, f"Scanning {recording.path.name}", len(grids)):
            key = digest(each.times_s.tolist())
            if (saved := store.get(key)) is None:
                np.save(buffer := io.BytesIO(), detector.embed_boxes(each.grid).half().numpy())
                saved = buffer.getvalue()
                store.put({key: saved})
            kept.append(torch.from_numpy(np.load(io.BytesIO(saved))).float())
        return kept


def tile(pictures: Sequence[Pixels]) -> Pixels:
    """Cells keep the video's shape. Spare ones are black."""
    side = grid_side(len(pictures))
    shape = pictures[0].shape[:2]
    height, width = (max(1, round(length * min(1, _cell_side(side) / max(shape)))) for length in shape)
    grid = np.zeros((side, height, side, width, 3), np.uint8)
    for place, picture in enumerate(pictures):
        grid[place // side, :, place % side] = Image.fromarray(picture).resize((width, height))
    return grid.reshape(side * height, side * width, 3)


def _cell_side(side: int) -> int:
    return min(_GRID_SIDE // side, _LARGEST_CELL)
