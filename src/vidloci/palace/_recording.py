"""The evenly spaced frames that a palace is built from."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from vidloci.core import WHOLE, Cost, Crop, Floats, Pixels
from vidloci.library import FRAME_SIDE, Recording
from vidloci.models import RECIPE, Box, Corners, Models, PlaceEncoder, model_identity


class Sampling:
    """Frames are named by their place in `times_s`."""

    def __init__(self, recording: Recording, step_s: float, times_s: Floats | None = None) -> None:
        self.recording = recording
        self.frames = recording.frames
        self.cost = Cost()
        self.times_s = self.frames.sample(step_s) if times_s is None else times_s
        # A frame that is held for long, as in a screen capture, lasts until the next is near.
        middles_s = np.maximum((self.times_s[1:] + self.times_s[:-1]) / 2, self.times_s[1:] - step_s * 0.75)
        self.edges_s = np.concatenate([[0], middles_s, [self.frames.duration_s]]).round(2)
        """Frame n stands for the time from edge n to edge n + 1."""

    def span(self, first: int, last: int) -> tuple[float, float]:
        return float(self.edges_s[first]), float(self.edges_s[last + 1])

    def picture(self, frame: int) -> Pixels:
        return next(self.frames.stream(self.times_s[[frame]], FRAME_SIDE)).pixels

    def crop(self, frame: int, corners: Corners = WHOLE) -> Crop:
        return Crop(float(self.times_s[frame]), corners)

    def places(self, encoder: PlaceEncoder) -> Floats:
        def embed(pictures: Iterator[Pixels]) -> Iterator[bytes]:
            while batch := list(islice(pictures, 8)):
                yield from (vector.astype(np.float16).tobytes() for vector in encoder.embed(batch))

        saved = self.recording.outputs("Looking at places", encoder.identity, self._every_frame(), embed)
        return np.array([np.frombuffer(each, np.float16) for each in saved], np.float32)

    def boxes(self, models: Models, detector: str, words: Sequence[str]) -> list[list[Box]]:
        def find(pictures: Iterator[Pixels]) -> Iterator[bytes]:
            for boxes in map(models.object_finder(words).find, pictures):
                yield json.dumps([(box.name, box.score, box.corners) for box in boxes]).encode()

        identity = model_identity(detector), words, RECIPE
        saved = self.recording.outputs("Finding things", identity, self._every_frame(), find)
        return [
            [Box(name, score, tuple(corners)) for name, score, corners in json.loads(each)] for each in saved
        ]

    def embed(self, crops: Sequence[tuple[int, Corners]]) -> Floats:
        return self.recording.embed([self.crop(*each) for each in crops], self.cost)

    def _every_frame(self) -> list[Crop]:
        return [Crop(time_s) for time_s in self.times_s.tolist()]
