"""A recording: one video and its tracks. A new track is a method here."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from vidloci.core import (
    NO_NEW_TRACKS,
    Config,
    Cost,
    Crop,
    Floats,
    Pixels,
    ReaderConfig,
    Store,
    Subtitle,
    Track,
    digest,
    one_bar,
    track,
)
from vidloci.data import ShardFrames, read_subtitles, subtitles_of
from vidloci.models import TEXT_READER, Models, TextReader, model_identity
from vidloci.recording._captions import CaptionPrompt
from vidloci.recording._clock import Clock, clock_of
from vidloci.recording._index import FRAME_SIDE, Index, build_index, frame_key
from vidloci.recording._screen import ScreenReader, heading_in, lines_in
from vidloci.recording._word_tracks import hear, make_words, saved_words
from vidloci.recording._words import Words, is_english
from vidloci.video import Video, check_within, subtitles_beside

Made = TypeVar("Made")
Compute = Callable[[Iterator[Pixels]], Iterable[bytes]]
"""A model's output for each picture, in order. An empty output is not kept."""

TRACKS: tuple[Track, ...] = ("speech", "text")
_SPEECH_RECIPE = 4  # raise it when the same model would give another transcript
_TEXT_RECIPE = 2  # raise it when the same model would give other lines
_BATCH = 8  # outputs saved at a time
_OPEN_VIDEOS = 24  # as many as a search of a folder opens
_MOSTLY_TALK = 0.4  # of the time
CONTEXT_S: dict[Track, float] = {"speech": 7.0, "text": 0.0}  # on each side of a cue


class _Tracks:
    """What has been made from one file. Whoever asks for a track that is being made waits for it."""

    def __init__(self) -> None:
        self.made: dict[Hashable, Any] = {}
        self.locks: dict[Hashable, threading.RLock] = defaultdict(threading.RLock)


class Recordings:
    """Opens recordings, and keeps the tracks of the latest few in memory."""

    def __init__(self, config: Config, models: Models | None = None) -> None:
        if config.search.method != "auto":  # The papers' methods neither hear nor read.
            config = replace(config, tracks=NO_NEW_TRACKS)
        if config.search.method == "topk":
            config = replace(config, index=replace(config.index, keyframes_only=True, grid=1))
        self.config = config
        """The settings that are in force for tracks."""
        self.models = models or Models(config)
        self._tracks_of = lru_cache(_OPEN_VIDEOS)(lambda path, stamp: _Tracks())
        self._opening = threading.Lock()

    def open(
        self,
        path: Path,
        subtitles: Path | None = None,
        subtitles_offset_s: float | None = None,
        poses: Path | None = None,
    ) -> "Recording":
        """Nothing is read until a track is asked for."""
        with self._opening:
            tracks = self._tracks_of(path, stamp(path))
        return Recording(path, self.config, self.models, tracks, subtitles, subtitles_offset_s or 0.0, poses)


class Recording:
    """Each track is made when it is first needed. Models' outputs are also kept in the cache."""

    def __init__(
        self,
        path: Path,
        config: Config,
        models: Models,
        tracks: _Tracks,
        subtitles_file: Path | None = None,
        subtitles_offset_s: float = 0.0,
        poses_file: Path | None = None,
        shard: ShardFrames | None = None,
    ) -> None:
        self.path = path
        self.poses_file = poses_file
        self._config = config
        self._models = models
        self._tracks = tracks
        self._subtitles_file = subtitles_file
        self._subtitles_offset_s = subtitles_offset_s
        self._shard = shard

    def track(self, name: Hashable, make: Callable[[], Made], *files: Path | None) -> Made:
        """Return what `make` gives, made again only if the video or one of the `files` has changed."""
        key = (name, *((file, stamp(file)) for file in files if file))
        with self._tracks.locks[key]:
            if key not in self._tracks.made:
                self._tracks.made[key] = make()
            return self._tracks.made[key]

    @property
    def video(self) -> Video:
        decoding = self._config.video

        def open_video() -> Video:
            check_within(self.path, decoding.within)
            return Video(self.path, decoding.backend, decoding.stream)

        return self.track("video", open_video)

    @property
    def frames(self) -> Video | ShardFrames:
        """Return where models' pictures come from."""
        return self._shard or self.video

    def from_shards(self, folder: Path) -> "Recording":
        """Read the same recording's frames from a shard, so that the video need not be there."""
        shard = ShardFrames(folder, self.path)
        return Recording(
            self.path, self._config, self._models, _Tracks(), poses_file=self.poses_file, shard=shard
        )

    def index(self, cost: Cost) -> Index:
        """Return the picture track."""

        def build() -> Index:
            config = self._config
            encoder = self._models.encoder
            return build_index(
                self.video, encoder, self._embeddings, config.index, config.search.effort, cost
            )

        return self.track("index", build)

    @cached_property
    def subtitles(self) -> list[Subtitle]:
        """Read subtitles from the file that was given, or else from the video's own."""
        search = self._config.search
        file = self._subtitles_file
        if not search.subtitles:
            return []
        if file is None:
            beside = subtitles_beside(self.path, self._config.video.within)
            return self.track("subtitles", lambda: subtitles_of(self.video, self._config), *beside)
        offset_s = search.subtitles_offset_s + self._subtitles_offset_s
        return self.track(
            ("subtitles", offset_s), lambda: read_subtitles(file, self.video.duration_s, offset_s), file
        )

    @property
    def clock(self) -> Clock | None:
        return clock_of(self.path, self.video.tags, self._config.clock.corrections, self.video.duration_s)

    @property
    def unread(self) -> list[Track]:
        """Return the tracks of words that are switched on, and have not been made."""
        return [name for name in TRACKS if self._saved(name) is None]

    @property
    def is_mostly_talk(self) -> bool:
        talk_s = sum(cue.end_s - cue.start_s for cue in self.cues("speech"))
        return talk_s >= _MOSTLY_TALK * self.video.duration_s

    def make(self, tracks: Collection[Track], cost: Cost) -> None:
        """Make these tracks of words, and those that the settings always want."""
        settings = self._config.tracks
        with one_bar(len(TRACKS)) as end_step:
            for name in TRACKS:
                with self._tracks.locks[name]:
                    if (name in tracks or getattr(settings, name) == "always") and self._saved(name) is None:
                        self._tracks.made[name] = self._read(name, cost)
                end_step()

    def cues(self, name: Track) -> list[Subtitle]:
        """Return what is said or shown, in order. A track that has not been made is empty."""
        return self._saved(name) or []

    def words(self, name: Track, is_multilingual: bool = False) -> Words:
        """Return the cues, ready for matching. Those that are not in English are always multilingual."""
        cues = self.cues(name)
        key = ("words", name, hash(tuple(cues)))
        text = " ".join(cue.text for cue in cues)
        is_multilingual |= not self.track((*key, "english"), lambda: is_english(text, name == "speech"))
        embed = partial(self._meanings, name, is_multilingual) if self._config.tracks.meaning_model else None
        make = partial(Words.of, cues, CONTEXT_S[name], embed, is_multilingual)
        return self.track((*key, is_multilingual), make)

    def store_of(self, name: Track) -> Store:
        """Return where a track of words is kept."""
        tracks = self._config.tracks
        shaping = {
            "speech": (model_identity(tracks.speech_model), tracks.language, _SPEECH_RECIPE),
            "text": (TEXT_READER, tracks.text_step_s, _TEXT_RECIPE),
        }
        return Store(
            "index", f"{self.video.fingerprint}-{digest(name, *shaping[name])}", f"{self.path}, {name}"
        )

    def text_at(self, time_s: float, cost: Cost) -> list[str]:
        """Return the lines of one frame, read at its full size."""
        return self._read_frame(lines_in, frame_key(time_s), time_s, cost)

    def heading_at(self, time_s: float) -> str | None:
        return self._read_frame(heading_in, f"heading {frame_key(time_s)}", time_s, Cost())

    def _read_frame(
        self, read: Callable[[Pixels, TextReader], Made], key: str, time_s: float, cost: Cost
    ) -> Made:
        store = self.store_of("text")
        saved = store.get(key)
        if saved is None:
            (frame,) = self.video.frames_at([time_s], cost=cost)
            saved = json.dumps(read(frame.pixels, self._models.text_reader)).encode()
            store.put({key: saved})
        return json.loads(saved)

    def embed(self, crops: Sequence[Crop], cost: Cost) -> Floats:
        """Exact embeddings of any frames or parts of them, from the one store that every caller shares.

        They never join the index, so a search does not depend on the searches before it.
        """

        def compute(pictures: Iterator[Pixels]) -> Iterator[bytes]:
            for embedding in self._models.encoder.embed_pictures(pictures):
                cost.frames_embedded += 1
                yield embedding.astype(np.float16).tobytes()

        keys = {crop: frame_key(crop.time_s) if crop.is_whole else str(crop) for crop in crops}
        saved = self._fill(self._embeddings, "Looking closely", keys, compute, cost)
        return np.array([np.frombuffer(saved[crop], np.float16) for crop in crops], np.float32)

    def captions(
        self, crops: Sequence[Crop], prompt: CaptionPrompt, cost: Cost, role: ReaderConfig | None = None
    ) -> list[str | None]:
        """Caption the crops, with None for an empty reply. Each is charged for, cached or not."""
        role = role or self._config.captioner

        def compute(pictures: Iterator[Pixels]) -> Iterator[bytes]:
            while batch := list(islice(pictures, _BATCH)):
                replies = self._models.open(role).caption(
                    batch, prompt.question, prompt.most_tokens, prompt.opening
                )
                yield from (reply.said.encode() for reply in replies)

        cost.captions += len(crops)
        identity = (model_identity(role.model), role.backend, role.max_side, role.extra_body, prompt.question)
        return [
            prompt.first_clause(each.decode()) for each in self.outputs(prompt.task, identity, crops, compute)
        ]

    def outputs(self, task: str, identity: Any, crops: Sequence[Crop], compute: Compute) -> list[bytes]:
        """Return any other model's output for each crop. `identity` is whatever would change the outputs."""
        store = Store("palace", self.frames.fingerprint, label=str(self.path))
        prefix = digest(task, identity)
        saved = self._fill(store, task, {crop: f"{prefix} {crop}" for crop in crops}, compute, Cost())
        return [saved[crop] for crop in crops]

    @cached_property
    def _embeddings(self) -> Store:
        return Store(
            "index",
            f"{self.frames.fingerprint}-{digest(self._models.encoder.identity)}",
            label=str(self.path),
        )

    def _saved(self, name: Track) -> list[Subtitle] | None:
        """Return a track, or None if it is still to be made. Subtitles take the place of speech."""
        if name == "speech" and (subtitles := self.subtitles):
            return subtitles
        if getattr(self._config.tracks, name) == "never" or (name == "speech" and not self.video.has_sound):
            return []
        if self._tracks.made.get(name) is None:
            self._tracks.made[name] = saved_words(self.store_of(name))
        return self._tracks.made[name]

    def _read(self, name: Track, cost: Cost) -> list[Subtitle]:
        if name == "speech":
            return make_words(
                self.store_of(name), self.video, "Hearing", partial(hear, self.video, self._models)
            )
        screen = ScreenReader(self.video, self._models, self._config.tracks.text_step_s, cost)
        return make_words(self.store_of(name), self.video, "Reading", screen)

    def _meanings(self, name: Track, is_multilingual: bool, texts: Sequence[str]) -> Floats:
        """Embed the passages that are new, and forget those that the track no longer has."""
        model = digest(name, model_identity(self._models.sentence_model(is_multilingual)))
        store = Store("index", f"{self.video.fingerprint}-meanings-{model}", f"{self.path}, meanings")
        keys = list(map(digest, texts))
        saved = store.get_many(keys)
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in saved}:
            vectors = self._models.sentence_encoder(is_multilingual).embed(list(missing.values()))
            made = dict(zip(missing, map(bytes, vectors.astype(np.float16)), strict=True))
            store.put(made)
            store.keep_only(set(keys))
            saved |= made
        return np.array([np.frombuffer(saved[key], np.float16) for key in keys], np.float32)

    def _fill(
        self, store: Store, task: str, keys: dict[Crop, str], compute: Compute, cost: Cost
    ) -> dict[Crop, bytes]:
        """Compute what the store lacks in one pass over the video, saving as it goes."""
        with self._tracks.locks[task]:
            saved = store.get_many(list(keys.values()))
            if missing := sorted(crop for crop, key in keys.items() if key not in saved):
                outputs = zip(missing, compute(self._cut(missing, cost)), strict=True)
                outputs_shown = track(outputs, task, len(missing))
                while batch := {keys[crop]: output for crop, output in islice(outputs_shown, _BATCH)}:
                    saved |= batch
                    store.put({key: output for key, output in batch.items() if output})
        return {crop: saved[key] for crop, key in keys.items()}

    def _cut(self, crops: list[Crop], cost: Cost) -> Iterator[Pixels]:
        by_time = {time_s: list(group) for time_s, group in groupby(crops, lambda crop: crop.time_s)}
        frames = self.frames.stream(by_time, FRAME_SIDE, cost)
        for frame, group in zip(frames, by_time.values(), strict=True):
            yield from (crop.cut(frame.pixels) for crop in group)


def stamp(path: Path) -> tuple[int, int, int] | None:
    """Changes when the file does. If it cannot be reached, whoever reads it says why."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
