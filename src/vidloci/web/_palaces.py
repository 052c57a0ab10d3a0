"""The routes by which a folder's palaces are mapped, shown and corrected."""

from dataclasses import asdict
from http import HTTPStatus
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, StringConstraints

from vidloci.core import VidlociError
from vidloci.library import Indexer
from vidloci.palace import (
    Palace,
    PalaceStore,
    Zone,
    merged,
    palace_files,
    renamed,
    source_of,
    videos_of,
    without,
)
from vidloci.report import draw_map

_PUT_DOWN_WITHIN_S = 5.0  # of when a thing was last seen


class Edit(BaseModel, extra="forbid"):
    revision: str
    """Of the palace that the user was looking at."""
    action: Literal["rename", "merge", "delete", "undo", "redo"]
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


class MapRequest(BaseModel, extra="forbid"):
    source: str


def palace_routes(palaces: PalaceStore, indexer: Indexer) -> APIRouter:
    routes = APIRouter()

    @routes.get("/palaces")
    def list_palaces() -> dict[str, Any]:
        """List the palaces that exist, those that are being mapped, and those whose mapping failed."""
        mapping = indexer.maps
        errors = dict(indexer.map_errors)
        files = palace_files(palaces.place)
        listed = [
            {
                "palace": name,
                "exists": name in files,
                "is_mapping": name in mapping,
                "error": errors.get(name),
                "source": source_of(name),
            }
            for name in sorted({*files, *mapping, *errors})
        ]
        return {"folder": str(palaces.place), "palaces": listed}

    @routes.post("/palaces")
    def start_mapping(asked: MapRequest) -> dict[str, str]:
        """Map a recording, or a subfolder as one place, in the background. Corrections are kept."""
        return {"palace": indexer.map(asked.source)}

    @routes.delete("/palaces/mapping")
    def stop_mapping(palace: str) -> dict[str, str]:
        indexer.cancel_map(palace)
        return {"palace": palace}

    @routes.get("/palace")
    def show(palace: str) -> dict[str, Any]:
        """Return its rooms, zones and things, and where to draw them."""
        revision = palaces.revision_of(palace)  # first, so that a change in between is noticed
        graph = palaces.load(palace)
        steps = {"undos": palaces.count_steps(palace, "undo"), "redos": palaces.count_steps(palace, "redo")}
        own = {"palace": palace, "revision": revision}
        return own | steps | _View(graph, videos_of(palace, graph)).describe()

    @routes.patch("/palace")
    def edit(palace: str, change: Edit) -> dict[str, Any]:
        """Rename, merge, delete, undo or redo."""
        if palace in indexer.maps:
            raise HTTPException(HTTPStatus.CONFLICT, "the palace is being mapped again; wait for that")
        if change.action in ("undo", "redo"):
            palaces.take_back(palace, change.revision, change.action)
        else:
            palaces.edit(palace, change.revision, change.applied_to)
        return show(palace)

    return routes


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
        """Describe a thing by the lookup that answers "where is it?", so that the two agree."""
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
