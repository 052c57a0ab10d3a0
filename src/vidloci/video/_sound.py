"""A video's sound, on the same clock as its frames."""

from collections.abc import Iterable, Iterator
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
_ALTERNATIVES = Disposition.dub | Disposition.comment | Disposition.visual_impaired
_TimedFrame = tuple[float | None, av.AudioFrame]


def sound_stream(container: InputContainer) -> av.AudioStream | None:
    """Return the sound stream that a player would play."""
    streams = [each for each in container.streams.audio if each.codec_context is not None]
    return max(streams, key=lambda each: bool(each.disposition & Disposition.default), default=None)


def read_sound(path: Path, stream_number: int | None, span: Span, rate: int, channels: int) -> Floats:
    """Return channels x samples of the track that a player would play. Gaps and damage are silent."""
    with open_container(path) as container:
        stream = sound_stream(container)
        frames = _frames_from(path, stream_number, stream.index, span[0]) if stream else []
    return _assemble(frames, span, rate, av.AudioLayout("mono" if channels == 1 else "stereo"))


def read_sound_tracks(path: Path, stream_number: int | None, span: Span, rate: int) -> list[Floats]:
    """Return all the channels of the default track, and then of each track that was recorded with it."""
    with open_container(path) as container:
        default = sound_stream(container)
        if default is None:
            return []
        others = [stream for stream in container.streams.audio if _accompanies(stream, default)]
        layouts = {stream.index: stream.codec_context.layout for stream in [default, *others]}
    return [
        _assemble(_frames_from(path, stream_number, index, span[0]), span, rate, layout)
        for index, layout in layouts.items()
    ]


def _accompanies(stream: av.AudioStream, default: av.AudioStream) -> bool:
    """Say whether it may be another microphone. A dub, a commentary or a description is not."""
    if stream.index == default.index or stream.codec_context is None:
        return False
    languages = {stream.language, default.language} - {None, "und"}
    return len(languages) < 2 and not stream.disposition & _ALTERNATIVES


def _assemble(frames: Iterable[_TimedFrame], span: Span, rate: int, layout: av.AudioLayout) -> Floats:
    # A broadcast may list a track that has not started, and so has no channels yet.
    layout = layout if layout.nb_channels else av.AudioLayout("stereo")
    samples = np.zeros((layout.nb_channels, round((span[1] - span[0]) * rate)), np.float32)
    resamplers: dict[tuple, av.AudioResampler] = {}  # a broadcast changes its layout between programmes
    place = None
    for time_s, frame in frames:
        stamped = (place or 0) if time_s is None else round(time_s * rate)
        if place is None or abs(stamped - place) > _JITTER_S * rate:
            place = stamped
        if place >= samples.shape[1]:
            break
        kind = (frame.format.name, frame.layout.name, frame.sample_rate)
        if kind not in resamplers:
            resamplers[kind] = av.AudioResampler("flt", layout, rate)
        for part in resamplers[kind].resample(frame):
            channels = part.to_ndarray().reshape(-1, len(samples)).T
            wanted = channels[:, max(0, -place) : max(0, samples.shape[1] - place)]
            samples[:, max(0, place) :][:, : wanted.shape[1]] = wanted
            place += part.samples
    return np.nan_to_num(samples).clip(-1, 1)


def _frames_from(
    path: Path, stream_number: int | None, sound_index: int, start_s: float, seeks: bool = True
) -> Iterator[_TimedFrame]:
    """Yield frames from a little before the start, timed from it. After a late seek, read from the top."""
    with open_container(path) as container:
        stream = container.streams[sound_index]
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
        yield from _frames_from(path, stream_number, sound_index, start_s, seeks=False)


def _decoded(packet: av.Packet) -> list:
    try:
        return packet.decode()
    except av.FFmpegError:
        return []
