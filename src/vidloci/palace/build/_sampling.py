"""The evenly spaced frames that a palace is made from, what models see in them, and the words for it."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from vidloci.core import (
    WHOLE,
    Corners,
    Cost,
    Crop,
    Floats,
    Indices,
    Pixels,
    PosesConfig,
    Span,
    VidlociError,
    read_text,
    stem,
)
from vidloci.data import Trajectory, read_poses
from vidloci.models import RECIPE, Box, Models, PlaceEncoder, model_identity
from vidloci.recording import FRAME_SIDE, Recording

_BATCH = 8
GLANCE_EVERY = 4  # frames
WORKSPACE: Corners = (0.2, 0.38, 0.82, 1.0)  # where the hands of a camera's wearer work


@dataclass(frozen=True, eq=False)
class FramePairs:
    """A glance is two frames in a row: all of the first, and the part of the second where hands work."""

    frames: Indices
    """The first of each."""
    times_s: Floats
    views: Floats
    """Pairs x 2 x width."""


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

    def time_s(self, frame: int) -> float:
        """Round up, since the frame before it is still on show a moment earlier."""
        return math.ceil(100 * float(self.times_s[frame]) - 1e-6) / 100

    @cached_property
    def aspect(self) -> float:
        """Width over height."""
        height, width = next(self.frames.stream(self.times_s[:1], FRAME_SIDE)).pixels.shape[:2]
        return width / height

    def poses(self, config: PosesConfig) -> Trajectory | None:
        """Return the camera's pose at each frame, or None if no frame has one."""
        if self.recording.poses_file is None:
            return None
        trajectory = read_poses(self.recording.poses_file, config, self.frames.duration_s, self.frames.fps)
        poses = trajectory.at(self.times_s)
        return poses if poses.known.any() else None

    @property
    def glance_frames(self) -> range:
        """Return the first frame of each pair."""
        return range(0, len(self.times_s), GLANCE_EVERY)

    def glances(self, crops: Mapping[int, Corners] | None = None) -> FramePairs:
        """`crops` gives the crop of each glance that is wanted, by its first frame. None is a wearer's."""
        last = len(self.times_s) - 1
        crops = dict(sorted(crops.items())) if crops else dict.fromkeys(self.glance_frames, WORKSPACE)
        views = [view for n, crop in crops.items() for view in ((n, WHOLE), (min(n + 1, last), crop))]
        times_s = self.times_s[[frame for frame, _ in views]].reshape(-1, 2).mean(1)
        return FramePairs(np.array(list(crops)), times_s, self.embed(views).reshape(len(crops), 2, -1))

    def places(self, encoder: PlaceEncoder, frames: Sequence[int] | None = None) -> Floats:
        def embed(pictures: Iterator[Pixels]) -> Iterator[bytes]:
            while batch := list(islice(pictures, _BATCH)):
                yield from (vector.astype(np.float16).tobytes() for vector in encoder.embed(batch))

        saved = self.recording.outputs("Looking at places", encoder.identity, self._whole(frames), embed)
        return np.array([np.frombuffer(each, np.float16) for each in saved], np.float32)

    def boxes(
        self, models: Models, detector: str, words: Sequence[str], frames: Sequence[int] | None = None
    ) -> list[list[Box]]:
        def find(pictures: Iterator[Pixels]) -> Iterator[bytes]:
            for boxes in map(models.object_finder(words).find, pictures):
                yield json.dumps([(box.name, box.score, box.corners) for box in boxes]).encode()

        identity = model_identity(detector), words, RECIPE
        saved = map(json.loads, self.recording.outputs("Finding things", identity, self._whole(frames), find))
        return [[Box(name, score, tuple(corners)) for name, score, corners in boxes] for boxes in saved]

    def embed(self, crops: Sequence[tuple[int, Corners]]) -> Floats:
        timed = [Crop(float(self.times_s[frame]), corners) for frame, corners in crops]
        return self.recording.embed(timed, self.cost)

    def _whole(self, frames: Sequence[int] | None) -> list[Crop]:
        """Return whole-frame crops. None stands for every frame."""
        return list(map(Crop, (self.times_s if frames is None else self.times_s[list(frames)]).tolist()))


def visits_in(zones: Indices) -> list[Indices]:
    """Group the frames into visits, given each frame's zone."""
    return np.split(np.arange(len(zones)), np.flatnonzero(np.diff(zones)) + 1)


@cache
def shipped_words(kind: Literal["things", "places", "rooms", "verbs"]) -> tuple[str, ...]:
    return tuple(files("vidloci.palace.build").joinpath(f"words/{kind}.txt").read_text("utf-8").splitlines())


def verb_forms() -> dict[str, list[str]]:
    """Return each verb as the graph writes it, and the words that a narration may use for it."""
    lines = (line.split(": ") for line in shipped_words("verbs"))
    return {verb: forms.split() for verb, forms in lines}


@cache
def verb_numbers() -> dict[str, int]:
    """Give the verb's number for the stem of each word that may name one."""
    return {stem(word): number for number, words in enumerate(verb_forms().values()) for word in words}


def thing_words(own_file: str | None) -> tuple[str, ...]:
    if own_file is None:
        return shipped_words("things")
    lines = (" ".join(line.lower().split()) for line in read_text(Path(own_file)).split("\n"))
    words = tuple(dict.fromkeys(filter(None, lines)))
    if len(words) < 2:
        raise VidlociError(f"palace.vocabulary={own_file}: list at least two things, one on each line")
    return words
