"""Write videos: from pictures, or by joining other videos."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from PIL import Image, ImageOps

from vidloci.core import Floats, Pixels, Span, atomic_path
from vidloci.video._video import Video

_SPLICE_SIZE = (640, 360)
_SPLICE_FPS = 2
# Keyframes at a fixed interval, so that they do not give the joins away.
_X264 = {"preset": "ultrafast", "crf": "25", "sc_threshold": "0"}
_KEYFRAME_EVERY_S = 5
_CLIP_X264 = {"preset": "veryfast", "crf": "21"}
_CLIP_SIDE = 1280
_MOST_FPS = 30
_CLIP_RATE = 48_000


def write_video(path: Path, pictures: Iterable[Pixels], fps: int, size: tuple[int, int]) -> None:
    """H.264 in MP4. Pictures of another shape are fitted inside `size` (width, height) on black."""
    with atomic_path(path) as partial, av.open(str(partial.absolute()), "w", format="mp4") as container:
        _encode(container, _picture_stream(container, fps, size, _X264), pictures)


def write_clip(video: Video, span: Span, path: Path) -> None:
    """Upright H.264 and AAC in an MP4 that starts at once, which is what phones and browsers all play."""
    fps = min(_MOST_FPS, max(1, round(video.fps)))
    times_s = np.arange(span[0], span[1] - 1e-6, 1 / fps)
    pictures = resample(video, times_s, _CLIP_SIDE)
    first = next(pictures)
    options = {"movflags": "+faststart"}
    with atomic_path(path) as partial, av.open(str(partial.absolute()), "w", "mp4", options) as container:
        height, width = first.shape[:2]
        stream = _picture_stream(container, fps, (width + width % 2, height + height % 2), _CLIP_X264)
        if video.has_sound:
            sound = container.add_stream("aac", _CLIP_RATE, layout="stereo")
            samples = video.sound((span[0], span[0] + len(times_s) / fps), _CLIP_RATE, channels=2)
            frame = av.AudioFrame.from_ndarray(samples.astype(np.float32), "fltp", "stereo")
            frame.sample_rate = _CLIP_RATE
            frame.pts = 0
            container.mux([*sound.encode(frame), *sound.encode()])
        _encode(container, stream, chain([first], pictures))


def _picture_stream(
    container: OutputContainer, fps: int, size: tuple[int, int], options: dict[str, str]
) -> av.VideoStream:
    stream = container.add_stream("libx264", fps, {**options, "g": str(fps * _KEYFRAME_EVERY_S)})
    stream.codec_context.width, stream.codec_context.height = size
    stream.codec_context.pix_fmt = "yuv420p"
    return stream


def _encode(container: OutputContainer, stream: av.VideoStream, pictures: Iterable[Pixels]) -> None:
    size = (stream.codec_context.width, stream.codec_context.height)
    for picture in pictures:
        fitted = ImageOps.pad(Image.fromarray(picture), size, Image.Resampling.BILINEAR)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(fitted), format="rgb24")))
    container.mux(stream.encode())


def splice_spans(clips: Sequence[Video]) -> list[Span]:
    """Return the first and last instant at which `splice` shows each clip."""
    edges_s = np.cumsum([0, *map(_frame_count, clips)]) / _SPLICE_FPS
    return [(float(start), float(end) - 0.001) for start, end in pairwise(edges_s)]


def splice(clips: Iterable[Video], path: Path) -> None:
    parts = (resample(clip, np.arange(_frame_count(clip)) / _SPLICE_FPS, max(_SPLICE_SIZE)) for clip in clips)
    write_video(path, chain.from_iterable(parts), _SPLICE_FPS, _SPLICE_SIZE)


def _frame_count(clip: Video) -> int:
    return max(1, round(clip.duration_s * _SPLICE_FPS))


def resample(clip: Video, seconds: Floats, max_side: int) -> Iterator[Pixels]:
    """Return the picture on show at each of the rising times, with little held in memory."""
    times_s, repeats = np.unique(clip.snap(seconds), return_counts=True)
    for frame, count in zip(clip.stream(times_s, max_side), repeats, strict=True):
        yield from [frame.pixels] * count
