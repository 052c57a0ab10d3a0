"""The one box: search or ask, and send what is known as soon as it is known."""

import io
import json
import re
import tempfile
import threading
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from datetime import date
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any, Literal

import xxhash
from fastapi import APIRouter, Header, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, Response, StreamingResponse
from PIL import Image
from pydantic import BaseModel, Field

from vidloci import core
from vidloci.core import VidlociError, atomic_path, cache_folder, check_question, digest, progress_to
from vidloci.data import read_photo
from vidloci.engine import ServedFolder
from vidloci.library import Member
from vidloci.planning import is_question, period_between
from vidloci.qa import Answer, Listener, pieces_of
from vidloci.search import SearchResult
from vidloci.web._server import Json, explain
from vidloci.web._work import ENDS_WITH_CALLER, Limit, streamed

Event = dict[str, Any]
Send = Callable[[Event], None]

_MOST_AT_ONCE = 16
_MOST_PHOTOS_AT_ONCE = 4
_MOST_EARLIER = 20
_REMEMBERED = 64
_KEPT_PHOTOS = 200
_NOTICE_S = 0.5
_LINES = "application/x-ndjson"


class Asked(BaseModel, extra="forbid"):
    """All that a result depends on, so an address that holds it can be opened again."""

    q: str = ""
    earlier: list[str] = Field([], max_length=_MOST_EARLIER)
    """The questions that it follows, in order."""
    mode: Literal["auto", "search", "ask"] = "auto"
    video: str | None = None
    since: str | None = None
    until: str | None = None
    like: str | None = None

    @property
    def wants_answer(self) -> bool:
        return self.mode == "ask" or (self.mode == "auto" and (bool(self.earlier) or is_question(self.q)))

    @property
    def previous(self) -> "Asked":
        return self.model_copy(update={"q": self.earlier[-1], "earlier": self.earlier[:-1], "mode": "auto"})


class _Questions:
    """Runs what is asked. It remembers the latest results, so that Back and a follow-up cost nothing."""

    def __init__(self, folder: ServedFolder) -> None:
        self._folder = folder
        self._collection = folder.collection
        self._results: OrderedDict[str, Answer | SearchResult] = OrderedDict()
        self._remembering = threading.Lock()

    def run(self, asked: Asked, send: Send) -> None:
        try:
            self._run(asked, send)
        except VidlociError as error:
            # The page has no use for the folder's place on the server.
            error.args = (self._collection.shorten(str(error)).removeprefix(f"{self._collection.root}: "),)
            raise

    def _run(self, asked: Asked, send: Send) -> None:
        started = time.perf_counter()
        if asked.q.strip() or not asked.like:
            check_question(asked.q, ())
        self._members(asked)
        send({"event": "started", "kind": "ask" if asked.wants_answer else "search"})
        while not self._folder.indexer.has_loaded.wait(_NOTICE_S):
            send({"event": "loading"})
        revision = self._collection.revision
        members = self._members(asked)
        self._check_searchable(members, asked)
        # Each step of progress is a chance to notice that the caller has left.
        with progress_to(lambda description, share: send({"event": "progress"})):
            result = self._result(asked, revision, send)
        coverage = {
            "searched": sum(member.entry is not None for member in members),
            "waiting": sum(member.state == "waiting" for member in members),
            "partial": sum(member.state == "partial" for member in members),
            "seconds": time.perf_counter() - started,
        }
        send({"event": "result"} | self._described(result) | coverage)

    def _members(self, asked: Asked) -> list[Member]:
        return (
            [self._collection.member(asked.video)] if asked.video else list(self._collection.members.values())
        )

    def _check_searchable(self, members: list[Member], asked: Asked) -> None:
        # A conflict tells the page to wait, so it is only for what the indexer will cure.
        if any(member.entry for member in members):
            return
        if error := self._folder.indexer.load_error:
            raise VidlociError(error)
        if any(member.state == "waiting" for member in members):
            raise HTTPException(
                HTTPStatus.CONFLICT, f"{asked.video or 'the library'} has not been indexed yet"
            )
        cause = members[0].error if members else "the folder holds no recordings"
        raise VidlociError(f"there is nothing to search: {cause}")

    def _result(self, asked: Asked, revision: str, send: Send) -> Answer | SearchResult:
        state = [revision, self._folder.palace.state(), repr(self._folder.pipeline.config), date.today()]
        key = digest(asked.model_dump(exclude={"mode"}), asked.wants_answer, state)
        result = self._results.get(key)
        if result is None:
            earlier = None
            if asked.earlier and asked.wants_answer:
                earlier = self._result(asked.previous, revision, lambda _: send({"event": "progress"}))
            result = self._work_out(asked, earlier, send)
        with self._remembering:
            self._results[key] = result
            self._results.move_to_end(key)
            if len(self._results) > _REMEMBERED:
                self._results.popitem(last=False)
        return result

    def _work_out(
        self, asked: Asked, earlier: Answer | SearchResult | None, send: Send
    ) -> Answer | SearchResult:
        def send_moments(found: SearchResult, is_rough: bool = False) -> None:
            send({"event": "moments", "moments": self._moments(found), "is_rough": is_rough})

        collection = self._collection
        request = core.Request(
            collection.root,
            asked.q.strip(),
            period=period_between(asked.since or None, asked.until or None),
            photo=read_photo(str(_photo_file(asked.like)), collection.root) if asked.like else None,
            recording=collection.member(asked.video).path if asked.video else None,
        )
        on_rough = partial(send_moments, is_rough=True)
        if not asked.wants_answer:
            return self._folder.run(lambda pipeline: pipeline.search(request, collection, on_rough))
        listener = Listener(
            send_moments,
            lambda words: send({"event": "words", "words": words}),
            on_rough,
            lambda summary: send({"event": "step", "summary": summary}),
        )
        return self._folder.run(lambda pipeline: pipeline.ask(request, collection, earlier, listener))

    def _described(self, result: Answer | SearchResult) -> dict[str, Any]:
        found = result.search if isinstance(result, Answer) else result
        # The page tells of these itself.
        notes = [note for note in found.notes if note.kind not in ("unindexed", "reader")]
        described = {
            "kind": "search",
            "moments": self._moments(found),
            "confidence": found.confidence,
            "is_doubtful": found.is_doubtful,
            "since": found.since,
            "until": found.until,
            "notes": list(map(self._collection.shorten, notes)),
            "left_out": list(map(self._collection.shorten, found.unreadable)),
        }
        if isinstance(result, Answer):
            own = {name: getattr(result, name) for name in ("status", "answer_confidence", "model", "method")}
            own["steps"] = [step.summary for step in result.steps if step.summary]
            own["needs_reader"] = any(note.kind == "reader" for note in found.notes)
            words = self._collection.shorten(result.answer)
            described |= own | {"kind": "ask", "answer": words, "pieces": self._pieces(words, found)}
        return described

    def _pieces(self, words: str, found: SearchResult) -> list[dict[str, Any]]:
        return [
            vars(piece) | {"video": piece.video and self._collection.name_of(piece.video)}
            for piece in pieces_of(words, found.moments)
        ]

    def _moments(self, found: SearchResult) -> list[dict[str, Any]]:
        return [
            {name: value for name, value in vars(moment).items() if name != "frames"}
            | {"video": self._collection.name_of(moment.video), "frame_s": moment.frame_s}
            for moment in found.moments
        ]


def question_routes(folder: ServedFolder) -> APIRouter:
    questions = _Questions(folder)
    routes = APIRouter()
    limit = Limit(_MOST_AT_ONCE, "questions")
    uploads = Limit(_MOST_PHOTOS_AT_ONCE, "uploads of photographs")

    async def as_lines(events: AsyncIterator[Event]) -> AsyncIterator[str]:
        try:
            async for event in events:
                yield json.dumps(event) + "\n"
        except Exception as error:  # the response has begun, so this is the only way left to tell
            status, message = explain(error)
            yield (
                json.dumps({"event": "failed", "status": status, "error": folder.collection.shorten(message)})
                + "\n"
            )

    @routes.get("/search", dependencies=ENDS_WITH_CALLER)
    async def search(asked: Annotated[Asked, Query()], accept: Annotated[str, Header()] = "") -> Response:
        """Search or ask. With `Accept: application/x-ndjson`, each step is sent as a line of its own."""
        events = await streamed(partial(questions.run, asked), limit)
        if _LINES in accept:
            return StreamingResponse(as_lines(events), media_type=_LINES)
        *_, result = [event async for event in events]
        return Json({name: value for name, value in result.items() if name != "event"})

    @routes.post("/photos")
    async def add_photo(request: Request) -> dict[str, str]:
        """Keep the body as a picture to search by, and reply with its `like`."""
        with uploads.place():
            return {"like": await run_in_threadpool(_keep_photo, await request.body())}

    @routes.get("/photos/{like}")
    def photo(like: str) -> Response:
        return FileResponse(_photo_file(like))

    return routes


def _photos() -> Path:
    return cache_folder("videos") / "photos"


def _keep_photo(content: bytes) -> str:
    # Only its pixels are kept, in the cache, and only the latest few photographs.
    with tempfile.TemporaryDirectory() as folder:
        upload = Path(folder, "photo")
        upload.write_bytes(content)
        try:
            photo = read_photo(str(upload), upload)
        except VidlociError as error:
            cause = str(error).removeprefix(f"--like {upload}: ")
            raise VidlociError(f"that photograph: {cause}") from error
    like = xxhash.xxh3_128_hexdigest(content)
    jpeg = io.BytesIO()
    Image.fromarray(photo.pixels).save(jpeg, "JPEG", quality=95)
    with atomic_path(_photos() / f"{like}.jpg", private=True) as unfinished:
        unfinished.write_bytes(jpeg.getvalue())
    for old in sorted(_photos().glob("*.jpg"), key=lambda file: -file.stat().st_mtime)[_KEPT_PHOTOS:]:
        old.unlink(missing_ok=True)
    return like


def _photo_file(like: str) -> Path:
    file = _photos() / f"{like}.jpg"
    if not (re.fullmatch("[0-9a-f]{32}", like) and file.is_file()):
        raise HTTPException(HTTPStatus.NOT_FOUND, "that photograph is no longer kept; add it again")
    return file
