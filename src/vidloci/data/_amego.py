"""AMEGO's hand-object tracklets."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidloci.core import Floats, VidlociError, read_json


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
    if not isinstance(entries := read_json(path), list):
        raise VidlociError(f"{path}: expected a list of AMEGO's tracklets")
    tracklets = []
    for number, entry in enumerate(entries, start=1):
        try:
            times_s = (np.array(entry["num_frame"], float) - 1) / fps
            boxes = np.array(entry["obj_bbox"], float).reshape(len(times_s), 4) / (size * 2)
            sides = [side if side in ("left", "right") else "both" for side in entry["side"]]
            corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
            tracklets.append(
                Tracklet(int(entry["cluster"]), times_s, corners, max(sorted(sides), key=sides.count))
            )
        except (KeyError, TypeError, ValueError) as error:
            message = (
                f"{path}, tracklet {number}: expected cluster, and num_frame, obj_bbox and side of one length"
            )
            raise VidlociError(message) from error
        if times_s.max() > duration_s + 1:
            raise VidlociError(f"{path}: tracklet {number} ends after the video; set palace.tracklets_fps")
        if corners.max() > 1.1:
            raise VidlociError(
                f"{path}: tracklet {number} lies outside the picture; set palace.tracklets_width"
            )
    return sorted(tracklets, key=lambda tracklet: tracklet.times_s.min())
