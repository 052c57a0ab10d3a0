"""The routes by which a folder's palace is mapped, shown and corrected."""

from http import HTTPStatus
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, StringConstraints

from vidloci.core import VidlociError
from vidloci.engine import ServedFolder
from vidloci.palace import (
    UNKNOWN_VERB,
    Palace,
    merged,
    palace_id,
    renamed,
    source_of,
    with_interaction,
    without,
    without_interaction,
)
from vidloci.web._palace_view import PalaceView

_WHOLE = palace_id(".", is_folder=True)
_Words = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]


class Edit(BaseModel, extra="forbid"):
    revision: str
    """Of the palace that the user was looking at."""
    action: Literal["rename", "merge", "delete", "undo", "redo"]
    kind: Literal["room", "zone", "thing", "interaction"] = "thing"
    key: str = ""
    to: _Words = ""
    """The new name, or the key of what it joins."""
    verb: _Words = ""
    """An interaction's new verb."""

    def applied_to(self, palace: Palace) -> Palace:
        if self.action != "delete" and not self.to:
            raise VidlociError("the name is empty")
        if self.kind != "interaction":
            if self.action == "delete":
                return without(palace, self.kind, self.key)
            return (renamed if self.action == "rename" else merged)(palace, self.kind, self.key, self.to)
        if self.action == "merge" or not self.key.isdecimal():
            raise VidlociError("an interaction is renamed or deleted, by its number")
        if self.action == "delete":
            return without_interaction(palace, int(self.key))
        return with_interaction(palace, int(self.key), self.verb or UNKNOWN_VERB, self.to)


class MapRequest(BaseModel, extra="forbid"):
    source: str


def palace_routes(folder: ServedFolder) -> APIRouter:
    store, indexer, collection = folder.palace, folder.indexer, folder.collection
    routes = APIRouter()

    def refuse_while_mapping() -> None:
        if indexer.maps:
            raise HTTPException(HTTPStatus.CONFLICT, "the palace is being mapped; wait for that")

    @routes.get("/palaces")
    def list_views() -> dict[str, Any]:
        """List the views that exist, the whole first, and those that are being mapped or that failed."""
        mapping, errors = indexer.maps, dict(indexer.map_errors)
        videos = [part.video for part in store.load().recordings]
        folders = sorted({str(parent) for video in videos for parent in PurePosixPath(video).parents} - {"."})
        names = [palace_id(name, is_folder=True) for name in ["."] * bool(videos) + folders]
        names += [palace_id(video, is_folder=False) for video in videos]
        listed = [
            {
                "palace": name,
                "exists": name in names,
                "is_mapping": name in mapping,
                "error": errors.get(name),
                "source": source_of(name),
            }
            for name in dict.fromkeys([*names, *mapping, *errors])
        ]
        return {"folder": str(store.place), "palaces": listed}

    @routes.get("/palaces/plan")
    def plan(source: str) -> dict[str, str | None]:
        """Say, before a mapping starts, how many calls it could make to a capable captioner, and where to."""
        from vidloci.palace.build import calls_ahead

        members = [member for member in indexer.members_of(source) if member.state != "failed"]
        seconds = sum(
            member.entry.duration_s if member.entry else collection.recording(member.path).video.duration_s
            for member in members
        )
        return {"calls": calls_ahead(folder.pipeline.config, seconds)}

    @routes.post("/palaces")
    def start_mapping(asked: MapRequest) -> dict[str, str]:
        """Add a recording, or a subfolder's, to the palace in the background. Corrections are kept."""
        return {"palace": indexer.map(asked.source)}

    @routes.delete("/palaces/mapping")
    def stop_mapping(palace: str) -> dict[str, str]:
        indexer.cancel_map(palace)
        return {"palace": palace}

    @routes.get("/palace")
    def show(palace: str = _WHOLE) -> dict[str, Any]:
        """Return a view's rooms, zones, things and story, and where to draw them."""
        names = {member.name for member in indexer.members_of(source_of(palace))}
        revision = store.revision()  # first, so that a change in between is noticed
        steps = {"undos": store.count_steps("undo"), "redos": store.count_steps("redo")}
        return {"palace": palace, "revision": revision} | steps | PalaceView(store.load(), names).describe()

    @routes.patch("/palace")
    def edit(change: Edit, palace: str = _WHOLE) -> dict[str, Any]:
        """Rename, merge, delete, undo or redo. A change is to the whole palace, whichever view is named."""
        indexer.members_of(source_of(palace))
        refuse_while_mapping()
        if change.action in ("undo", "redo"):
            store.take_back(change.revision, change.action)
        else:
            store.edit(change.revision, change.applied_to)
        return show(palace)

    @routes.delete("/palace")
    def delete(revision: str) -> dict[str, str]:
        """Delete the whole palace, with its corrections and its history."""
        refuse_while_mapping()
        store.delete(revision)
        return {"palace": _WHOLE}

    return routes
