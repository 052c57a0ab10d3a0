"""Fit the map from a grid's cells to whole frames, by ridge regression."""

from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np

from vidloci.core import Config, Cost, Crop, Floats, VidlociError, log, track, write_export
from vidloci.models import GRID
from vidloci.recording import DISTILLATION, FRAME_SIDE, Distillation, Recordings, index_times_s
from vidloci.video import videos_in

# Both were chosen on two spliced videos of MSR-VTT's training clips, each left out in turn.
_RIDGE = 1.0
_RANK = 64
_HELD_OUT_SHARE = 0.2
_LEAST_FRAMES = 100
_CARD = """\
---
library_name: vidloci
tags: [video]
---

# A distilled grid embedding for vidloci

It corrects the embedding of a cell of a 2 x 2 grid towards that of the whole frame, for `{encoder}`.
To use it, set `index.checkpoint` to this folder. `vidloci train distillation` fitted it on {frames:,} frames,
with no labels.

When the last fifth of the frames was left out of the fit, their mean cosine with the whole frames' embeddings
rose from {cosine_before:.3f} to {cosine_after:.3f}.
"""


def train_distillation(config: Config, overwrite: bool = False) -> Path:
    """Fit on the videos in the folder `data.source`, and export to `train.out`, which is returned."""
    source = Path(config.data.source or "")
    if not (config.data.source and source.is_dir()):
        raise VidlociError(f"data.source={config.data.source}: name a folder of videos")
    recordings = Recordings(config)
    encoder = recordings.models.encoder
    if not encoder.inputs.can_tile:
        raise VidlociError(f"encoder.model={config.encoder.model} embeds only whole frames")
    cells, wholes = map(
        np.concatenate, zip(*(_pairs(recordings, each) for each in videos_in(source)), strict=True)
    )
    if len(cells) < _LEAST_FRAMES:
        raise VidlociError(
            f"data.source={source}: {len(cells)} frames are too few; {_LEAST_FRAMES} are needed"
        )

    split = round(len(cells) * (1 - _HELD_OUT_SHARE))
    trial = Distillation(encoder.model, fit_ridge(cells[:split], wholes[:split]))
    corrected = np.stack(list(map(trial, cells[split:])))
    measured = {
        "cosine_before": float(np.vecdot(cells[split:], wholes[split:]).mean()),
        "cosine_after": float(np.vecdot(corrected, wholes[split:]).mean()),
    }
    log.info("Held-out cosine with whole frames: %.3f before, %.3f after", *measured.values())

    folder = Path(config.train.out or f"runs/{DISTILLATION}")
    weights = {
        name: np.ascontiguousarray(each, np.float16) for name, each in fit_ridge(cells, wholes).items()
    }
    training = {"vidloci_version": version("vidloci"), "frames": len(cells), "validation": measured}
    card = _CARD.format(encoder=encoder.model, frames=len(cells), **measured)
    write_export(folder, DISTILLATION, {"encoder": encoder.model}, weights, training, card, overwrite)
    return folder


def fit_ridge(cells: Floats, wholes: Floats) -> dict[str, Floats]:
    """Regress what each cell lacks on the cell, and keep the strongest directions of the result."""
    lacking = wholes - cells
    centred = cells - cells.mean(0)
    slopes = np.linalg.solve(centred.T @ centred + _RIDGE * np.eye(cells.shape[1]), centred.T @ lacking)
    up = np.linalg.svd(centred @ slopes, full_matrices=False).Vh[:_RANK]
    down = slopes @ up.T
    return {"down": down, "up": up, "bias": lacking.mean(0) - cells.mean(0) @ down @ up}


def _pairs(recordings: Recordings, path: Path) -> tuple[Floats, Floats]:
    """Embed a video's frames as the index tiles them, and then whole."""
    recording = recordings.open(path)
    times_s = index_times_s(recording.video, recordings.config.index, recordings.config.search.effort)
    pictures = (frame.pixels for frame in recording.video.stream(times_s, FRAME_SIDE))
    grids = iter(lambda: list(islice(pictures, GRID**2)), [])
    cells = list(track(recordings.models.encoder.embed_grids(grids), f"Tiling {path.name}", len(times_s)))
    return np.stack(cells), recording.embed([Crop(time_s) for time_s in times_s.tolist()], Cost())
