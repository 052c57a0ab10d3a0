"""AMEGO's hand-object tracklets."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidloci.core import Floats, read_json
from vidloci.data._rows import Row, as_rows, parse_each


@dataclass(frozen=True, eq=False)
class Tracklet:
    instance: int
    """Tracklets of the same object share it."""
    times_s: Floats
    corners: Floats
    """One box for each time, as fractions of the picture."""
    side: str


def read_tracklets(path: Path, fps: float, size: tuple[float, float], duration_s: float) -> list[Tracklet]:
    """The file records neither `fps` nor `size` (width, height), so both are checked against it."""

    def parse(row: Row) -> Tracklet:
        times_s = (np.array(row["num_frame"], float) - 1) / fps
        boxes = np.array(row["obj_bbox"], float) / (size * 2)
        if len(boxes) != len(times_s):
            raise ValueError("num_frame and obj_bbox must be of one length")
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        if times_s.max() > duration_s + 1:
            raise ValueError("the tracklet ends after the video; set palace.tracklets_fps")
        if corners.max() > 1.1:
            raise ValueError("the tracklet lies outside the picture; set palace.tracklets_width")
        sides = sorted(side if side in ("left", "right") else "both" for side in row["side"])
        return Tracklet(int(row["cluster"]), times_s, corners, max(sides, key=sides.count))

    return sorted(parse_each(as_rows(path, read_json(path)), parse), key=lambda each: each.times_s.min())
