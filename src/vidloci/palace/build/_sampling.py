"""The evenly spaced frames that a palace is made from, what models see in them, and the words for it."""

import json
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from vidloci.core import (
    Corners,
    Cost,
    Crop,
    Floats,
    Pixels,
    PosesConfig,
    Span,
    Store,
    VidlociError,
    digest,
    read_text,
    track,
)  # fmt: skip
from vidloci.data import Trajectory, read_poses
from vidloci.library import ACTION, FRAME_SIDE, Recording
from vidloci.models import RECIPE, Box, Encoder, Models, PlaceEncoder, model_identity

_BATCH = 8


class Sampling:
    """A frame is named by its place in `times_s`. Frame n stands for the time from edge n to edge n + 1."""

    def __init__(self, recording: Recording, step_s: float, times_s: Floats | None = None) -> None:
        self.recording = recording
        self.frames = recording.frames
        self.cost = Cost()
        self.times_s = self.frames.sample(step_s) if times_s is None else times_s
        # A frame that is held for long, as in a screen capture, lasts until the next is near.
        middles_s = np.maximum((self.times_s[1:] + self.times_s[:-1]) / 2, self.times_s[1:] - step_s * 0.75)
        self.edges_s = np.concatenate([[0], middles_s, [self.frames.duration_s]]).round(2)

    def span(self, first: int, last: int) -> Span:
        return float(self.edges_s[first]), float(self.edges_s[last + 1])

    @cached_property
    def aspect(self) -> float:
        """Width over height."""
        height, width = next(self.frames.stream(self.times_s[:1], FRAME_SIDE)).pixels.shape[:2]
        return width / height

    def poses(self, config: PosesConfig) -> Trajectory | None:
        """The camera's pose at each frame. None if it is known at none."""
        if self.recording.poses_file is None:
            return None
        trajectory = read_poses(self.recording.poses_file, config, self.frames.duration_s, self.frames.fps)
        poses = trajectory.at(self.times_s)
        return poses if poses.known.any() else None

    def places(self, encoder: PlaceEncoder) -> Floats:
        def embed(pictures: Iterator[Pixels]) -> Iterator[bytes]:
            while batch := list(islice(pictures, _BATCH)):
                yield from (vector.astype(np.float16).tobytes() for vector in encoder.embed(batch))

        saved = self.recording.outputs("Looking at places", encoder.identity, self._every_frame(), embed)
        return np.array([np.frombuffer(each, np.float16) for each in saved], np.float32)

    def boxes(self, models: Models, detector: str, words: Sequence[str]) -> list[list[Box]]:
        def find(pictures: Iterator[Pixels]) -> Iterator[bytes]:
            for boxes in map(models.object_finder(words).find, pictures):
                yield json.dumps([(box.name, box.score, box.corners) for box in boxes]).encode()

        identity = model_identity(detector), words, RECIPE
        saved = map(json.loads, self.recording.outputs("Finding things", identity, self._every_frame(), find))
        return [[Box(name, score, tuple(corners)) for name, score, corners in boxes] for boxes in saved]

    def embed(self, crops: Sequence[tuple[int, Corners]]) -> Floats:
        timed = [Crop(float(self.times_s[frame]), corners) for frame, corners in crops]
        return self.recording.embed(timed, self.cost)

    def captions(self, frames: Sequence[int]) -> list[str | None]:
        return self.recording.captions([Crop(float(self.times_s[n])) for n in frames], ACTION, self.cost)

    def _every_frame(self) -> list[Crop]:
        return [Crop(time_s) for time_s in self.times_s.tolist()]


@cache
def shipped_words(kind: Literal["things", "places", "rooms"]) -> tuple[str, ...]:
    return tuple(files("vidloci.palace.build").joinpath(f"words/{kind}.txt").read_text("utf-8").splitlines())


def thing_words(own_file: str | None) -> tuple[str, ...]:
    if own_file is None:
        return shipped_words("things")
    lines = (" ".join(line.lower().split()) for line in read_text(Path(own_file)).split("\n"))
    words = tuple(dict.fromkeys(filter(None, lines)))
    if len(words) < 2:
        raise VidlociError(f"palace.vocabulary={own_file}: list at least two things, one on each line")
    return words


def zero_shot_logits(encoder: Encoder, embeddings: Floats, template: str, words: Sequence[str]) -> Floats:
    """Pictures x words, with each word put in the template's braces."""
    texts = [template.format(word) for word in words]
    store = Store("models", digest("words", encoder.identity), f"words, {encoder.model}")
    saved = store.get_many(texts)
    if missing := [text for text in dict.fromkeys(texts) if text not in saved]:
        vectors = track(encoder.embed_texts(missing), "Embedding words", len(missing))
        fresh = {text: vector.tobytes() for text, vector in zip(missing, vectors, strict=True)}
        store.put(fresh)
        saved |= fresh
    matrix = np.stack([np.frombuffer(saved[text], np.float32) for text in texts])
    return embeddings.astype(np.float32) @ matrix.T * encoder.inputs.logit_scale
