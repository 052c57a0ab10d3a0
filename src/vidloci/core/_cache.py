"""The cache: results that are costly to compute and safe to delete."""

import json
import os
import shutil
import sqlite3
import stat
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import platformdirs
import xxhash

from vidloci.core._files import make_private
from vidloci.core._messages import VidlociError, log, printable, warn_once

Kind = Literal["index", "models", "palace", "reader", "videos"]
_FORMAT = "v1"
_GROUP_FOLDER = stat.S_ISGID | stat.S_IWGRP
_LABEL = "label"
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")
_TABLE = "CREATE TABLE IF NOT EXISTS checked (key TEXT PRIMARY KEY, checksum BLOB, value BLOB)"
_SELECT = "SELECT checksum, CAST(value AS BLOB) FROM checked WHERE key = ?"


def cache_folder(kind: Kind) -> Path:
    """Give the folder for one kind of entry, in a cache that is closed to other users unless it is shared."""
    if not _is_shared():
        with suppress(OSError):  # The first write reports it.
            make_private(_root() / _FORMAT)
    return _root() / _FORMAT / kind


def _is_shared() -> bool:
    """Tell whether the cache's folder has been set up for a group, as `chmod g+ws` does."""
    return _root().is_dir() and _root().stat().st_mode & _GROUP_FOLDER == _GROUP_FOLDER


def _root() -> Path:
    return Path(os.environ.get("VIDLOCI_CACHE") or platformdirs.user_cache_dir("vidloci")).expanduser()


def digest(*parts: Any) -> str:
    """Return a short, stable name for any JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=str).encode())


class Store:
    """A file of keys and bytes. SQLite keeps it whole through kills and concurrent writers.

    A damaged entry reads as absent, so the caller makes it again. No connection stays open, so a
    store can be shared by threads and forked processes.
    """

    def __init__(self, kind: Kind, name: str, label: str) -> None:
        self.path = cache_folder(kind) / f"{name}.sqlite"
        self._label = label

    def get(self, key: str) -> bytes | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: list[str]) -> dict[str, bytes]:
        if not self.path.exists():
            return {}
        try:
            with closing(sqlite3.connect(self.path, timeout=120)) as database:
                database.execute(_TABLE)
                rows: list[Any] = [(key, *row) for key in keys for row in database.execute(_SELECT, [key])]
        except (sqlite3.Error, UnicodeError) as error:
            self._discard_if_damaged(error)
            return {}
        return {key: value for key, checksum, value in rows if checksum == self._checksum(key, value or b"")}

    def put(self, entries: Mapping[str, bytes]) -> None:
        labelled = {**entries, _LABEL: printable(self._label).encode()}
        rows = [(key, self._checksum(key, value), value) for key, value in labelled.items()]
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(0o660 if _is_shared() else 0o600)
            with closing(sqlite3.connect(self.path, timeout=120)) as database, database:
                database.execute(_TABLE)
                database.executemany("INSERT OR REPLACE INTO checked VALUES (?, ?, ?)", rows)
        except (sqlite3.Error, UnicodeError, OSError) as error:
            if not self._discard_if_damaged(error):
                cause = getattr(error, "strerror", error)
                warn_once(f"The cache cannot be written ({cause}), so work is not kept; see VIDLOCI_CACHE")

    def keep_only(self, keys: Collection[str]) -> None:
        """Delete every other entry, if the file allows it."""
        if not self.path.exists():
            return
        with suppress(sqlite3.Error), closing(sqlite3.connect(self.path, timeout=120)) as database, database:
            held = database.execute("SELECT key FROM checked WHERE key != ?", [_LABEL]).fetchall()
            database.executemany(
                "DELETE FROM checked WHERE key = ?", [row for row in held if row[0] not in keys]
            )

    def _checksum(self, key: str, value: bytes) -> bytes:
        """It covers the names too, so a value that is whole but in the wrong place is noticed."""
        return xxhash.xxh3_64_digest(f"{self.path.name}/{key}/".encode() + value)

    def _discard_if_damaged(self, error: Exception) -> bool:
        # An error that SQLite did not name comes from text in the file that is not UTF-8.
        name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        if isinstance(error, OSError) or not name.startswith(_DAMAGE):
            return False
        log.warning("%s was damaged, so what it held will be made again", self.path)
        with suppress(OSError):  # another process may have been quicker
            self.path.unlink()
        return True


@dataclass(frozen=True)
class CacheEntry:
    kind: str
    label: str
    size_bytes: int
    path: Path


def list_cache() -> list[CacheEntry]:
    """Everything in the cache: each entry's `kind`, `label`, `size_bytes` and `path`.

    Example:
        >>> summary = vidloci.Engine(config).index("video.mp4")
        >>> "index" in {entry.kind for entry in vidloci.list_cache()}
        True
    """
    return [
        CacheEntry(kind, size_bytes=_size_bytes(path), label=_label_of(kind, path), path=path)
        for kind in get_args(Kind)
        for path in sorted(cache_folder(kind).glob("[!.]*"))
        if path.is_dir() or path.suffix == ".sqlite"
    ]


def clear_cache(kind: str | None = None) -> int:
    """Delete one kind of entry, or all of them, and return the number of bytes freed.

    Args:
        kind: `index`, `models`, `palace`, `reader` or `videos`. None stands for all.

    Raises:
        VidlociError: There is no such kind.

    Example:
        >>> freed_bytes = vidloci.clear_cache("index")
        >>> vidloci.clear_cache("index")
        0
    """
    kinds = get_args(Kind)
    if kind not in (None, *kinds):
        raise VidlociError(f"the cache has no '{kind}'; choose from {', '.join(kinds)}")
    folders = [cache_folder(each) for each in kinds if kind in (None, each) and cache_folder(each).exists()]
    freed = sum(map(_size_bytes, folders))
    for folder in folders:
        shutil.rmtree(folder)
    return freed


def delete_entries(prefixes: tuple[str, ...]) -> None:
    """Delete the stores, of any kind, whose names start with one of the prefixes."""
    for kind in get_args(Kind):
        for path in cache_folder(kind).glob("*.sqlite*"):
            if path.name.startswith(prefixes):
                path.unlink(missing_ok=True)


def _label_of(kind: Kind, path: Path) -> str:
    if path.is_dir():
        return path.name
    return (Store(kind, path.stem, "").get(_LABEL) or b"damaged, or an older version's").decode()


def _size_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))
