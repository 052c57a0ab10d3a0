"""A folder's catalogue: enough of each recording to rank it, so that a search opens only the likely ones."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from vidloci.core import Cost, Floats, Indices, Store, Track, digest, one_bar
from vidloci.recording import TRACKS, Recording, Recordings, Words, read_clock, stamp
from vidloci.video import Listing

_RECIPE = 6  # raise it when an entry's content changes
_BATCH = 64  # entries read at a time
_FACTS = ("content", "duration_s", "shot_starts_s", "tags", "unread", "is_tiled", "quantum")


@dataclass(frozen=True)
class IndexSummary:
    """What indexing one video gave. `frames` counts the indexed frames."""

    video: str
    duration_s: float
    frames: int
    shot_starts_s: tuple[float, ...]
    cost: Cost
    cues: dict[Track, int] = field(default_factory=dict)
    """How many sentences of `speech` and lines of `text` it has, where it has any."""
    recorded_at: str | None = None
    """When it starts, in ISO 8601, if that is known."""
    clock_source: str | None = None
    """`name`, `folder`, or the tag that `recorded_at` was read from."""
    clock_notes: tuple[str, ...] = ()
    """Each sign of a time, in its path or its tags, that was not understood or not believed."""


@dataclass(frozen=True, eq=False)
class Entry:
    """What a catalogue keeps of one recording."""

    content: str
    """It is the same for every copy of a file that has the same subtitles."""
    duration_s: float
    shot_starts_s: list[float]
    tags: dict[str, str]
    unread: dict[Track, str]
    """The tracks that had not been made, each with the name that its file in the cache will have."""
    is_tiled: bool
    """Whether its pictures were embedded in grids, so that a search looks more closely at some."""
    quantum: float
    times_s: Floats
    pictures: Indices
    """The index's embeddings, as multiples of `quantum` in one byte each."""
    words: dict[Track, Words]
    cost: Cost = field(default_factory=Cost)
    """Of making it just now."""

    @classmethod
    def make(cls, recording: Recording, tracks: Collection[Track]) -> Self:
        """Make the recording's picture track and the given ones, and then its entry."""
        started = time.perf_counter()
        cost = Cost()
        with one_bar(2) as end_step:
            index = recording.index(cost)
            end_step()
            recording.make(tracks, cost)
        quantum = float(np.abs(index.embeddings).max() / 127)
        entry = cls(
            content=digest(recording.video.fingerprint, recording.subtitles),
            duration_s=index.duration_s,
            shot_starts_s=index.times_s[index.shot_starts].tolist(),
            tags=recording.video.tags,
            unread={name: recording.store_of(name).path.name for name in recording.unread},
            is_tiled=not index.is_exact,
            quantum=quantum,
            times_s=index.times_s,
            pictures=(index.embeddings / quantum).round().astype(np.int8),
            words={name: recording.words(name) for name in TRACKS if recording.cues(name)},
            cost=cost,
        )
        cost.seconds = time.perf_counter() - started
        return entry

    def summary(self, video: Path, clock_corrections: str | None) -> IndexSummary:
        clock, notes = read_clock(video, self.tags, clock_corrections, self.duration_s)
        return IndexSummary(
            str(video),
            self.duration_s,
            len(self.times_s),
            tuple(self.shot_starts_s),
            self.cost,
            cues={name: len(words.spans_s) for name, words in self.words.items()},
            recorded_at=clock.at(0) if clock else None,
            clock_source=clock.source if clock else None,
            clock_notes=tuple(notes),
        )

    def cosines(self, vectors: Floats) -> Floats:
        """Return each indexed frame's best with any of the unit vectors."""
        return (self.pictures.astype(np.float32) @ vectors.T).max(1) * self.quantum

    def pack(self) -> bytes:
        facts = {name: getattr(self, name) for name in _FACTS}
        arrays = {
            f"{name} {key}": each for name in self.words for key, each in vars(self.words[name]).items()
        }
        arrays |= {"times_s": self.times_s, "pictures": self.pictures}
        arrays["facts"] = np.frombuffer(json.dumps([facts, list(self.words)]).encode(), np.uint8)
        return safetensors.numpy.save({name: np.ascontiguousarray(each) for name, each in arrays.items()})

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        arrays: dict[str, Any] = safetensors.numpy.load(packed)
        facts, tracks = json.loads(arrays["facts"].tobytes())
        words = {name: Words(*(arrays[f"{name} {each.name}"] for each in fields(Words))) for name in tracks}
        return cls(**facts, times_s=arrays["times_s"], pictures=arrays["pictures"], words=words)


class Catalogue:
    """One SQLite file in the cache, for a folder and the settings that shape its entries.

    An entry's key holds its file's path, size and dates, so a file that is changed or moved has no entry.
    Its tracks are kept by content, so those of a moved file are not made again.
    """

    def __init__(self, folder: Path, recordings: Recordings) -> None:
        self._folder = folder
        self._recordings = recordings
        self._loaded: dict[str, Entry] = {}

    @cached_property
    def _store(self) -> Store:
        """Open it. The folder that may be read shapes no entry, so the app and the commands share one."""
        config = self._recordings.config
        search = config.search
        shaping = [replace(config.video, within=None), config.index, config.tracks]
        settings = [repr(shaping), search.effort, search.subtitles, search.subtitles_offset_s]
        name = digest(_RECIPE, self._folder, self._recordings.models.encoder.identity, settings)
        return Store("index", f"catalogue-{name}", label=f"the catalogue of {self._folder}")

    @staticmethod
    def keys(folder: Path, listing: Listing) -> dict[Path, str]:
        """Files are not opened. Subtitles beside a video count as a part of it."""
        subtitles = defaultdict(list)
        for file in listing.subtitles:
            subtitles[_first_word(file)].append((file.name, stamp(file)))
        depth = len(folder.parts)
        return {
            video: digest(video.parts[depth:], stamp(video), subtitles.get(_first_word(video)))
            for video in listing.videos
        }

    def entries(self, keys: dict[Path, str]) -> dict[Path, Entry]:
        """Return the entries that are up to date. One is not if a track that it lacks has been made since."""
        wanted = set(keys.values())
        loaded = {key: entry for key, entry in self._loaded.copy().items() if key in wanted}
        if wanted != self._loaded.keys():
            self._store.keep_only(wanted)
            missing = list(wanted - loaded.keys())
            for start in range(0, len(missing), _BATCH):
                saved = self._store.get_many(missing[start : start + _BATCH])
                loaded |= {key: Entry.unpack(packed) for key, packed in saved.items()}
            self._loaded = loaded.copy()
        _, _, names = next(os.walk(self._store.path.parent), ("", [], []))
        stores = set(names)
        current = {key: entry for key, entry in loaded.items() if stores.isdisjoint(entry.unread.values())}
        return {video: current[key] for video, key in keys.items() if key in current}

    def add(self, key: str, entry: Entry) -> Entry:
        """Keep an entry, and return it as later searches get it, at no cost."""
        self._store.put({key: entry.pack()})
        kept = self._loaded[key] = replace(entry, cost=Cost())
        return kept


def _first_word(file: Path) -> str:
    return file.name.partition(".")[0].lower()
