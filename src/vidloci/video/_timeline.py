"""When each frame is on show, read from the packets, since headers miscount frames and durations.

A packet's *number* is its place in the file. Decoding labels each packet with its number, and the
decoder copies the label to the frame, so a frame is recognised even where timestamps mislead.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import cast

import av
import numpy as np
from numpy.typing import NDArray

from vidloci.core import Floats, Indices, VidlociError
from vidloci.video._appended import appended_parts, nominal_frame_s
from vidloci.video._container import decode, open_container, packets, picture_stream

PACKET = np.dtype(
    [("time_s", "f8"), ("length_s", "f4"), ("stamp", "i8"), ("place", "i8"), ("size", "i4"), ("key", "?")]
)
"""`time_s` is NaN for a packet that is never shown. `stamp` seeks to it; `place` and `size` identify it."""

_RESTARTING_FORMATS = {"mpegts", "mpeg"}  # joined recordings restart their clocks
_LONGEST_STEP_S = 10.0
_REORDERING = 32  # packets: no codec stores a frame this far from its place in display order
_JITTER_S = 0.2
_REPORT_HOLD_S = 60.0
_TOLERANCE_S = 1e-6
_END_TO_END = "it holds {} recordings, which are timed end to end"


class PacketTable:
    def __init__(self, table: NDArray[np.void], stream: int | None) -> None:
        self.packets = table
        self.stream = stream
        """Which of the file's video streams, from 1. None is the default one."""
        shown = np.count_nonzero(~np.isnan(table["time_s"]))
        self.shown: Indices = np.argsort(table["time_s"], kind="stable")[:shown].astype(np.int32)
        """Packet numbers in display order."""
        self.times_s: Floats = table["time_s"][self.shown]
        self.duration_s = round(float(self.times_s[-1] + table["length_s"][self.shown[-1]]), 6)

    def long_holds(self) -> list[str]:
        """List frames held for minutes, which may be a screen recorder's or a broken clock's."""
        lengths_s = np.diff(self.times_s, append=self.duration_s)
        held = np.flatnonzero(lengths_s > max(_REPORT_HOLD_S, 10 * float(np.median(lengths_s))))
        if not len(held):
            return []
        longest = held[lengths_s[held].argmax()]
        others = f", the longest of {len(held)}" if len(held) > 1 else ""
        gap = f"a gap of {lengths_s[longest]:,.0f} s after the frame at {self.times_s[longest]:.1f} s{others}"
        return [f"its clock has {gap}; later times include the gap, as in a player"]

    def on_show(self, times_s: Floats) -> Indices:
        """Return the number of the packet on show at each time."""
        return self.shown[np.searchsorted(self.times_s, times_s + _TOLERANCE_S, side="right") - 1]

    @cached_property
    def _keys(self) -> Indices:
        return np.union1d([0], np.flatnonzero(self.packets["key"]))

    def key_before(self, number: int, skip: int = 0) -> int:
        """Return the keyframe from which a packet decodes, or the one `skip` keyframes earlier."""
        place = int(np.searchsorted(self._keys, number, side="right")) - 1
        # In an open group of pictures, frames shown before their keyframe need the previous group.
        place -= bool(self.packets["time_s"][self._keys[place]] > self.packets["time_s"][number])
        return int(self._keys[max(place - skip, 0)])

    def number_of(self, packet: av.Packet, likely: int) -> int | None:
        if self.packets[["place", "size"]][likely].item() == (_place(packet), packet.size):
            return likely
        same = np.flatnonzero(self.packets["place"] == _place(packet))
        same = same[self.packets["size"][same] == packet.size]
        return int(same[0]) if len(same) == 1 else None


def scan(path: Path, stream_number: int | None) -> tuple[NDArray[np.void], list[str]]:
    """Return the packet table of a file, and what had to be mended in its clock."""
    with open_container(path) as container:
        stream = picture_stream(container, path, stream_number)
        frame_s = nominal_frame_s(stream)
        table = np.fromiter(_rows(container, stream, frame_s), PACKET)
        reorders = stream.codec_context.has_b_frames
        codec = stream.codec_context.name
        hidden = table["length_s"] < 0
        table["length_s"] = np.abs(table["length_s"])
        # AVI stamps frames in decoding order.
        stamped = not np.isnan(table["time_s"]).any() and container.format.name != "avi"

    mended = _mend_clock(table, np.flatnonzero(~hidden)) if stamped and not hidden.all() else []
    if len(parts := appended_parts(path)) > 1:
        mended.append(_END_TO_END.format(len(parts)))
    order = _decoding_order(path, stream_number)
    first = next((number for number in order if not (stamped and np.isnan(table["time_s"][number]))), None)
    if first is None:
        raise VidlociError(f"{path}: no frame of its {codec} video can be decoded")
    if not stamped:
        numbers = np.fromiter(chain([first], order), int) if reorders else np.arange(first, len(table))
        _fill_times(table, numbers, reorders)
    order.close()  # type: ignore[attr-defined]
    table["time_s"] = (table["time_s"] - table["time_s"][first]).round(9)
    table["time_s"][hidden | (table["time_s"] < 0)] = np.nan
    return table, mended


def _mend_clock(table: NDArray[np.void], numbers: Indices) -> list[str]:
    """Hide frames stamped far from their neighbours, and count on where the clock starts again."""
    times_s = table["time_s"][numbers]
    frame_s = float(np.median(table["length_s"]))
    padded_s = np.pad(times_s, _REORDERING, constant_values=(-np.inf, np.nan))
    before_s = padded_s[: len(times_s)]
    after_s = padded_s[-len(times_s) :]
    distance_s = np.maximum(before_s - times_s, times_s - after_s)
    stray = (before_s <= after_s) & (distance_s > 2 * _REORDERING * frame_s)
    table["time_s"][numbers[stray]] = np.nan
    mended = [f"left out {stray.sum()} of its frames, stamped far from those around"] if stray.any() else []

    numbers = numbers[~stray]
    times_s = times_s[~stray]
    restarts = 0
    for place in np.flatnonzero(np.diff(times_s) < -_JITTER_S) + 1:
        # Reordering steps back too, but never at a keyframe, and never far.
        too_far = place >= _REORDERING and times_s[place] < times_s[place - _REORDERING]
        if too_far or table["key"][numbers[place]]:
            times_s[place:] += times_s[:place].max() + frame_s - times_s[place]
            restarts += 1
    table["time_s"][numbers] = times_s
    return mended + ([_END_TO_END.format(restarts + 1)] if restarts else [])


def _place(packet: av.Packet) -> int:
    return packet.pos if packet.pos is not None else -1 - abs(packet.pts or 0)


def _rows(container: av.container.InputContainer, stream: av.VideoStream, frame_s: float) -> Iterator[tuple]:
    """Make a row of each packet. A negative length marks the hidden lead-in of a lossless cut."""
    tick_s = float(stream.time_base or frame_s)
    may_restart = container.format.name in _RESTARTING_FORMATS
    offset_s = 0.0
    previous_s = None
    for packet in packets(container, stream):
        length_s = packet.duration * tick_s if packet.duration and packet.duration > 0 else frame_s
        if may_restart and packet.dts is not None:
            clock_s = packet.dts * tick_s
            if previous_s is not None and not 0 <= clock_s - previous_s <= _LONGEST_STEP_S:
                offset_s += previous_s + length_s - clock_s
            previous_s = clock_s
        time_s = np.nan if packet.pts is None else packet.pts * tick_s + offset_s
        stamp = packet.pts if packet.pts is not None else packet.dts or 0
        length_s = -length_s if packet.is_discard else length_s
        yield time_s, length_s, stamp, _place(packet), packet.size, packet.is_keyframe


def _decoding_order(path: Path, stream_number: int | None) -> Iterator[int]:
    """Packet numbers in the order that the decoder shows them."""
    with open_container(path) as container:
        stream = picture_stream(container, path, stream_number)
        for number, packet in enumerate(chain(packets(container, stream), [None])):
            if packet is not None:
                packet.pts = packet.dts = number
                stream = cast(av.VideoStream, packet.stream)
            yield from (frame.pts for frame in decode(stream, packet) or [] if frame.pts is not None)


def _fill_times(table: NDArray[np.void], numbers: Indices, reorders: bool) -> None:
    """Time the frames in display order, where some stamps are missing or in the wrong order."""
    times_s = table["time_s"][numbers]
    if reorders and not np.isnan(times_s).any():
        times_s = np.sort(times_s)
    times_s[0] = np.nan_to_num(times_s[0])
    for place in range(1, len(numbers)):
        if not times_s[place] > times_s[place - 1]:
            times_s[place] = times_s[place - 1] + table["length_s"][numbers[place - 1]]
    table["time_s"] = np.nan
    table["time_s"][numbers] = times_s
