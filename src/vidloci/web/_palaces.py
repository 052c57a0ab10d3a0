"""The folder's palaces: files as `map` writes them, which the user corrects here, with undo."""

import shutil
import threading
from dataclasses import asdict
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, StringConstraints

from vidloci.core import VidlociError, digest, file_hash, file_stamp, read_text, write_text
from vidloci.palace import (
    PALACE_ENDING,
    Palace,
    Zone,
    merged,
    palace_files,
    palaces_by_video,
    renamed,
    videos_of,
    without,
)
from vidloci.report import draw_map
from vidloci.web._folder import Folder
from vidloci.web._indexer import Indexer
from vidloci.web._worker import MapJob

_TOGETHER = "together"
_MOST_UNDOS = 50
_PUT_DOWN_WITHIN_S = 5.0  # of when a thing was last seen


class Palaces:
    """Those in `place`, by id. A file is read again only once it has changed."""

    def __init__(self, place: Path, folder: Folder) -> None:
        self.place = place
        self._folder = folder
        self._load = lru_cache(256)(lambda file, stamp: Palace.load(file))
        self._by_video = lru_cache(1)(lambda revision: palaces_by_video(place, self._read))
        self._editing = threading.Lock()

    def revision(self) -> str:
        return digest([(name, file_stamp(file)) for name, file in palace_files(self.place).items()])

    def file(self, name: str) -> Path:
        if file := palace_files(self.place).get(name):
            return file
        raise HTTPException(HTTPStatus.NOT_FOUND, f"{name}: there is no such palace")

    def load(self, name: str) -> Palace:
        return self._read(self.file(name))

    def _read(self, file: Path) -> Palace:
        return self._load(file, file_stamp(file))

    def by_video(self) -> dict[str, tuple[str, Palace]]:
        return self._by_video(self.revision())

    def by_path(self) -> dict[Path, Palace]:
        items = self._folder.items
        return {items[video].path: palace for video, (_, palace) in self.by_video().items() if video in items}

    def job_for(self, source: str) -> tuple[str, MapJob]:
        """`source` is a recording, or a subfolder that holds some, or `.` for them all."""
        if source in self._folder.items:
            name = f"{source}{PALACE_ENDING}"
            return name, MapJob(self._folder.item(source).path, self.place / name)
        for item in self._folder.items.values():
            for parent, path in zip(PurePosixPath(item.name).parents, item.path.parents, strict=False):
                if str(parent) == source:
                    name = str(parent / f"{_TOGETHER}{PALACE_ENDING}")
                    return name, MapJob(path, self.place / name)
        raise HTTPException(HTTPStatus.NOT_FOUND, f"{source}: there is no such recording or subfolder")

    def edit(self, name: str, edit: "Edit") -> None:
        with self._editing:
            file = self.file(name)
            if edit.revision != file_hash(file):
                raise HTTPException(HTTPStatus.CONFLICT, "the palace was changed elsewhere in the meantime")
            earlier = self.history(name)
            if edit.action == "undo":
                if not earlier:
                    raise VidlociError("there is nothing to undo")
                write_text(file, read_text(earlier[-1]))
                earlier[-1].unlink()
                return
            edited = edit.applied_to(self.load(name))
            number = int(earlier[-1].stem) + 1 if earlier else 0
            write_text(_history_of(file) / f"{number:09}.json", read_text(file))
            edited.save(file)
            for old in self.history(name)[:-_MOST_UNDOS]:
                old.unlink()

    def history(self, name: str) -> list[Path]:
        """The file as it was before each edit, oldest first."""
        return sorted(_history_of(self.file(name)).glob("[0-9]*.json"))

    def forget_history(self, name: str) -> None:
        shutil.rmtree(_history_of(self.place / name), ignore_errors=True)


class Edit(BaseModel, extra="forbid"):
    revision: str
    """Of the palace that the user was looking at."""
    action: Literal["rename", "merge", "delete", "undo"]
    kind: Literal["room", "zone", "thing"] = "thing"
    key: str = ""
    to: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] = ""
    """The new name, or the key of what it joins."""

    def applied_to(self, palace: Palace) -> Palace:
        if self.action == "delete":
            return without(palace, self.kind, self.key)
        if not self.to:
            raise VidlociError("the name is empty")
        return (renamed if self.action == "rename" else merged)(palace, self.kind, self.key, self.to)


class Source(BaseModel, extra="forbid"):
    source: str


def palace_routes(palaces: Palaces, indexer: Indexer) -> APIRouter:
    routes = APIRouter()

    @routes.get("/palaces")
    def list_palaces() -> dict[str, Any]:
        """Those that exist, those that are being mapped, and those whose mapping failed."""
        mapping = indexer.maps
        errors = dict(indexer.map_errors)
        files = palace_files(palaces.place)
        listed = [
            {
                "palace": name,
                "exists": name in files,
                "is_mapping": name in mapping,
                "error": errors.get(name),
            }
            for name in sorted({*files, *mapping, *errors})
        ]
        return {"folder": str(palaces.place), "palaces": [each | _source_of(each) for each in listed]}

    @routes.post("/palaces")
    def start_mapping(asked: Source) -> dict[str, str]:
        """Map a recording, or a subfolder as one place, in the background. Corrections are kept."""
        name, job = palaces.job_for(asked.source)
        indexer.map(name, job)
        palaces.forget_history(name)  # undoing would bring back the earlier mapping
        return {"palace": name}

    @routes.delete("/palaces/mapping")
    def stop_mapping(palace: str) -> dict[str, str]:
        indexer.cancel_map(palace)
        return {"palace": palace}

    @routes.get("/palace")
    def show(palace: str) -> dict[str, Any]:
        """Its rooms, zones and things, and where to draw them."""
        revision = file_hash(palaces.file(palace))  # first, so that a change in between is noticed
        graph = palaces.load(palace)
        own = {"palace": palace, "revision": revision, "undos": len(palaces.history(palace))}
        return own | _View(graph, videos_of(palace, graph)).describe()

    @routes.patch("/palace")
    def edit(palace: str, change: Edit) -> dict[str, Any]:
        """Rename, merge, delete or undo."""
        if palace in indexer.maps:
            raise HTTPException(HTTPStatus.CONFLICT, "the palace is being mapped again; wait for that")
        palaces.edit(palace, change)
        return show(palace)

    return routes


def _history_of(file: Path) -> Path:
    return file.with_name(f".{digest(file.name)}.undo")


def _source_of(listed: dict[str, Any]) -> dict[str, Any]:
    path = PurePosixPath(listed["palace"].removesuffix(PALACE_ENDING))
    return {"source": str(path.parent if path.name == _TOGETHER else path)}


class _View:
    """A palace as its page shows it. Times are on each recording's own clock."""

    def __init__(self, palace: Palace, videos: list[str]) -> None:
        self._palace = palace
        self._videos = videos

    def describe(self) -> dict[str, Any]:
        palace = self._palace
        names = {thing.name for thing in palace.objects}
        names |= {each.object for each in palace.interactions if each.is_likely}
        return {
            "videos": self._videos,
            "drawing": asdict(draw_map(palace)),
            "rooms": [{"key": str(room.id), "name": room.name} for room in palace.rooms],
            "zones": list(map(self._zone, palace.zones)),
            "things": list(filter(None, map(self._thing, sorted(names, key=str.casefold)))),
        }

    def _zone(self, zone: Zone) -> dict[str, Any]:
        longest = max(zone.visits, key=lambda visit: visit[1] - visit[0], default=None)
        return {
            "key": str(zone.id),
            "name": zone.name,
            "room": str(zone.room),
            "visits": len(zone.visits),
            "seconds": sum(end_s - start_s for start_s, end_s in zone.visits),
            "moment": longest and self._moment(*longest, sum(longest) / 2),
        }

    def _thing(self, name: str) -> dict[str, Any] | None:
        """By the lookup that answers "where is it?", so that the two agree."""
        seen = self._palace.last_seen(name)
        if seen is None:
            return None
        moves = (move for thing in self._palace.objects if thing.name == name for move in thing.moves)
        puts = [move for move in moves if move.kind == "put down" and move.zone == seen.zone.id]
        put = next((move for move in puts if abs(move.end_s - seen.end_s) <= _PUT_DOWN_WITHIN_S), None)
        frame_s = put.frame_s if put else (seen.start_s + seen.end_s) / 2
        return {
            "key": name,
            "name": name,
            "zone": str(seen.zone.id),
            "how": "put down" if put else "seen",
            "relations": seen.relations,
            "moment": self._moment(seen.start_s, seen.end_s, frame_s),
        }

    def _moment(self, start_s: float, end_s: float, frame_s: float) -> dict[str, Any]:
        part = self._palace.recording_at(start_s)
        offset_s = part.start_s if part else 0
        times_s = {"start_s": start_s, "end_s": end_s, "frame_s": frame_s}
        video = self._videos[self._palace.recordings.index(part) if part else 0]
        return {"video": video} | {name: max(0, time_s - offset_s) for name, time_s in times_s.items()}
