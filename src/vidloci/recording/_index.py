"""The picture track: embeddings of frames a few seconds apart. It is T*'s first round, kept in the cache.

A long video's frames are tiled, so that one pass embeds four. Building it resumes after a kill.
"""

import io
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

import numpy as np
from PIL import Image

from vidloci.core import Cost, Floats, Frame, IndexConfig, Indices, Pixels, Store, digest, track
from vidloci.models import Encoder
from vidloci.recording._distillation import Distillation, open_distillation
from vidloci.video import Video

FRAME_SIDE = 640  # pixels, at which frames are decoded for a model
_CHUNK = 32  # frames saved at a time
_THUMBNAIL = (32, 18)
# Of 255, in any one cell of the thumbnail. An average would miss a small thing entering a still scene.
_DUPLICATE_DIFFERENCE = 12
_SHOT_COSINE = 0.65
_ZOOM_STEP_S = 1.25


@dataclass(frozen=True, eq=False)
class Index:
    times_s: Floats
    embeddings: Floats
    duration_s: float
    is_exact: bool = False
    """False if the frames were tiled, which gives rougher embeddings in a quarter of the time."""

    @cached_property
    def shot_starts(self) -> Indices:
        """Return the indexed frames that open a shot: the first, and each that is unlike the one before."""
        likeness = np.einsum("nd,nd->n", self.embeddings[:-1], self.embeddings[1:])
        return np.flatnonzero(np.append(True, likeness < _SHOT_COSINE))

    @property
    def cuts_s(self) -> Floats:
        """Return halfway between the last frame of each shot and the first of the next."""
        return (self.times_s[self.shot_starts[1:] - 1] + self.times_s[self.shot_starts[1:]]) / 2

    @property
    def step_s(self) -> float:
        return self.duration_s / len(self.times_s)

    def zoom_times_s(self, video: Video) -> Floats:
        """Return the indexed times, and those between them at which a search may look."""
        return np.union1d(self.times_s, _subdivide(video, self.times_s, _ZOOM_STEP_S))


def frame_key(time_s: float) -> str:
    """Return the key under which a whole frame's exact embedding is stored, whoever computed it."""
    return f"frame {time_s:.6f}"


def build_index(
    video: Video, encoder: Encoder, store: Store, config: IndexConfig, effort: float, cost: Cost
) -> Index:
    config = (
        _whole_frames_if_short(config, video.duration_s)
        if encoder.inputs.can_tile
        else replace(config, grid=1)
    )
    is_tiled = config.grid > 1
    distillation = open_distillation(config, encoder.model) if is_tiled else Distillation(encoder.model, {})
    planned_s = index_times_s(video, config, effort)
    parts = np.split(planned_s, range(_CHUNK, len(planned_s), _CHUNK))
    shaping = config.grid, distillation.identity, config.skip_duplicates
    chunks = {digest(part.tolist(), shaping): part for part in parts}
    saved = store.get_many(list(chunks))
    if missing := {key: part for key, part in chunks.items() if key not in saved}:
        times_s = np.concatenate(list(missing.values()))
        frames = _embed(video, encoder, distillation, times_s, config, cost)
        frames = track(frames, f"Indexing {video.path.name}", len(times_s))
        for key, part in missing.items():
            chunk = [next(frames) for _ in part]
            saved[key] = _pack(chunk)
            exact = {frame_key(each.time_s): each.embedding.tobytes() for each in chunk if each.is_exact}
            store.put({key: saved[key], **exact})
        next(frames, None)  # closes the bar and the file
    rows = np.concatenate([np.load(io.BytesIO(saved[key])) for key in chunks])
    # In a damaged stretch, several planned times come back as one earlier frame.
    times_s, distinct = np.unique(rows["time_s"], return_index=True)
    embeddings = rows["embedding"][distinct].astype(np.float32)
    return Index(times_s, embeddings, video.duration_s, is_exact=not is_tiled)


def index_times_s(video: Video, config: IndexConfig, effort: float) -> Floats:
    """Return the times of the frames to index. Long videos are indexed more sparsely."""
    if config.keyframes_only:
        return _keyframe_times(video, config)
    step_s = min(max(video.duration_s / config.frames, config.min_step_s), config.max_step_s)
    return times_near_keyframes(video, step_s / effort)


def _whole_frames_if_short(config: IndexConfig, duration_s: float) -> IndexConfig:
    """Give a short video half as many frames, each whole, since small things are lost in a cell."""
    whole_frames = config.frames // 2
    if config.grid > 1 and duration_s <= whole_frames * config.max_step_s:
        return replace(config, grid=1, frames=whole_frames)
    return config


def times_near_keyframes(video: Video, step_s: float) -> Floats:
    """About `step_s` apart, and at keyframes where the file has them, since they decode alone."""
    keyframes_s = video.keyframe_times_s
    chosen_s = [0.0]
    while len(later_s := keyframes_s[np.searchsorted(keyframes_s, chosen_s[-1] + step_s / 2, "right") :]):
        wanted_s = chosen_s[-1] + step_s
        after = int(np.searchsorted(later_s, wanted_s))
        nearby_s = later_s[max(after - 1, 0) : after + 1]
        chosen_s.append(float(nearby_s[np.abs(nearby_s - wanted_s).argmin()]))
    return _subdivide(video, np.array(chosen_s), step_s)


def _keyframe_times(video: Video, config: IndexConfig) -> Floats:
    """Return the file's keyframes, at most one in each second, and other frames where it has too few."""
    keyframes_s = np.union1d([0.0], video.keyframe_times_s)
    _, first_in_second = np.unique(keyframes_s.astype(int), return_index=True)
    return _subdivide(video, keyframes_s[first_in_second], config.max_step_s)


def _subdivide(video: Video, times_s: Floats, step_s: float) -> Floats:
    ends_s = np.append(times_s[1:], video.duration_s)
    parts = np.maximum(1, np.round((ends_s - times_s) / step_s)).astype(int)
    filled = [np.linspace(*gap, endpoint=False) for gap in zip(times_s, ends_s, parts, strict=True)]
    return np.unique(video.snap(np.concatenate(filled)))


@dataclass(frozen=True)
class _Embedded:
    time_s: float
    embedding: Floats
    is_exact: bool
    """False for a cell of a grid, and for a frame that takes the embedding of an earlier one like it."""


def _embed(
    video: Video,
    encoder: Encoder,
    distillation: Distillation,
    times_s: Floats,
    config: IndexConfig,
    cost: Cost,
) -> Iterator[_Embedded]:
    """Decode in this thread while the encoder works in others."""
    groups: deque[list[float]] = deque()  # for each frame at the encoder: its time, then its duplicates'
    frames = video.stream(times_s, FRAME_SIDE, cost)

    def novel_pictures(chunk: Iterator[Frame]) -> Iterator[Pixels]:
        last = None
        for frame in chunk:
            thumbnail = np.asarray(
                Image.fromarray(frame.pixels).resize(_THUMBNAIL, Image.Resampling.BOX), int
            )
            if last is not None and np.abs(thumbnail - last).max() <= _DUPLICATE_DIFFERENCE:
                groups[-1].append(frame.time_s)
            else:
                last = thumbnail if config.skip_duplicates else None
                groups.append([frame.time_s])
                yield frame.pixels

    def grids() -> Iterator[list[Pixels]]:
        # Chunks start afresh, so that a resumed index equals one built in one go.
        for first in frames:
            pictures = novel_pictures(chain([first], islice(frames, _CHUNK - 1)))
            while grid := list(islice(pictures, config.grid**2)):
                yield grid

    def finish_group(embedding: Floats) -> Iterator[_Embedded]:
        for place, time_s in enumerate(groups.popleft()):
            yield _Embedded(time_s, embedding.astype(np.float16), place == 0 and config.grid == 1)

    if config.grid == 1:
        embeddings = encoder.embed_pictures(chain.from_iterable(grids()))
    else:
        embeddings = map(distillation, encoder.embed_grids(grids()))
    waiting = None  # a group is complete only once the next has begun
    for embedding in embeddings:
        cost.frames_embedded += 1
        if waiting is not None:
            yield from finish_group(waiting)
        waiting = embedding
    assert waiting is not None
    yield from finish_group(waiting)


def _pack(frames: list[_Embedded]) -> bytes:
    columns = [("time_s", "f8"), ("embedding", "f2", len(frames[0].embedding))]
    buffer = io.BytesIO()
    np.save(buffer, np.array([(each.time_s, each.embedding) for each in frames], columns))
    return buffer.getvalue()
