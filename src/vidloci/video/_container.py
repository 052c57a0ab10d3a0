"""Open a file, choose among its streams, and read their packets."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict, cast

import av
from av.container import InputContainer
from av.stream import Disposition

from vidloci.core import VidlociError, check_resolution
from vidloci.video._appended import LENIENT, AppendedContainer, appended_parts

# FFmpeg would draw a text file as a video of a terminal.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_PLAIN_TEXT_CODECS = {"subrip", "srt", "webvtt", "text", "mov_text"}


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as file:  # so that the system, and not FFmpeg, says why a file cannot be opened
        start = file.read(8)
    if parts := appended_parts(path):
        with AppendedContainer(parts) as appended:
            yield cast(InputContainer, appended)
        return
    try:
        # A playlist could otherwise make FFmpeg fetch from the network.
        container = av.open(str(path.absolute()), container_options={"protocol_whitelist": "file"}, **LENIENT)
    except av.FFmpegError as error:
        cause = error.strerror if start else "the file is empty"
        hint = "; an MP4 that stopped early has lost its index and needs repair" if b"ftyp" in start else ""
        raise VidlociError(f"{path}: not a video that can be read ({cause}){hint}") from error
    with container:
        yield container


def check_self_contained(path: Path) -> None:
    """FFmpeg is handed the open file, and may open nothing itself."""
    try:
        with path.open("rb") as file:
            av.open(file, container_options={"protocol_whitelist": "none"}, **LENIENT).close()
    except OSError as error:
        raise VidlociError(f"{path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise VidlociError(f"{path}: not a video that can be read by itself ({error.strerror})") from error


def picture_streams(container: InputContainer) -> list[av.VideoStream]:
    """List all picture streams but cover art. `video.stream` counts these from 1."""
    return [each for each in container.streams.video if not each.disposition & Disposition.attached_pic]


def picture_stream(container: InputContainer, path: Path, number: int | None = None) -> av.VideoStream:
    """Return the stream of that number, or else the one that a player would show: the first default one."""
    streams = picture_streams(container)
    if not streams or container.format.name in _TEXT_FORMATS:
        raise VidlociError(f"{path}: the file has no video stream")
    if number is not None:
        if not 1 <= number <= len(streams):
            raise VidlociError(f"{path}: video.stream={number}, but the file has {len(streams)}")
        streams = [streams[number - 1]]
    streams = [each for each in streams if each.codec_context is not None]
    if not streams:
        raise VidlociError(f"{path}: there is no decoder for the video's codec")
    stream = max(streams, key=lambda each: bool(each.disposition & Disposition.default))
    check_resolution(
        round(stream.codec_context.width * pixel_aspect(stream)), stream.codec_context.height, path
    )
    return stream


def pixel_aspect(stream: av.VideoStream) -> float:
    """Return a pixel's width over its height. Scaling leaves many files a trace off 1, which is ignored."""
    aspect = float(stream.sample_aspect_ratio or 1)
    return aspect if abs(aspect - 1) > 0.02 else 1.0


def packets(container: InputContainer, *streams: av.stream.Stream) -> Iterator[av.Packet]:
    """Yield the streams' packets from the current position, until they end or the file breaks off."""
    try:
        yield from (packet for packet in container.demux(*streams) if packet.size)
    except (av.InvalidDataError, av.EOFError):
        return


def decode(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame] | None:
    """Return the frames that a packet releases, or None if it is damaged. No packet drains the decoder."""
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError:
        return None


class TextTrack(TypedDict):
    """A subtitle track inside a video file, with its markup still in it."""

    name: str
    """Its language and title, where it has them."""
    is_default: bool
    is_forced: bool
    is_ass: bool
    """Whether the markup is that of ASS, and not of SRT and VTT."""
    fault: str | None
    """Why it cannot be read."""
    cues: list[tuple[float, float, str]]
    """Start, end and text."""


def read_text_tracks(container: InputContainer, pictures: av.VideoStream) -> list[TextTrack]:
    """Return every subtitle track, timed from the first frame."""
    origin_s = float((pictures.start_time or 0) * (pictures.time_base or 0))
    tracks = {}
    for stream in container.streams.subtitles:
        codec = stream.codec_context.codec if stream.codec_context else None
        tracks[stream.index] = TextTrack(
            name=" ".join(stream.metadata.get(tag, "") for tag in ("language", "title")).strip(),
            is_default=bool(stream.disposition & Disposition.default),
            is_forced=bool(stream.disposition & Disposition.forced),
            is_ass=bool(codec and codec.name not in _PLAIN_TEXT_CODECS),
            fault=None if codec and codec.text_sub else "it is not stored as text",
            cues=[],
        )
    readable = [container.streams[index] for index, track in tracks.items() if not track["fault"]]
    for packet in packets(container, *readable) if readable else []:
        track = tracks[packet.stream_index]
        if packet.pts is not None and packet.time_base is not None:
            start_s = float(packet.pts * packet.time_base) - origin_s
            end_s = start_s + float((packet.duration or 0) * packet.time_base)
            try:
                track["cues"].append((start_s, end_s, _cue_bytes(packet).decode()))
            except UnicodeDecodeError:
                track["fault"] = "it is not Unicode text"
            except av.FFmpegError as error:
                track["fault"] = f"it is damaged ({error.strerror})"
    return list(tracks.values())


def _cue_bytes(packet: av.Packet) -> bytes:
    """Plain text bypasses FFmpeg's decoders, which give ASS, where a backslash is markup."""
    assert packet.stream
    codec = packet.stream.codec_context.name
    content = bytes(packet)
    if codec == "mov_text":  # a length, the text, and its styles
        return content[2 : 2 + int.from_bytes(content[:2])]
    if codec in _PLAIN_TEXT_CODECS:
        return content
    return b"\n".join(part.ass.split(b",", 8)[-1] for part in packet.decode())
