"""Make a track of words a part at a time, so that it resumes after a kill; and hear one part."""

import json
import math
from collections.abc import Callable
from dataclasses import astuple

from vidloci.core import Span, Store, Subtitle, track
from vidloci.models import SAMPLE_RATE, Models, has_voice, mix_voices
from vidloci.video import Video

ReadPart = Callable[[Span], list[Subtitle]]
"""The words of one part of a video."""

_PART_S = 120.0  # saved at a time, and so the most that a kill loses
_RUN_ON_S = 15.0  # heard past a part's end, so that its last sentence is whole
_WHOLE = "whole"


def saved_words(store: Store) -> list[Subtitle] | None:
    """Return the track's cues, or None unless all of it has been made."""
    saved = store.get(_WHOLE)
    return None if saved is None else _unpacked(saved)


def make_words(store: Store, video: Video, task: str, read_part: ReadPart) -> list[Subtitle]:
    # Each part starts where the last one's words ended, if they ran on past it.
    words: list[Subtitle] = []
    count = math.ceil(video.duration_s / _PART_S)
    for number in track(range(count), f"{task} {video.path.name}", count):
        end_s = min((number + 1) * _PART_S, video.duration_s)
        start_s = max([number * _PART_S, *(each.end_s for each in words[-1:])])
        saved = store.get(str(number))
        if saved is None:
            saved = _packed(read_part((start_s, end_s)) if start_s < end_s else [])
            store.put({str(number): saved})
        words += _unpacked(saved)
    store.put({_WHOLE: _packed(words)})
    return _unpacked(_packed(words))


def _packed(words: list[Subtitle]) -> bytes:
    return json.dumps(list(map(astuple, words))).encode()


def _unpacked(saved: bytes) -> list[Subtitle]:
    return [Subtitle(*each) for each in json.loads(saved)]


def hear(video: Video, models: Models, span: Span) -> list[Subtitle]:
    start_s, end_s = span
    heard_to_s = min(end_s + _RUN_ON_S, video.duration_s)
    samples = mix_voices(video.sound_tracks((start_s, heard_to_s), SAMPLE_RATE))
    cues = models.transcriber.transcribe(samples) if has_voice(samples) else []
    return [
        Subtitle(round(start_s + cue.start_s, 2), round(min(start_s + cue.end_s, heard_to_s), 2), cue.text)
        for cue in cues
        if start_s + cue.start_s < end_s
    ]
