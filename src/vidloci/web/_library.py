"""The library's routes: what the folder holds, how indexing goes, and one recording's tracks."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from vidloci.core import Store, digest, progress_to
from vidloci.engine import Prepared
from vidloci.library import TRACKS
from vidloci.palace import Palace
from vidloci.web._folder import Folder
from vidloci.web._indexer import Indexer
from vidloci.web._palaces import Palaces
from vidloci.web._server import MOST_PHOTO_BYTES, Json
from vidloci.web._work import ENDS_WITH_CALLER, Limit


class Pausing(BaseModel, extra="forbid"):
    paused: bool


def library_routes(
    folder: Folder, indexer: Indexer, palaces: Palaces, suggestions: tuple[str, ...]
) -> APIRouter:
    """Only the sample has `suggestions`."""
    routes = APIRouter()
    naming = Limit(2, "namings of chapters")

    @routes.get("/status")
    def status() -> dict[str, Any]:
        """Small enough to poll. A revision changes when `/library` or `/palaces` would."""
        return {
            "indexing": indexer.describe(),
            "library_revision": folder.revision,
            "palaces_revision": digest(palaces.revision(), list(indexer.maps), indexer.map_errors),
        }

    @routes.put("/indexing")
    def pause(asked: Pausing) -> dict[str, Any]:
        """Pause the background work, or go on with it and try again whatever has failed."""
        indexer.pause(asked.paused)
        return status()

    @routes.get("/library")
    def library() -> Json:
        """Every recording, newest first, and those of unknown date last."""
        revision = folder.revision
        recordings = list(map(folder.describe, folder.items.values()))
        recordings.sort(key=lambda each: each["recorded_at"] or "", reverse=True)
        about = {"name": folder.path.name, "folder": str(folder.path), "left_out": folder.left_out}
        extras = {"suggestions": suggestions, "most_photo_bytes": MOST_PHOTO_BYTES}
        return Json(about | extras | {"revision": revision, "recordings": recordings})

    @routes.get("/recording")
    def recording(video: str) -> Json:
        """What is said and shown in it so far, and its palace's zones and actions."""
        opened = folder.recording(video)
        described = folder.describe(folder.item(video)) | {"duration_s": opened.video.duration_s}
        described |= {name: list(map(asdict, opened.cues(name))) for name in TRACKS}
        name, palace = palaces.by_video().get(video, (None, None))
        return Json(described | {"palace": name, "zones": _visits(palace), "actions": _actions(palace)})

    @routes.get("/chapters")
    def chapters(video: str) -> dict[str, Any]:
        """None until the recording has been indexed. No frame goes to the reader."""
        return {"chapters": _chapters(folder, video, uses_reader=False)}

    @routes.post("/chapters", dependencies=ENDS_WITH_CALLER)
    def name_chapters(video: str) -> dict[str, Any]:
        """Have the reader name those that are not of talk."""
        with naming.place(), indexer.giving_way(), progress_to(lambda description, share: None):
            return {"chapters": _chapters(folder, video, uses_reader=True)}

    return routes


def _chapters(folder: Folder, video: str, uses_reader: bool) -> list[dict[str, Any]]:
    item = folder.item(video)
    if item.entry is None:
        return []
    engine = folder.engine.with_prepared(Prepared(folder.engine.config, {item.path: item.entry}, {}))
    found = {
        f"{each.start_s} {each.end_s}": each for each in engine.chapters(item.path, uses_reader=uses_reader)
    }
    store = Store("videos", f"{folder.recording(video).video.fingerprint}-titles", f"{item.path}, titles")
    if uses_reader:
        store.put({span: each.title.encode() for span, each in found.items()})
    named = {span: title.decode() for span, title in store.get_many(list(found)).items()}
    return [_stretch(each.start_s, each.end_s, each.title or named.get(span)) for span, each in found.items()]


def _visits(palace: Palace | None) -> list[dict[str, Any]]:
    visits = [(*visit, zone.name) for zone in (palace.zones if palace else ()) for visit in zone.visits]
    return [_stretch(*each) for each in sorted(visits)]


def _actions(palace: Palace | None) -> list[dict[str, Any]]:
    if palace is None:
        return []
    likely = (each for each in palace.interactions if each.is_likely)
    actions = [(each.start_s, each.end_s, f"{each.verb} {each.object}") for each in likely]
    actions += [(each.start_s, each.end_s, each.verb) for each in palace.actions]
    return [_stretch(*each) for each in sorted(actions)]


def _stretch(start_s: float, end_s: float, text: str | None) -> dict[str, Any]:
    return {"start_s": start_s, "end_s": end_s, "text": text}
