"""The frames that a palace is built from, and what has been computed from them."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from vidloci.core import Floats, Frame, Pixels, Store, digest, track
from vidloci.models import RECIPE, Box, Corners, Encoder, Models, PlaceEncoder, model_identity

FRAME_SIDE = 640
_BATCH = 8
WHOLE: Corners = (0, 0, 1, 1)


class Frames(Protocol):
    """A video, or its sampled frames in a shard."""

    path: Path
    duration_s: float
    fps: float
    fingerprint: str

    def sample(self, step_s: float) -> Floats: ...

    def stream(self, seconds: Iterable[float], max_side: int | None = None) -> Iterator[Frame]: ...


class Recording:
    """Frames are named by their place in `times_s`. Every model's output is cached, so a build resumes."""

    def __init__(self, frames: Frames, step_s: float, times_s: Floats | None = None) -> None:
        self.frames, self.times_s = frames, frames.sample(step_s) if times_s is None else times_s
        # A frame that is held for long, as in a screen capture, lasts until the next is near.
        middles_s = np.maximum((self.times_s[1:] + self.times_s[:-1]) / 2, self.times_s[1:] - step_s * 0.75)
        self.edges_s = np.concatenate([[0], middles_s, [frames.duration_s]]).round(2)
        """Frame n stands for the time from edge n to edge n + 1."""
        self._store = Store("palace", frames.fingerprint, label=str(frames.path))

    def span(self, first: int, last: int) -> tuple[float, float]:
        return float(self.edges_s[first]), float(self.edges_s[last + 1])

    def picture(self, frame: int) -> Pixels:
        return next(self.frames.stream(self.times_s[[frame]], FRAME_SIDE)).pixels

    def places(self, encoder: PlaceEncoder) -> Floats:
        def embed(pictures: list[Pixels]) -> list[bytes]:
            return [vector.astype(np.float16).tobytes() for vector in encoder.embed(pictures)]

        return _vectors(self.cached("Looking at places", encoder.identity, self._every_frame(), embed))

    def boxes(self, models: Models, detector: str, words: Sequence[str]) -> list[list[Box]]:
        def find(pictures: list[Pixels]) -> list[bytes]:
            found = map(models.object_finder(words).find, pictures)
            return [
                json.dumps([(box.name, box.score, box.corners) for box in each]).encode() for each in found
            ]

        identity = model_identity(detector), words, RECIPE
        saved = self.cached("Finding things", identity, self._every_frame(), find)
        return [
            [Box(name, score, tuple(corners)) for name, score, corners in json.loads(each)] for each in saved
        ]

    def embed(self, encoder: Encoder, crops: Sequence[tuple[int, Corners]]) -> Floats:
        def embed(pictures: list[Pixels]) -> list[bytes]:
            return [vector.astype(np.float16).tobytes() for vector in encoder.embed_pictures(pictures)]

        return _vectors(self.cached("Looking closely", encoder.identity, crops, embed))

    def cached(
        self,
        task: str,
        identity: Any,
        crops: Sequence[tuple[int, Corners]],
        compute: Callable[[list[Pixels]], Iterable[bytes]],
    ) -> list[bytes]:
        """`compute` of each part of a frame, in one pass over the video."""
        prefix = digest(task, identity)
        keys = [f"{prefix} {self.times_s[frame]:.4f} {corners}" for frame, corners in crops]
        saved = self._store.get_many(keys)
        missing = sorted({(crop, key) for crop, key in zip(crops, keys, strict=True) if key not in saved})
        cut = track(zip(missing, self._cut([crop for crop, _ in missing]), strict=True), task, len(missing))
        while batch := list(islice(cut, _BATCH)):
            for ((_, key), _), value in zip(batch, compute([picture for _, picture in batch]), strict=True):
                saved[key] = value
            self._store.put({key: saved[key] for (_, key), _ in batch})
        return [saved[key] for key in keys]

    def _every_frame(self) -> list[tuple[int, Corners]]:
        return [(frame, WHOLE) for frame in range(len(self.times_s))]

    def _cut(self, crops: list[tuple[int, Corners]]) -> Iterator[Pixels]:
        decoded, shown = (
            self.frames.stream(self.times_s[sorted({frame for frame, _ in crops})], FRAME_SIDE),
            -1,
        )
        for frame, (left, top, right, bottom) in crops:
            if frame != shown:
                shown, pixels = frame, next(decoded).pixels
            height, width = pixels.shape[:2]
            y, x = min(int(top * height), height - 1), min(int(left * width), width - 1)
            yield pixels[y : max(y + 1, round(bottom * height)), x : max(x + 1, round(right * width))]


def _vectors(saved: list[bytes]) -> Floats:
    return (
        np.frombuffer(b"".join(saved), np.float16).reshape(len(saved), -1 if saved else 0).astype(np.float32)
    )
