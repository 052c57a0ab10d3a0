"""Write the frames that were found, and clips of them or of whole moments, as files."""

import io
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np
from PIL import Image

from vidloci.core import AnyPath, Output, Span, atomic_path, logit, track
from vidloci.qa import Answer
from vidloci.search import SearchResult
from vidloci.video import Video, write_clip

_CLIP_REACH_S = 3.0
_LEAD_S = 0.5  # on each side of a moment, so that no word is cut
_LEAST_ODDS = 0.2
_LONGEST_STEM = 50  # characters, of up to four bytes each, in a name of at most 255


def save_evidence(
    result: Answer | SearchResult, folder: AnyPath, *, video: AnyPath, overwrite: bool = False
) -> list[Path]:
    """Save each frame that was found as a JPEG at full size, and the 6 s around it as an MP4 with its sound.

    Args:
        result: What `Engine.ask` or `Engine.search` returned. An answer from the graph alone has no frames,
            so it gives one for each node that it rests on.
        folder: Where to write. It is made if need be.
        video: The video that was asked about.
        overwrite: Whether to replace files that vidloci did not save, or that have been edited since.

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
    outputs = []
    for rank, (path, time_s) in enumerate(places, start=1):
        name = f"{rank:02}-{path.stem[:_LONGEST_STEM]}-{time_s:.2f}s"
        outputs.append(
            [Output(Path(folder, name + end), "clip", [path], overwrite) for end in (".jpg", ".mp4")]
        )
    open_video = cache(Video)
    for (path, time_s), (still, clip) in track(zip(places, outputs, strict=True), "Saving", len(places)):
        source = open_video(path)
        with still.writing() as file:
            _write_still(source, min(time_s, source.duration_s), file)
        with clip.writing() as file:
            write_clip(source, _around(source, time_s, _CLIP_REACH_S), file)
    return [output.path for pair in outputs for output in pair]


def _write_still(video: Video, time_s: float, path: Path) -> None:
    jpeg = io.BytesIO()  # Pillow does not notice when a full disk takes only part of a write
    Image.fromarray(video.frames_at([time_s])[0].pixels).save(jpeg, "JPEG", quality=95)
    with atomic_path(path) as partial:
        partial.write_bytes(jpeg.getvalue())


def save_clips(result: Answer | SearchResult, folder: AnyPath, *, overwrite: bool = False) -> list[Path]:
    """Save each good moment as an MP4 with its sound, which phones and browsers play.

    The best moment is good, and so is any other that has at least a fifth of its odds.

    Args:
        result: What `Engine.ask` or `Engine.search` returned.
        folder: Where to write. It is made if need be.
        overwrite: Whether to replace files that vidloci did not save, or that have been edited since.

    Returns:
        The files, best first. Each is named by its rank, its video, and its start and end in seconds.

    Raises:
        VidlociError: If a video cannot be read, or a file cannot be written. No file is left half written.

    Example:
        >>> found = vidloci.Engine(config).search("video.mp4", "a cat")
        >>> vidloci.save_clips(found, "clips")[0].name.startswith("01-video-")
        True
    """
    logits = logit(np.array([1.0 if each.score is None else each.score for each in result.moments]))
    good = list(compress(result.moments, logits >= logits[:1] + np.log(_LEAST_ODDS)))
    open_video = cache(Video)
    clips = []
    for rank, moment in enumerate(good, start=1):
        source = open_video(Path(moment.video))
        reach_s = max(_CLIP_REACH_S, (moment.end_s - moment.start_s) / 2 + _LEAD_S)
        start_s, end_s = _around(source, (moment.start_s + moment.end_s) / 2, reach_s)
        name = f"{rank:02}-{source.path.stem[:_LONGEST_STEM]}-{start_s:.0f}-{end_s:.0f}s.mp4"
        clips.append((source, (start_s, end_s), Output(Path(folder, name), "clip", [source.path], overwrite)))
    for source, span, output in track(clips, "Saving clips", len(clips)):
        with output.writing() as file:
            write_clip(source, span, file)
    return [output.path for _, _, output in clips]


def _around(video: Video, time_s: float, reach_s: float) -> Span:
    inside_s = min(time_s, video.duration_s)
    return max(0, inside_s - reach_s), min(video.duration_s, inside_s + reach_s)
