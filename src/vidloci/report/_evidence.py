"""Write the frames that were found, and a short clip around each, as files."""

import io
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image

from vidloci.core import AnyPath, atomic_path, track
from vidloci.qa import Answer
from vidloci.search import SearchResult
from vidloci.video import Video, resample, write_video

_CLIP_REACH_S = 3.0
_CLIP_SIDE = 1280
_MOST_FPS = 30
_LONGEST_STEM = 50  # characters, of up to four bytes each, in a name of at most 255


def save_evidence(result: Answer | SearchResult, folder: AnyPath, *, video: AnyPath) -> list[Path]:
    """Save each frame that was found as a JPEG at full size, and the 6 s around it as a silent MP4.

    Args:
        result: What `Engine.ask` or `Engine.search` returned. An answer from the graph alone has no frames,
            so it gives one for each node that it rests on.
        folder: Where to write. It is made if need be.
        video: The video that was asked about.

    Returns:
        The files, best first. Each is named by its rank, its video and its time in seconds.

    Raises:
        VidlociError: If a video cannot be read, or a file cannot be written. No file is left half written.

    Example:
        >>> found = vidloci.Engine(config).search("video.mp4", "a cat")
        >>> [file.suffix for file in vidloci.save_evidence(found, "evidence", video="video.mp4")[:2]]
        ['.jpg', '.mp4']
    """
    found = result.search if isinstance(result, Answer) else result
    places = [(Path(frame.video), frame.time_s) for frame in found.frames]
    if not places and isinstance(result, Answer):
        places = [(Path(video), sum(each.spans[-1]) / 2) for each in result.support if each.spans]
    open_video = cache(Video)
    files = []
    for rank, (path, time_s) in enumerate(track(places, "Saving", len(places)), start=1):
        name = f"{rank:02}-{path.stem[:_LONGEST_STEM]}-{time_s:.2f}s"
        source = open_video(path)
        inside_s = min(time_s, source.duration_s)
        files.append(_write_still(source, inside_s, Path(folder, f"{name}.jpg")))
        files.append(_write_clip(source, inside_s, Path(folder, f"{name}.mp4")))
    return files


def _write_still(video: Video, time_s: float, path: Path) -> Path:
    jpeg = io.BytesIO()  # Pillow does not notice when a full disk takes only part of a write
    Image.fromarray(video.frames_at([time_s])[0].pixels).save(jpeg, "JPEG", quality=95)
    with atomic_path(path) as partial:
        partial.write_bytes(jpeg.getvalue())
    return path


def _write_clip(video: Video, time_s: float, path: Path) -> Path:
    fps = min(_MOST_FPS, max(1, round(video.fps)))
    times_s = np.arange(
        max(0, time_s - _CLIP_REACH_S), min(video.duration_s, time_s + _CLIP_REACH_S), 1 / fps
    )
    pictures = resample(video, times_s, _CLIP_SIDE)
    first = next(pictures)
    height, width = first.shape[:2]
    write_video(path, chain([first], pictures), fps, (width + width % 2, height + height % 2))
    return path
