"""Decode chosen packets with PyAV, and as few others as the codec allows. Then make them upright RGB."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from itertools import chain
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vidloci.core import Cost, Floats, Frame, Pixels, VidlociError, log, usable_cores
from vidloci.video._container import decode, open_container, packets, picture_stream, pixel_aspect
from vidloci.video._timeline import PacketTable

_DEMUX_RATHER_THAN_SEEK = 16  # packets
_REPORT_GAP_S = 0.5

# Colour tags, by their numbers in ITU-T H.273.
_FRAMES_HAVE_TAGS = hasattr(av.VideoFrame, "color_trc")  # lmms-eval needs PyAV 15, where they have none
_UNSPECIFIED = 2
_CONVERTIBLE_MATRICES = {0, 1, 2, 4, 5, 6, 7, 9}
_PQ = 16
_HLG = 18
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_WHITE_NITS = 203  # of paper in an HDR picture, by ITU-R BT.2408
_KNEE = 0.7  # of white. Brighter light is squeezed into what is left.


def read_frames(
    path: Path, timeline: PacketTable, numbers: list[int], max_side: int | None, cost: Cost
) -> Iterator[Frame]:
    """Decode one frame for each packet number. The numbers are distinct and in display order."""
    times_s = timeline.packets["time_s"]
    reformatter = VideoReformatter()
    with ExitStack() as stack:
        decoder = _Decoder(path, timeline, stack, cost)
        for run in _runs(timeline, numbers):
            frames = decoder.decode_run(run)
            upcoming = next(frames, None)
            for number in run:
                if upcoming is not None and upcoming.pts == number:
                    frame = upcoming
                    upcoming = next(frames, None)
                else:
                    frame = _last_good_frame(path, timeline, number, cost)
                pixels = _picture(frame, decoder.pixel_aspect, decoder.transfer, max_side, reformatter)
                yield Frame(float(times_s[frame.pts]), pixels)
            frames.close()  # type: ignore[attr-defined]


def _runs(timeline: PacketTable, numbers: list[int]) -> Iterator[list[int]]:
    """Group the packets that are cheaper to reach by decoding on than by starting at a keyframe."""
    run: list[int] = []
    for number in numbers:
        if run and timeline.key_before(number) > run[-1]:
            yield run
            run = []
        run.append(number)
    if run:
        yield run


def _last_good_frame(path: Path, timeline: PacketTable, number: int, cost: Cost) -> av.VideoFrame:
    """Return what stays on show when a packet gives no picture: the latest one before it that does."""
    times_s = timeline.packets["time_s"]
    skip = 0
    best = None
    with ExitStack() as stack:
        decoder = _Decoder(path, timeline, stack, cost)
        while best is None:
            start = timeline.key_before(number, skip)
            for frame in decoder.decode_range(start, number, wanted=None):
                best = frame if times_s[frame.pts] <= times_s[number] else best
            if best is None and start == 0:
                raise VidlociError(f"{path}: the video is damaged up to {times_s[number]:.1f} s")
            skip = 2 * skip + 1
    if times_s[number] - times_s[best.pts] > _REPORT_GAP_S:
        log.warning(
            "%s is damaged at %.1f s; using the frame at %.1f s", path, times_s[number], times_s[best.pts]
        )
    return best


class _Decoder:
    def __init__(self, path: Path, timeline: PacketTable, stack: ExitStack, cost: Cost) -> None:
        self._path = path
        self._timeline = timeline
        self._cost = cost
        self._open_files = stack.enter_context(ExitStack())
        self._reopen()
        self.pixel_aspect = 1.0
        self.transfer = _UNSPECIFIED
        """These two are those of the frames last decoded."""
        if self._stream.codec_context.name == "h264":
            # Old x264 builds name themselves in the first packet only, and decode green without it.
            packet = self._take()
            stream = self._stream_of(packet)
            stream.codec_context.skip_frame = "ALL"
            decode(stream, packet)

    def decode_run(self, run: list[int]) -> Iterator[av.VideoFrame]:
        wanted = set(run)
        frames = self.decode_range(self._timeline.key_before(run[0]), max(run), wanted)
        yield from (frame for frame in frames if frame.pts in wanted)

    def decode_range(self, first: int, last: int, wanted: set[int] | None) -> Iterator[av.VideoFrame]:
        """Return the undamaged frames from a keyframe on. Those that nothing needs are skipped."""
        self._move_to(first)
        damaged = False
        for number in range(first, last + 1):
            packet = self._take()
            stream = self._stream_of(packet)
            context = stream.codec_context
            if number == first:
                context.flush_buffers()
            damaged = (damaged and not packet.is_keyframe) or packet.is_corrupt
            if damaged:
                continue
            packet.pts = packet.dts = number
            context.skip_frame = "DEFAULT" if wanted is None or number in wanted else "NONREF"
            frames = decode(stream, packet)
            damaged = frames is None
            self.transfer = context.color_trc
            yield from self._sound(frames)
        yield from self._sound(decode(stream, None))

    def _stream_of(self, packet: av.Packet) -> av.VideoStream:
        """Return the stream that decodes a packet. Each of several appended files has its own."""
        stream = cast(av.VideoStream, packet.stream)
        if not stream.codec_context.is_open:
            stream.codec_context.thread_type = "SLICE"
            stream.codec_context.thread_count = usable_cores()
            self.pixel_aspect = pixel_aspect(stream)
        return stream

    def _sound(self, frames: list[av.VideoFrame] | None) -> list[av.VideoFrame]:
        self._cost.frames_decoded += len(frames or [])
        return [frame for frame in frames or [] if frame.pts is not None and not frame.is_corrupt]

    def _take(self) -> av.Packet:
        if (packet := next(self._packets, None)) is None:
            raise VidlociError(f"{self._path}: the file changed while it was being read")
        self._next_number += 1
        return packet

    def _move_to(self, number: int) -> None:
        """Make `number` the next packet. Seeks may land late, so check, and start earlier if need be."""
        skip = 0
        nearby = 0 <= number - self._next_number <= _DEMUX_RATHER_THAN_SEEK
        while not nearby:
            key = self._timeline.key_before(number, skip)
            if key == 0:
                self._rewind()
                break
            nearby = self._seek(key) and self._next_number <= number
            skip = 2 * skip + 1
        while self._next_number < number:
            self._take()

    def _seek(self, key: int) -> bool:
        try:
            self._container.seek(int(self._timeline.packets["stamp"][key]), stream=self._stream)
        except av.FFmpegError:
            return False
        self._packets = packets(self._container, self._stream)
        for packet in self._packets:
            if packet.is_keyframe and (number := self._timeline.number_of(packet, key)) is not None:
                self._next_number = number
                self._packets = chain([packet], self._packets)
                return True
        return False

    def _rewind(self) -> None:
        if not (self._seek(0) and self._next_number == 0):
            self._reopen()

    def _reopen(self) -> None:
        self._open_files.close()
        self._container = self._open_files.enter_context(open_container(self._path))
        self._stream = picture_stream(self._container, self._path, self._timeline.stream)
        self._packets = packets(self._container, self._stream)
        self._next_number = 0


def _picture(
    frame: av.VideoFrame, aspect: float, transfer: int, max_side: int | None, reformatter: VideoReformatter
) -> Pixels:
    """Return the frame as a player shows it on an ordinary screen."""
    shown_width = frame.width * aspect
    scale = min(1.0, max_side / max(shown_width, frame.height)) if max_side else 1.0
    width = max(1, round(shown_width * scale))
    height = max(1, round(frame.height * scale))
    # FFmpeg refuses a frame with a rare or reserved tag, though a near colour is all that is needed.
    if _FRAMES_HAVE_TAGS:
        frame.color_trc = frame.color_primaries = _UNSPECIFIED
    if frame.colorspace not in _CONVERTIBLE_MATRICES:
        frame.colorspace = _UNSPECIFIED
    is_hdr = transfer in (_PQ, _HLG)
    layout = "rgb48le" if is_hdr else "rgb24"
    interpolation = "AREA" if scale < 1 else None
    pixels = reformatter.reformat(frame, width, height, layout, interpolation=interpolation).to_ndarray()
    if is_hdr:
        pixels = _tone_map(_light_by_code(transfer)[pixels.astype(np.uint16, copy=False)])
    if (side_data := frame.side_data.get("DISPLAYMATRIX")) is not None:
        # The matrix sends (x, y) to (a x + c y, b x + d y), which covers mirrors as well as turns.
        a, b, _, c, d = np.frombuffer(bytes(side_data), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels = pixels.swapaxes(0, 1)
            a, d = c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels, np.uint8)


@cache
def _light_by_code(transfer: int) -> Floats:
    """Return the light of each 16-bit value, with white at 1, by the curves of ITU-R BT.2100."""
    signal = np.linspace(0, 1, 1 << 16)
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * ratio ** (1 / 0.1593017578)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    return (nits / _WHITE_NITS).astype(np.float32)


def _tone_map(light: Floats) -> Pixels:
    light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
    peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
    squeezed = 1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)
    light *= (squeezed / peak)[..., None]  # the same for each channel, which keeps the hue
    return (255 * light ** (1 / 2.4) + 0.5).astype(np.uint8)
