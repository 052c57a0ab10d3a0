"""Read MP4 or WebM files that were appended to one another as one container.

FFmpeg reads only the first file's header, and drops or misplaces what repeats its times. So every recording
is opened by itself, with its own decoders, and its packets are moved onto one clock.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Stream

from vidloci.core import VidlociError, check_resolution, file_stamp, first_line, warn_once

# An EBML header, and then the start of its segment, with that segment's size.
_MATROSKA_START = re.compile(rb"\x1a\x45\xdf\xa3.{8,64}?\x18\x53\x80\x67\x01(.{7})", re.DOTALL)
_LONGEST_START = 80
_UNKNOWN_SIZE = b"\xff" * 7
_BLOCK_BYTES = 1 << 20
_FALLBACK_FPS = 25  # FFmpeg's own, for raw streams with no timing at all
_END_US = 1 << 50
_SOUND_PADDING_S = 0.5  # sound that outlasts the pictures by less is an encoder's padding
# Before 19, PyAV refuses metadata that is not UTF-8 unless told not to. PyAV 19 has no such option.
LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


@dataclass(frozen=True)
class Segment:
    """Describes one recording. `origin_s` is its first frame's time on its own clock."""

    url: str
    origin_s: float
    length_s: float
    streams: int
    metadata: dict[str, str]


def appended_parts(path: Path) -> list[Segment]:
    """List the recordings of a file that holds several. Any other file has none."""
    return _parts(path.absolute(), file_stamp(path))


def nominal_frame_s(stream: av.VideoStream) -> float:
    """Return how long a frame lasts if its packet does not say."""
    return 1 / float(stream.guessed_rate or stream.average_rate or _FALLBACK_FPS)


class AppendedContainer(ExitStack):
    """Stands in for an `InputContainer`. Decode each packet by its own `stream`, which is its recording's."""

    def __init__(self, parts: list[Segment]) -> None:
        super().__init__()
        self.parts = parts
        self.metadata = parts[0].metadata
        fullest = max(parts, key=lambda part: part.streams)  # only some may have sound
        self._described = self.enter_context(_open(fullest.url))
        self._starts_s = [fullest.origin_s]
        for part in parts:
            self._starts_s.append(self._starts_s[-1] + part.length_s)
        self._open_part = self.enter_context(ExitStack())
        self._place = -1
        self._enter(0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._described, name)

    def seek(self, offset: int, stream: Stream | None = None) -> None:
        tick_s = stream.time_base if stream and stream.time_base else 1 / av.time_base
        time_s = float((offset + 1) * tick_s)  # a stamp may have been rounded down
        self._enter(sum(start_s <= time_s for start_s in self._starts_s[1:-1]))
        self._current.seek(round((time_s - self._shift_s) * av.time_base))

    def demux(self, *streams: Stream) -> Iterator[av.Packet]:
        while True:
            wanted = {own.index: stream for stream in streams for own in self._counterpart(stream)}
            for packet in self._current.demux(streams=list(wanted)) if wanted else ():
                if packet.size:
                    yield self._restamped(packet, wanted[packet.stream_index])
            if self._place + 1 == len(self.parts):
                return
            self._enter(self._place + 1)

    def _enter(self, place: int) -> None:
        if place == self._place:
            return
        self._open_part.close()
        self._place = place
        self._shift_s = self._starts_s[place] - self.parts[place].origin_s
        self._current = self._open_part.enter_context(_open(self.parts[place].url))

    def _counterpart(self, stream: Stream) -> list[Stream]:
        """Find the open recording's stream of the same type and rank, if it has one."""
        rank = sum(other.type == stream.type for other in list(self._described.streams)[: stream.index])
        return [own for own in self._current.streams if own.type == stream.type][rank : rank + 1]

    def _restamped(self, packet: av.Packet, stream: Stream) -> av.Packet:
        assert packet.time_base and stream.time_base
        scale = packet.time_base / stream.time_base
        if packet.pts is not None:
            packet.pts = round(packet.pts * scale + self._shift_s / stream.time_base)
        packet.dts = None
        if packet.duration:
            packet.duration = round(packet.duration * scale)
        elif isinstance(packet.stream, av.VideoStream):
            packet.duration = round(nominal_frame_s(packet.stream) / stream.time_base)
        packet.time_base = stream.time_base
        return packet


@lru_cache(64)
def _parts(path: Path, stamp: tuple[int, int, int]) -> list[Segment]:
    with path.open("rb") as file:
        is_matroska = _MATROSKA_START.match(file.read(_LONGEST_START))
        starts = list((_matroska_starts if is_matroska else _mp4_starts)(file, stamp[0]))
    if len(starts) < 2:
        return []
    parts = []
    for start, end in pairwise([*starts, stamp[0]]):
        url = f"subfile,,start,{start},end,{end},,:file:{path}"
        try:
            with _open(url) as container:
                parts.append(_measured(container, url, path))
        except (av.FFmpegError, VidlociError) as error:
            cause = getattr(error, "strerror", None) or first_line(error)
            warn_once(f"{path}: left out the recording at byte {start:,}, which cannot be read ({cause})")
    return parts


def _open(url: str) -> InputContainer:
    options = {"protocol_whitelist": "file,subfile", "format_whitelist": "mp4,matroska"}
    return av.open(url, container_options=options, **LENIENT)


def _mp4_starts(file: BinaryIO, file_size: int) -> Iterator[int]:
    """Yield the place of each top-level `ftyp` box, which is what an MP4 starts with."""
    place = 0
    while place + 16 <= file_size:
        file.seek(place)
        size, kind, large_size = struct.unpack(">I4sQ", file.read(16))
        size = large_size if size == 1 else size
        if size < 8 or (place == 0 and kind != b"ftyp"):
            return
        if kind == b"ftyp":
            yield place
        place += size


def _matroska_starts(file: BinaryIO, file_size: int) -> Iterator[int]:
    """Yield the place of each header. A live recording gives no size to skip, and is searched through."""
    place = 0
    while place + _LONGEST_START < file_size:
        file.seek(place)
        if start := _MATROSKA_START.search(file.read(_BLOCK_BYTES + _LONGEST_START)):
            yield place + start.start()
            place += start.end() + (0 if start[1] == _UNKNOWN_SIZE else int.from_bytes(start[1]))
        else:
            place += _BLOCK_BYTES


def _measured(container: InputContainer, url: str, path: Path) -> Segment:
    """Take the length from the last packets, since a fragmented file's header does not give it."""
    pictures = next((stream for stream in container.streams.video if stream.codec_context), None)
    if pictures is None or pictures.start_time is None:
        raise VidlociError("it has no pictures")
    check_resolution(pictures.codec_context.width, pictures.codec_context.height, path)
    origin_s = float(pictures.start_time * (pictures.time_base or 0))
    frame_s = nominal_frame_s(pictures)
    ends_s = {"video": origin_s, "audio": origin_s}
    with suppress(av.FFmpegError):  # a live WebM has no index, and is then read from its start
        container.seek(_END_US)
    for packet in container.demux(pictures, *container.streams.audio):
        if packet.stream and packet.pts is not None and packet.time_base:
            length_s = packet.duration * packet.time_base if packet.duration else frame_s
            end_s = float(packet.pts * packet.time_base + length_s)
            ends_s[packet.stream.type] = max(ends_s[packet.stream.type], end_s)
    end_s = ends_s["audio" if ends_s["audio"] > ends_s["video"] + _SOUND_PADDING_S else "video"]
    return Segment(url, origin_s, end_s - origin_s, len(container.streams), dict(container.metadata))
