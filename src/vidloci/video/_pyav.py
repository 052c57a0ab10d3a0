"""Decode chosen packets with PyAV, and as few others as the codec allows."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from vidloci.core import Cost, Frame, VidlociError, log, usable_cores
from vidloci.video._container import decode, open_container, packets, picture_stream, upright
from vidloci.video._timeline import Timeline

_DEMUX_RATHER_THAN_SEEK = 16  # packets
_REPORT_GAP_S = 0.5


def read_frames(
    path: Path, timeline: Timeline, numbers: list[int], max_side: int | None, cost: Cost
) -> Iterator[Frame]:
    """One frame for each packet number. The numbers are distinct and in display order."""
    times_s, reformatter = timeline.packets["time_s"], VideoReformatter()
    with ExitStack() as stack:
        decoder = _Decoder(path, timeline, stack, cost)
        for run in _runs(timeline, numbers):
            frames = decoder.decode_run(run)
            upcoming = next(frames, None)
            for number in run:
                if upcoming is not None and upcoming.pts == number:
                    frame, upcoming = upcoming, next(frames, None)
                else:
                    frame = _last_good_frame(path, timeline, number, cost)
                yield Frame(float(times_s[frame.pts]), upright(frame, max_side, reformatter))
            frames.close()  # type: ignore[attr-defined]


def _runs(timeline: Timeline, numbers: list[int]) -> Iterator[list[int]]:
    """Group the packets that are cheaper to reach by decoding on than by starting at a keyframe."""
    run: list[int] = []
    for number in numbers:
        if run and timeline.key_before(number) > run[-1]:
            yield run
            run = []
        run.append(number)
    if run:
        yield run


def _last_good_frame(path: Path, timeline: Timeline, number: int, cost: Cost) -> av.VideoFrame:
    """What stays on show when a packet gives no picture: the latest one before it that does."""
    times_s, skip, best = timeline.packets["time_s"], 0, None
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
    def __init__(self, path: Path, timeline: Timeline, stack: ExitStack, cost: Cost) -> None:
        self._path, self._timeline, self._cost = path, timeline, cost
        self._open_files = stack.enter_context(ExitStack())
        self._reopen()
        context = self._stream.codec_context
        context.thread_type, context.thread_count = "SLICE", usable_cores()
        if context.name == "h264":
            # Old x264 builds name themselves in the first packet only, and decode green without it.
            self._next_number, first = 1, next(self._packets)
            context.skip_frame = "ALL"
            decode(self._stream, first)

    def decode_run(self, run: list[int]) -> Iterator[av.VideoFrame]:
        wanted = set(run)
        frames = self.decode_range(self._timeline.key_before(run[0]), max(run), wanted)
        yield from (frame for frame in frames if frame.pts in wanted)

    def decode_range(self, first: int, last: int, wanted: set[int] | None) -> Iterator[av.VideoFrame]:
        """The undamaged frames from a keyframe on. Those that nothing needs are skipped."""
        self._move_to(first)
        context = self._stream.codec_context
        context.flush_buffers()
        damaged = False
        for number in range(first, last + 1):
            packet = self._take()
            damaged = (damaged and not packet.is_keyframe) or packet.is_corrupt
            if damaged:
                continue
            packet.pts = packet.dts = number
            context.skip_frame = "DEFAULT" if wanted is None or number in wanted else "NONREF"
            frames = decode(self._stream, packet)
            damaged = frames is None
            yield from self._sound(frames)
        yield from self._sound(decode(self._stream, None))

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
            nearby, skip = self._seek(key) and self._next_number <= number, 2 * skip + 1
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
                self._next_number, self._packets = number, chain([packet], self._packets)
                return True
        return False

    def _rewind(self) -> None:
        if not (self._seek(0) and self._next_number == 0):
            self._reopen()

    def _reopen(self) -> None:
        self._open_files.close()
        self._container = self._open_files.enter_context(open_container(self._path))
        self._stream = picture_stream(self._container, self._path)
        self._packets = packets(self._container, self._stream)
        self._next_number = 0
