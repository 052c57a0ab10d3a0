"""Find where someone speaks, in any channel of a sound, with the voice detector of faster-whisper."""

from collections.abc import Sequence

import numpy as np

from vidloci.core import Floats, Span

SAMPLE_RATE = 16_000
PHRASES = {"min_silence_duration_ms": 150, "speech_pad_ms": 100, "max_speech_duration_s": 8}
"""Options for `voiced_spans` that part speech wherever the speaker may change."""

_ALIKE = 0.9  # a channel that correlates so well with the mix has nothing to add to it
_LEAST_ADDED_S = 1.0  # less is the edge of a phrase that another microphone has already given


def has_voice(samples: Floats) -> bool:
    """Say whether anyone speaks, so that Whisper is not loaded for silence or music."""
    return bool(samples.any() and voiced_spans(samples))


def voiced_spans(samples: Floats, **options: float) -> list[Span]:
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    found = get_speech_timestamps(samples, VadOptions(min_speech_duration_ms=250, **options))
    return [(span["start"] / SAMPLE_RATE, span["end"] / SAMPLE_RATE) for span in found]


def during(span: Span) -> slice:
    """Return the slice of the samples in a span."""
    return slice(round(span[0] * SAMPLE_RATE), round(span[1] * SAMPLE_RATE))


def mix_voices(tracks: Sequence[Floats]) -> Floats:
    """Mix the first track's channels. Where that has no voice, take any channel of any track that has."""
    mix = _downmix(tracks[0])
    channels = [channel for track in tracks for channel in track if _differs(channel, mix)]
    if not channels:
        return mix
    has_speech = np.zeros(len(mix), bool)
    for span in voiced_spans(mix, **PHRASES):
        has_speech[during(span)] = True
    phrases = [(channel, voiced_spans(channel, **PHRASES)) for channel in channels]
    # The microphone nearest to a speaker catches the most of them, so it goes first.
    for channel, spans in sorted(phrases, key=lambda pair: -np.diff(pair[1]).sum()):
        for phrase in map(during, spans):
            is_new = ~has_speech[phrase]
            if is_new.all() or is_new.sum() > _LEAST_ADDED_S * SAMPLE_RATE:
                mix[phrase] = np.where(is_new, channel[phrase], mix[phrase])
                has_speech[phrase] = True
    return mix


def _downmix(channels: Floats) -> Floats:
    """Add the channels up. One that opposes the loudest is turned over, or the two would cancel."""
    loudest = channels[np.linalg.norm(channels, axis=1).argmax()]
    signs = np.where(channels @ loudest < 0, np.float32(-1), np.float32(1))
    in_use = max(1, int(channels.any(1).sum()))
    return (signs @ channels / in_use**0.5).clip(-1, 1)


def _differs(channel: Floats, mix: Floats) -> bool:
    most = np.linalg.norm(channel) * np.linalg.norm(mix)
    return bool(channel.any() and abs(channel @ mix) <= _ALIKE * most)
