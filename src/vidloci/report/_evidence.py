"""Write the frames that were found, and a short clip around each, as files."""

import io
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image

from vidloci.core import AnyPath, atomic_path, track
from vidloci.qa import Answer
from vidloci.search import SearchResult
from vidloci.video import Video, resample, write_video

_REACH_S, _CLIP_SIDE, _MOST_FPS = 3.0, 1280, 30
_LONGEST_STEM = 50  # characters, of up to four bytes each, in a name of at most 255


def save_evidence(result: Answer | SearchResult, folder: AnyPath, *, video: AnyPath) -> list[Path]:
    """A JPEG at full size and a silent MP4 for each frame, best first, or else for each node of the graph."""
    found, support = (result.search, result.support) if isinstance(result, Answer) else (result, ())
    moments = [(Path(frame.video), frame.time_s) for frame in found.frames]
    moments = moments or [(Path(video), sum(each.spans[-1]) / 2) for each in support if each.spans]
    footages, files = {path: Video(path) for path in dict(moments)}, []
    for rank, (path, time_s) in enumerate(track(moments, "Saving", len(moments)), start=1):
        footage, name = footages[path], f"{rank:02}-{path.stem[:_LONGEST_STEM]}-{time_s:.2f}s"
        time_s = min(time_s, footage.duration_s)
        files += [Path(folder, f"{name}.jpg"), Path(folder, f"{name}.mp4")]
        jpeg = io.BytesIO()  # Pillow does not notice when a full disk takes only part of a write
        Image.fromarray(footage.frames_at([time_s])[0].pixels).save(jpeg, "JPEG", quality=95)
        with atomic_path(files[-2]) as partial:
            partial.write_bytes(jpeg.getvalue())
        _write_clip(footage, time_s, files[-1])
    return files


def _write_clip(footage: Video, time_s: float, path: Path) -> None:
    fps = min(_MOST_FPS, max(1, round(footage.fps)))
    times_s = np.arange(max(0, time_s - _REACH_S), min(footage.duration_s, time_s + _REACH_S), 1 / fps)
    pictures = resample(footage, times_s, _CLIP_SIDE)
    height, width = (first := next(pictures)).shape[:2]
    write_video(path, chain([first], pictures), fps, (width + width % 2, height + height % 2))
