"""What a browser can play as it is, and a conversion of the rest that plays while it is being made."""

import io
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vidloci.core import Floats, Span
from vidloci.video._appended import appended_parts
from vidloci.video._container import open_container, picture_streams
from vidloci.video._sound import sound_stream
from vidloci.video._video import Video
from vidloci.video._writer import resample

_WEBM_DOCTYPE = b"\x42\x82\x84webm"  # the element's id, its length and its value
_PICTURE_CODECS = {"h264", "hevc", "vp8", "vp9", "av1"}  # a browser that lacks one says so
_SOUND_CODECS = {"aac", "mp3", "opus", "vorbis", "flac"}  # without any other, it would play in silence
_MOST_OFFSET_S = 0.25
_MOST_LENGTH_ERROR_S = 2.0

_SIDE = 960
_LEAST_FPS = 5
_MOST_FPS = 30
_RATE = 48_000
_X264 = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "colorspace": "smpte170m"}
_FRAGMENTED = {"movflags": "empty_moov+default_base_moof", "frag_duration": "500000", "flush_packets": "1"}


def browser_type(video: Video) -> str | None:
    """Return the file's media type, if a browser shows at each time the frame that `video` gives."""
    with open_container(video.path) as container:
        pictures, *others = picture_streams(container)
        sound = sound_stream(container)
        offset_s = float((pictures.start_time or 0) * (pictures.time_base or 0))
        length_s = (container.duration or 0) / av.time_base
        is_plain = (
            not others
            and not appended_parts(video.path)
            and pictures.codec_context.codec.canonical_name in _PICTURE_CODECS
            and (sound is None or sound.codec_context.codec.canonical_name in _SOUND_CODECS)
            and abs(offset_s) <= _MOST_OFFSET_S
            and abs(length_s - video.duration_s) <= _MOST_LENGTH_ERROR_S
        )
        return _media_type(video.path, container.format.name) if is_plain else None


def _media_type(path: Path, format_name: str) -> str | None:
    """Give no type to Matroska that is not WebM, since Firefox is reported to buffer such a file whole."""
    if "mp4" in format_name.split(","):
        return "video/mp4"
    with path.open("rb") as file:
        return "video/webm" if _WEBM_DOCTYPE in file.read(64) else None


def stream_clip(video: Video, span: Span) -> Iterator[bytes]:
    """Upright H.264 and AAC in fragmented MP4, about half a second at a time. Its times start at 0."""
    fps = min(_MOST_FPS, max(_LEAST_FPS, round(video.fps)))
    times_s = np.arange(span[0], span[1] - 1e-6, 1 / fps)
    pictures = resample(video, times_s, _SIDE)
    first = next(pictures)
    height, width = (side + side % 2 for side in first.shape[:2])
    samples = video.sound(span, _RATE, channels=2) if video.has_sound else None
    reformatter = VideoReformatter()
    written = _Pipe()
    with av.open(written, "w", "mp4", _FRAGMENTED) as container:
        stream = container.add_stream("libx264", fps, _X264 | {"g": str(2 * fps)}, width=width, height=height)
        sound = None if samples is None else container.add_stream("aac", _RATE, layout="stereo")
        for number, picture in enumerate(chain([first], pictures)):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            container.mux(stream.encode(reformatter.reformat(frame, width, height, "yuv420p")))
            if sound and samples is not None:
                container.mux(_encoded(sound, samples, number * _RATE // fps, (number + 1) * _RATE // fps))
            if part := written.take():
                yield part
        container.mux([*stream.encode(), *(sound.encode() if sound else [])])
    yield written.take()


def _encoded(stream: av.AudioStream, samples: Floats, start: int, end: int) -> list[av.Packet]:
    if start >= samples.shape[1]:
        return []
    frame = av.AudioFrame.from_ndarray(
        np.ascontiguousarray(samples[:, start:end], np.float32), "fltp", "stereo"
    )
    frame.sample_rate = _RATE
    frame.pts = start
    return stream.encode(frame)


class _Pipe(io.RawIOBase):
    """Holds what was written until it is taken."""

    def __init__(self) -> None:
        self._held = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, content: bytes) -> int:  # type: ignore[override]
        self._held += content
        return len(content)

    def take(self) -> bytes:
        content = bytes(self._held)
        self._held.clear()
        return content
