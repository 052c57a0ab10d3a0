"""The library's routes: what the folder holds, how indexing goes, and one recording's tracks."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from vidloci.core import digest, progress_to
from vidloci.engine import ServedFolder
from vidloci.library import Collection, Member
from vidloci.palace import Palace, palace_id
from vidloci.qa import kept_chapters
from vidloci.recording import TRACKS
from vidloci.web._server import MOST_PHOTO_BYTES, Json
from vidloci.web._work import ENDS_WITH_CALLER, Limit


class Pausing(BaseModel, extra="forbid"):
    paused: bool


def library_routes(folder: ServedFolder, suggestions: tuple[str, ...]) -> APIRouter:
    # Only the samples come with `suggestions`.
    collection, indexer = folder.collection, folder.indexer
    routes = APIRouter()
    naming = Limit(2, "namings of chapters")

    @routes.get("/status")
    def status() -> dict[str, Any]:
        """Small enough to poll. A revision changes when `/library` or `/palaces` would."""
        return {
            "indexing": indexer.describe(),
            "library_revision": collection.revision,
            "palaces_revision": digest(folder.palace.state(), list(indexer.maps), indexer.map_errors),
        }

    @routes.put("/indexing")
    def pause(asked: Pausing) -> dict[str, Any]:
        """Pause the background work, or go on with it and try again whatever has failed."""
        indexer.pause(asked.paused)
        return status()

    @routes.get("/library")
    def library() -> Json:
        """Return every recording, newest first, and those of unknown date last."""
        revision = collection.revision
        recordings = [_described(member, collection) for member in collection.members.values()]
        recordings.sort(key=lambda each: each["recorded_at"] or "", reverse=True)
        left_out = list(map(collection.shorten, collection.listing.unreadable.values()))
        left_out += [f"{count} skipped: {kind}" for kind, count in collection.listing.skipped.most_common()]
        about = {"name": collection.root.name, "folder": str(collection.root), "left_out": left_out}
        extras = {"suggestions": suggestions, "most_photo_bytes": MOST_PHOTO_BYTES}
        return Json(about | extras | {"revision": revision, "recordings": recordings})

    @routes.get("/recording")
    def recording(video: str) -> Json:
        """Return what is said and shown in it so far, and its palace's zones and actions."""
        member = collection.member(video)
        opened = collection.recording(member.path)
        described = _described(member, collection) | {"duration_s": opened.video.duration_s}
        described |= {name: list(map(asdict, opened.cues(name))) for name in TRACKS}
        palace = collection.palace_of(member.path)
        name = palace and palace_id(member.name, is_folder=False)
        return Json(described | {"palace": name, "zones": _visits(palace), "actions": _actions(palace)})

    @routes.get("/chapters")
    def chapters(video: str) -> dict[str, Any]:
        """Return the chapters, or none until it is indexed. No frame goes to the reader."""
        return {"chapters": _chapters(folder, video, uses_reader=False)}

    @routes.post("/chapters", dependencies=ENDS_WITH_CALLER)
    def name_chapters(video: str) -> dict[str, Any]:
        """Have the reader name those that are not of talk."""
        with naming.place(), progress_to(lambda description, share: None):
            return {"chapters": _chapters(folder, video, uses_reader=True)}

    return routes


def _described(member: Member, collection: Collection) -> dict[str, Any]:
    entry = member.entry
    return {
        "video": member.name,
        "version": member.version,
        "state": member.state,
        "duration_s": entry.duration_s if entry else None,
        "recorded_at": member.clock.at(0) if member.clock else None,
        "tracks": ["picture", *entry.words] if entry else [],
        "lacks": member.lacks,
        "error": member.error and collection.shorten(member.error),
    }


def _chapters(folder: ServedFolder, video: str, uses_reader: bool) -> list[dict[str, Any]]:
    member = folder.collection.member(video)
    if member.entry is None:
        return []
    chapters = folder.run(
        lambda pipeline: kept_chapters(folder.collection.recording(member.path), pipeline.models, uses_reader)
    )
    return [_stretch(chapter.start_s, chapter.end_s, chapter.title or None) for chapter in chapters]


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
