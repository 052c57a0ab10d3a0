"""Choose which frames to index, and which lie between them for a search to zoom in on."""

import numpy as np

from vidloci.core import Floats, IndexConfig
from vidloci.video import Video

_ZOOM_STEP_S = 1.25


def index_step_s(duration_s: float, config: IndexConfig, effort: float) -> float:
    """Short videos are indexed densely and long ones sparsely, so that the first wait stays bounded."""
    return min(max(duration_s / config.frames, config.min_step_s), config.max_step_s) / effort


def plan_index(footage: Video, step_s: float) -> Floats:
    """Times about `step_s` apart: keyframes where the file has them, since they decode alone."""
    keys_s, chosen_s = footage.keyframe_times_s, [0.0]
    while len(later_s := keys_s[np.searchsorted(keys_s, chosen_s[-1] + step_s / 2, side="right") :]):
        wanted_s = chosen_s[-1] + step_s
        after = int(np.searchsorted(later_s, wanted_s))
        nearby_s = later_s[max(after - 1, 0) : after + 1]
        chosen_s.append(float(nearby_s[np.abs(nearby_s - wanted_s).argmin()]))
    return _subdivide(footage, np.array(chosen_s), step_s)


def plan_keyframes(footage: Video, step_s: float) -> Floats:
    """The file's keyframes, at most one in each second, and frames `step_s` apart where it has none."""
    keys_s = np.union1d([0.0], footage.keyframe_times_s)
    return _subdivide(footage, keys_s[np.unique(keys_s.astype(int), return_index=True)[1]], step_s)


def plan_zoom(footage: Video, indexed_s: Floats) -> Floats:
    """The indexed times and those between them."""
    return np.union1d(indexed_s, _subdivide(footage, indexed_s, _ZOOM_STEP_S))


def _subdivide(footage: Video, times_s: Floats, step_s: float) -> Floats:
    ends_s = np.append(times_s[1:], footage.duration_s)
    parts = np.maximum(1, np.round((ends_s - times_s) / step_s)).astype(int)
    filled = [np.linspace(*gap, endpoint=False) for gap in zip(times_s, ends_s, parts, strict=True)]
    return np.unique(footage.snap(np.concatenate(filled)))
