"""A folder's catalogue: enough of each recording to rank it, so that a search opens only the likely ones."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from vidloci.core import Cost, Floats, Indices, Store, Track, digest
from vidloci.library._index import Index
from vidloci.library._recording import TRACKS, Recording, stamp
from vidloci.library._words import Words
from vidloci.video import Listing

_RECIPE = 5  # raise it when an entry's content changes
_BATCH = 64  # entries read at a time


@dataclass(frozen=True, eq=False)
class Entry:
    duration_s: float
    shot_starts_s: list[float]
    tags: dict[str, str]
    unread: dict[Track, str]
    """The tracks that had not been made, each with the name that its file in the cache will have."""
    quantum: float
    times_s: Floats
    pictures: Indices
    """The index's embeddings, as multiples of `quantum` in one byte each."""
    words: dict[Track, Words]
    cost: Cost = field(default_factory=Cost)
    """Of making it just now."""

    @classmethod
    def of(cls, recording: Recording, index: Index, cost: Cost) -> Self:
        quantum = float(np.abs(index.embeddings).max() / 127)
        return cls(
            duration_s=index.duration_s,
            shot_starts_s=index.times_s[index.shot_starts].tolist(),
            tags=recording.video.tags,
            unread={name: recording.store_of(name).path.name for name in recording.unread},
            quantum=quantum,
            times_s=index.times_s,
            pictures=(index.embeddings / quantum).round().astype(np.int8),
            words={name: recording.words(name) for name in TRACKS if recording.cues(name)},
            cost=cost,
        )

    def cosines(self, vectors: Floats) -> Floats:
        """Each indexed frame's best with any of the unit vectors."""
        return (self.pictures.astype(np.float32) @ vectors.T).max(1) * self.quantum

    def pack(self) -> bytes:
        facts = [self.duration_s, self.shot_starts_s, self.tags, self.unread, self.quantum, list(self.words)]
        arrays = {
            f"{name} {key}": each for name in self.words for key, each in vars(self.words[name]).items()
        }
        arrays |= {"times_s": self.times_s, "pictures": self.pictures}
        arrays["facts"] = np.frombuffer(json.dumps(facts).encode(), np.uint8)
        return safetensors.numpy.save({name: np.ascontiguousarray(each) for name, each in arrays.items()})

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        arrays: dict[str, Any] = safetensors.numpy.load(packed)
        duration_s, shot_starts_s, tags, unread, quantum, tracks = json.loads(arrays["facts"].tobytes())
        words = {name: Words(*(arrays[f"{name} {each.name}"] for each in fields(Words))) for name in tracks}
        return cls(
            duration_s, shot_starts_s, tags, unread, quantum, arrays["times_s"], arrays["pictures"], words
        )


class Catalogue:
    """One SQLite file in the cache, for a folder and the settings that shape its entries.

    An entry's key holds its file's path, size and dates, so a file that is changed or moved has no entry.
    Its tracks are kept by content, so those of a moved file are not made again.
    """

    def __init__(self, folder: Path, settings: Any) -> None:
        name = digest("catalogue", _RECIPE, folder, settings)
        self._store = Store("index", name, label=f"the catalogue of {folder}")
        self._loaded: dict[str, Entry] = {}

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
        """Those that are up to date. One is not if a track that it lacks has been made since."""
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
        """Returns it as later searches get it, at no cost."""
        self._store.put({key: entry.pack()})
        kept = self._loaded[key] = replace(entry, cost=Cost())
        return kept


def _first_word(file: Path) -> str:
    return file.name.partition(".")[0].lower()
