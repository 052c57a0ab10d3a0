"""A video's embeddings: an index made once, and single frames added as searches ask for them."""

import io
from collections import deque
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from PIL import Image

from vidloci.core import Cost, Floats, IndexConfig, Indices, Pixels, Store, digest, track
from vidloci.index._plan import index_step_s, plan_index, plan_keyframes, plan_zoom
from vidloci.models import Encoder
from vidloci.video import Video

_CHUNK = 32  # frames saved at a time, and so the most that a kill loses
_DECODE_SIDE = 640
_THUMBNAIL = (32, 18)
# Of 255, in any one cell of the thumbnail. An average would miss a small thing entering a still scene.
_DUPLICATE_DIFFERENCE = 12
_SHOT_COSINE = 0.65


class Index:
    """Embeddings of frames a few seconds apart. Building resumes from whatever the cache holds."""

    def __init__(
        self, footage: Video, encoder: Encoder, config: IndexConfig, effort: float, cost: Cost
    ) -> None:
        self.footage, self.encoder, self._config = footage, encoder, config
        self._store = Store("index", digest(footage.fingerprint, encoder.identity), label=str(footage.path))
        step_s = index_step_s(footage.duration_s, config, effort)
        planned_s = (
            plan_keyframes(footage, config.max_step_s)
            if config.keyframes_only
            else plan_index(footage, step_s)
        )
        rows = self._load_or_build(planned_s, cost)
        # In a damaged stretch, several planned times come back as one earlier frame.
        self.times_s, distinct = np.unique(rows["time_s"], return_index=True)
        self.embeddings: Floats = rows["embedding"][distinct].astype(np.float32)

    @cached_property
    def zoom_times_s(self) -> Floats:
        return plan_zoom(self.footage, self.times_s)

    @cached_property
    def shot_starts(self) -> Indices:
        """The indexed frames that open a shot: the first, and each that is unlike the one before."""
        likeness = np.einsum("nd,nd->n", self.embeddings[:-1], self.embeddings[1:])
        return np.flatnonzero(np.append(True, likeness < _SHOT_COSINE))

    def look_closely(self, times_s: Floats, cost: Cost) -> Floats:
        """Embeddings of any frames, with no tokens merged. They are cached, but never join the index,
        so a search does not depend on the searches before it."""
        keys = {time_s: f"frame {time_s:.6f}" for time_s in times_s.tolist()}
        known = self._store.get_many(list(keys.values()))
        if missing_s := sorted(time_s for time_s, key in keys.items() if key not in known):
            pictures = (frame.pixels for frame in self.footage.stream(missing_s, _DECODE_SIDE, cost))
            embedded = zip(missing_s, self.encoder.embed_pictures(pictures), strict=True)
            fresh = {keys[time_s]: vector.astype(np.float16).tobytes() for time_s, vector in embedded}
            self._store.put(fresh)
            known |= fresh
            cost.frames_embedded += len(fresh)
        vectors = [np.frombuffer(known[keys[time_s]], np.float16) for time_s in times_s.tolist()]
        return np.stack(vectors).astype(np.float32)

    def _load_or_build(self, planned_s: Floats, cost: Cost) -> np.ndarray:
        settings = self._config.merge_tokens, self._config.skip_duplicates
        parts = np.split(planned_s, range(_CHUNK, len(planned_s), _CHUNK))
        chunks = {digest(part.tolist(), settings): part for part in parts}
        saved = self._store.get_many(list(chunks))
        if missing := {key: part for key, part in chunks.items() if key not in saved}:
            times_s = np.concatenate(list(missing.values()))
            rows = track(self._embed(times_s, cost), f"Indexing {self.footage.path.name}", len(times_s))
            for key, part in missing.items():
                saved[key] = _pack([next(rows) for _ in part])
                self._store.put({key: saved[key]})
            next(rows, None)  # closes the bar and the file
        return np.concatenate([np.load(io.BytesIO(saved[key])) for key in chunks])

    def _embed(self, times_s: Floats, cost: Cost) -> Iterator[tuple[float, Floats]]:
        """Decode in this thread while the encoder works in others. A duplicate reuses the last vector."""
        groups: deque[list[float]] = deque()  # for each frame at the encoder: its time, then its duplicates'

        def novel_pictures() -> Iterator[Pixels]:
            last = None
            for count, frame in enumerate(self.footage.stream(times_s, _DECODE_SIDE, cost)):
                thumbnail = np.asarray(
                    Image.fromarray(frame.pixels).resize(_THUMBNAIL, Image.Resampling.BOX), int
                )
                # Chunks start afresh, so that a resumed index equals one built in one go.
                comparable = self._config.skip_duplicates and count % _CHUNK
                if comparable and np.abs(thumbnail - last).max() <= _DUPLICATE_DIFFERENCE:
                    groups[-1].append(frame.time_s)
                else:
                    last = thumbnail
                    groups.append([frame.time_s])
                    yield frame.pixels

        waiting = None  # a group is complete only once the next has begun
        for vector in self.encoder.embed_pictures(novel_pictures(), self._config.merge_tokens):
            cost.frames_embedded += 1
            if waiting is not None:
                yield from ((time_s, waiting) for time_s in groups.popleft())
            waiting = vector
        assert waiting is not None
        yield from ((time_s, waiting) for time_s in groups.popleft())


def _pack(rows: list[tuple[float, Floats]]) -> bytes:
    table = np.array(rows, [("time_s", "f8"), ("embedding", "f2", len(rows[0][1]))])
    np.save(buffer := io.BytesIO(), table)
    return buffer.getvalue()
