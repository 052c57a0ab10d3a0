"""A video's sound, on the same clock as its frames."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from vidloci.core import Floats, Span
from vidloci.video._container import open_container, packets, picture_stream

_LEAD_S = 1.0  # decoders need a run-up, and seeks may land late
_JITTER_S = 0.05  # a larger jump in the timestamps is a real gap


def sound_stream(container: InputContainer) -> av.AudioStream | None:
    """The one that a player would play."""
    streams = [each for each in container.streams.audio if each.codec_context is not None]
    return max(streams, key=lambda each: bool(each.disposition & Disposition.default), default=None)


def read_sound(path: Path, stream_number: int | None, span: Span, rate: int, channels: int) -> Floats:
    """Channels x samples. What is missing or damaged is silent."""
    samples = np.zeros((channels, round((span[1] - span[0]) * rate)), np.float32)
    resamplers: dict[tuple, av.AudioResampler] = {}  # a broadcast changes its layout between programmes
    place = None
    for time_s, frame in _frames_from(path, stream_number, span[0]):
        stamped = (place or 0) if time_s is None else round(time_s * rate)
        if place is None or abs(stamped - place) > _JITTER_S * rate:
            place = stamped
        if place >= samples.shape[1]:
            break
        kind = (frame.format.name, frame.layout.name, frame.sample_rate)
        if kind not in resamplers:
            resamplers[kind] = av.AudioResampler("fltp", "mono" if channels == 1 else "stereo", rate)
        for part in resamplers[kind].resample(frame):
            wanted = part.to_ndarray()[:, max(0, -place) : max(0, samples.shape[1] - place)]
            samples[:, max(0, place) :][:, : wanted.shape[1]] = wanted
            place += part.samples
    return np.nan_to_num(samples).clip(-1, 1)


def _frames_from(
    path: Path, stream_number: int | None, start_s: float, seeks: bool = True
) -> Iterator[tuple[float | None, av.AudioFrame]]:
    """From a little before the start, with their times from it. If a seek lands late, read from the top."""
    with open_container(path) as container:
        stream = sound_stream(container)
        if stream is None:
            return
        pictures = picture_stream(container, path, stream_number)
        origin_s = float((pictures.start_time or 0) * (pictures.time_base or 0)) + start_s
        is_in_time = not (seeks and start_s > _LEAD_S)
        if not is_in_time:
            with suppress(av.FFmpegError):
                container.seek(round((origin_s - _LEAD_S) * av.time_base))
        for packet in packets(container, stream):
            time_s = 0 if packet.pts is None else float(packet.pts * (packet.time_base or 0)) - origin_s
            is_in_time = is_in_time or time_s < 0
            if not is_in_time:
                break
            for frame in _decoded(packet) if time_s >= -_LEAD_S else []:
                yield None if frame.time is None else frame.time - origin_s, frame
    if not is_in_time:
        yield from _frames_from(path, stream_number, start_s, seeks=False)


def _decoded(packet: av.Packet) -> list:
    try:
        return packet.decode()
    except av.FFmpegError:
        return []
