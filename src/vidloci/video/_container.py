"""Open a file's picture stream, and turn what it decodes to upright RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from vidloci.core import Pixels, VidlociError, check_resolution

# FFmpeg would draw a text file as a video of a terminal.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
# PyAV 18 refuses metadata that is not UTF-8 unless told not to. PyAV 19 accepts it, and has no such option.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    try:
        # A playlist could otherwise make FFmpeg fetch from the network.
        container = av.open(
            str(path.absolute()), container_options={"protocol_whitelist": "file"}, **_LENIENT
        )
    except av.FFmpegError as error:
        raise VidlociError(
            f"{path}: not a video that can be read ({error.strerror}); "
            "an MP4 that stopped early has lost its index and needs repair"
        ) from error
    with container:
        yield container


def picture_stream(container: InputContainer, path: Path) -> av.VideoStream:
    """The stream that a player would show: the first default one that is not cover art."""
    streams = [each for each in container.streams.video if not each.disposition & Disposition.attached_pic]
    if not streams or container.format.name in _TEXT_FORMATS:
        raise VidlociError(f"{path}: the file has no video stream")
    streams = [each for each in streams if each.codec_context is not None]
    if not streams:
        raise VidlociError(f"{path}: there is no decoder for the video's codec")
    stream = max(streams, key=lambda each: bool(each.disposition & Disposition.default))
    check_resolution(stream.codec_context.width, stream.codec_context.height, path)
    return stream


def packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """The stream's packets from the current position, up to its end or to where the file breaks off."""
    try:
        yield from (packet for packet in container.demux(stream) if packet.size)
    except (av.InvalidDataError, av.EOFError):
        return


def decode(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame] | None:
    """The frames that a packet releases, or None if it is damaged. No packet drains the decoder."""
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError:
        return None


def upright(frame: av.VideoFrame, max_side: int | None, reformatter: VideoReformatter) -> Pixels:
    scale = min(1.0, max_side / max(frame.width, frame.height)) if max_side else 1.0
    width, height = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
    interpolation = "AREA" if scale < 1 else None
    pixels = reformatter.reformat(frame, width, height, "rgb24", interpolation=interpolation).to_ndarray()
    if (side_data := frame.side_data.get("DISPLAYMATRIX")) is not None:
        # The matrix sends (x, y) to (a x + c y, b x + d y), which covers mirrors as well as turns.
        a, b, _, c, d = np.frombuffer(bytes(side_data), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels, np.uint8)
