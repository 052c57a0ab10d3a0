"""Videos whose pixels say what they are."""

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the development data is not here")
writes_rotation = pytest.mark.skipif(av.__version__.startswith("15."), reason="this PyAV writes no rotation")

COLOURS = {
    "grey": (120, 120, 120),
    "red": (220, 30, 30),
    "green": (30, 200, 40),
    "blue": (30, 40, 220),
    "yellow": (230, 220, 30),
    "purple": (150, 30, 190),
    "white": (245, 245, 245),
}
_BITS, _BIT_WIDTH = 10, 16


def numbered(number):
    """The number in binary, as bars that survive any codec."""
    bits = [(number >> bit) & 1 for bit in range(_BITS)]
    return np.tile(np.repeat(np.uint8(bits) * 255, _BIT_WIDTH)[None, :, None], (64, 1, 3))


def number_of(pixels):
    bars = pixels.mean((0, 2)).reshape(_BITS, -1).mean(1)
    return sum(int(bar > 127) << bit for bit, bar in enumerate(bars))


def encode(
    path, pictures, fps=10, codec="libx264", keyint=20, ticks=None, container_options=None, prepare=None
):
    options = {"g": str(keyint)}
    if codec in ("libx264", "mpeg4", "mpeg2video"):
        options["sc_threshold"] = "0"
    with av.open(str(path), "w", container_options=container_options or {}) as container:
        stream = container.add_stream(codec, fps, options)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if prepare:
            prepare(stream)
        for tick, picture in zip(ticks or range(len(pictures)), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def counter(path, frames=200, **options):
    return encode(path, [numbered(number) for number in range(frames)], **options)


def remux(source, target, shift_s=0.0):
    """Copy the packets. A negative shift hides the first frames, as a cut without re-encoding does."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        for packet in old.demux(video=0):
            if packet.size:
                shift = round(shift_s / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                new.mux(packet)
    return target


def coloured(path, length_s, events, fps=4, keyint=20):
    """Grey, but for each (colour, start_s, end_s)."""
    pictures = np.empty((length_s * fps, 48, 64, 3), np.uint8)
    pictures[:] = COLOURS["grey"]
    for colour, start_s, end_s in events:
        pictures[round(start_s * fps) : round(end_s * fps)] = COLOURS[colour]
    return encode(path, list(pictures), fps=fps, keyint=keyint)


def colour_of(pixels):
    return min(COLOURS, key=lambda name: np.abs(np.asarray(pixels).mean((0, 1)) - COLOURS[name]).sum())


def add_streams(path, *sources, prepare=None):
    """One file with the first stream of each source, be it video or subtitles."""
    with ExitStack() as stack:
        olds = [stack.enter_context(av.open(str(source))) for source in sources]
        new = stack.enter_context(av.open(str(path), "w"))
        streams = [new.add_stream_from_template(old.streams[0], opaque=True) for old in olds]
        if prepare:
            prepare(streams)
        for old, stream in zip(olds, streams, strict=True):
            for packet in old.demux(old.streams[0]):
                if packet.size:
                    packet.stream = stream
                    new.mux(packet)
    return path


def with_sound(source, target, samples, rate=16_000, codec="aac"):
    """The source's pictures, and mono sound from -1 to 1."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        pictures = new.add_stream_from_template(old.streams.video[0], opaque=True)
        sound = new.add_stream(codec, rate, {"b": "32000"}, layout="mono")  # at its default, AAC hangs
        frame = av.AudioFrame.from_ndarray(np.float32(samples)[None], "fltp", "mono")
        frame.sample_rate, frame.pts = rate, 0
        new.mux([*sound.encode(frame), *sound.encode()])
        for packet in old.demux(video=0):
            if packet.size:
                packet.stream = pictures
                new.mux(packet)
    return target


def beep(length_s, start_s, end_s, rate=16_000):
    times_s = np.arange(length_s * rate) / rate
    return np.sin(2 * np.pi * 440 * times_s) * ((times_s >= start_s) & (times_s < end_s)) / 2


def loud_span(video, span):
    """The first and last loud instant, from the start of the video."""
    loud = np.flatnonzero(np.abs(video.sound(span, 8000)[0]) > 0.15)
    return (span[0] + loud[[0, -1]] / 8000).tolist()
