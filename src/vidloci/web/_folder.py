"""The folder that is served: its recordings by name, and how far each has been indexed."""

import os
import threading
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path
from typing import Any

from fastapi import HTTPException

from vidloci.core import Track, VidlociError, digest
from vidloci.engine import Engine, Shelf
from vidloci.library import TRACKS, Catalogue, Entry, Recording, clock_of
from vidloci.video import Listing, leads_out, scan_folder


@dataclass(frozen=True)
class Item:
    """A recording, as it was when the folder was last looked at."""

    name: str
    """Its path in the folder, by which requests name it."""
    path: Path
    version: str
    """Changes when the file does, or its subtitles."""
    is_settled: bool
    """False while the file is still growing, as it is during a copy."""
    recorded_at: str | None = None
    entry: Entry | None = None
    error: str | None = None

    @property
    def lacks(self) -> list[Track]:
        return [name for name in TRACKS if self.entry and name in self.entry.unread]

    @property
    def state(self) -> str:
        if self.entry is None:
            return "failed" if self.error else "waiting"
        return "partial" if self.lacks else "indexed"


class Folder:
    """Readers take `items` as it stands. Each change puts a new one in its place."""

    def __init__(self, path: Path, engine: Engine) -> None:
        self.path = path
        self.engine = engine
        self.items: dict[str, Item] = {}
        self.left_out: list[str] = []
        self.revision = ""
        """Changes whenever `describe` would."""
        self._shelf: Shelf | None = None
        self._changing = threading.Lock()
        self.look(with_catalogue=False)

    def look(self, with_catalogue: bool = True) -> None:
        """Notice what is new, changed or gone. The catalogue needs the encoder to have loaded."""
        with self._changing:
            try:
                self._shelf = self.engine.catalogues.open(self.path) if with_catalogue else None
                listing = self._shelf.listing if self._shelf else scan_folder(self.path, str(self.path))
            except VidlociError:  # it has no videos, which the page says
                self._shelf = None
                listing = Listing()
            self.left_out = [self.shorten(each) for each in listing.unreadable.values()]
            self.left_out += [f"{count} skipped: {kind}" for kind, count in listing.skipped.most_common()]
            items = (self._item(*each) for each in Catalogue.keys(self.path, listing).items())
            self._publish({item.name: item for item in items})

    def keep(self, item: Item, entry: Entry | None = None, error: str | None = None) -> None:
        """Record what came of indexing it, unless the file has changed since."""
        with self._changing:
            now = self.items.get(item.name)
            if now is None or now.version != item.version:
                return
            if entry and self._shelf:
                self._shelf.keep(item.path, entry)
            changed = replace(self._with_entry(now, entry or now.entry), error=error and self.shorten(error))
            self._publish(self.items | {item.name: changed})

    def forget_errors(self) -> None:
        with self._changing:
            self._publish({name: replace(item, error=None) for name, item in self.items.items()})

    def item(self, name: str) -> Item:
        """A request's name is only ever looked up here, and never joined to a path."""
        item = self.items.get(name)
        if item is None or leads_out(item.path, str(self.path)):
            raise HTTPException(HTTPStatus.NOT_FOUND, f"{name}: there is no such recording in the library")
        return item

    def recording(self, name: str) -> Recording:
        return self.engine.library.open(self.item(name).path)

    def name_of(self, path: str | Path) -> str:
        """Bytes that are not UTF-8 are written out, so that an address can hold the name."""
        return os.fsencode(Path(path).relative_to(self.path).as_posix()).decode(errors="backslashreplace")

    def shorten(self, message: str) -> str:
        """With recordings named as the library names them."""
        return message.replace(f"{self.path}{os.sep}", "")

    def describe(self, item: Item) -> dict[str, Any]:
        entry = item.entry
        return {
            "video": item.name,
            "state": item.state,
            "duration_s": entry.duration_s if entry else None,
            "recorded_at": item.recorded_at,
            "tracks": ["picture", *entry.words] if entry else [],
            "lacks": item.lacks,
            "error": item.error,
        }

    def _with_entry(self, item: Item, entry: Entry | None) -> Item:
        """Until it has one, only its name can say when it was recorded."""
        tags, duration_s = (entry.tags, entry.duration_s) if entry else ({}, 0)
        clock = clock_of(item.path, tags, self.engine.config.clock.corrections, duration_s)
        return replace(item, entry=entry, recorded_at=clock.at(0) if clock else None)

    def _item(self, path: Path, version: str) -> Item:
        name = self.name_of(path)
        entry = self._shelf.entries.get(path) if self._shelf else None
        before = self.items.get(name)
        if before is None or before.version != version:
            return self._with_entry(Item(name, path, version, is_settled=False), entry)
        settled = replace(before, is_settled=True)
        # The catalogue disowns an entry once its next track is begun, but it can still be searched.
        return settled if entry in (None, before.entry) else self._with_entry(settled, entry)

    def _publish(self, items: dict[str, Item]) -> None:
        self.items = items
        states = [(each.name, each.version, each.state, each.lacks, each.error) for each in items.values()]
        self.revision = digest(self.left_out, states)
