"""The one box: search or ask, and send what is known as soon as it is known."""

import io
import json
import re
import tempfile
import threading
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from dataclasses import asdict, replace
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

from vidloci.core import (
    Moment,
    VidlociError,
    atomic_path,
    cache_folder,
    check_question,
    digest,
    progress_to,
)
from vidloci.data import read_photo
from vidloci.engine import Prepared
from vidloci.planning import is_question
from vidloci.qa import Answer
from vidloci.search import SearchResult
from vidloci.web._folder import Folder, Item
from vidloci.web._indexer import Indexer
from vidloci.web._palaces import Palaces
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


class Questions:
    """It remembers the latest results, so that Back and a follow-up cost nothing."""

    def __init__(self, folder: Folder, indexer: Indexer, palaces: Palaces) -> None:
        self._folder = folder
        self._indexer = indexer
        self._palaces = palaces
        self._results: OrderedDict[str, Answer | SearchResult] = OrderedDict()
        self._remembering = threading.Lock()

    def run(self, asked: Asked, send: Send) -> None:
        started = time.perf_counter()
        if asked.q.strip() or not asked.like:
            check_question(asked.q, ())
        self._items(asked)
        send({"event": "started", "kind": "ask" if asked.wants_answer else "search"})
        while not self._indexer.has_loaded.wait(_NOTICE_S):
            send({"event": "loading"})
        revision = self._folder.revision
        items = self._items(asked)
        entries = {item.path: item.entry for item in items if item.entry}
        if not entries:
            why = self._indexer.load_error or f"{asked.video or 'the library'} has not been indexed yet"
            raise HTTPException(HTTPStatus.CONFLICT, why)
        prepared = Prepared(self._folder.engine.latest.get().config, entries, self._palaces.by_path())
        # Each step of progress is a chance to notice that the caller has left.
        with self._indexer.giving_way(), progress_to(lambda description, share: send({"event": "progress"})):
            result = self._result(asked, prepared, revision, send)
        coverage = {
            "searched": len(entries),
            "waiting": sum(item.state == "waiting" for item in items),
            "partial": sum(item.state == "partial" for item in items),
            "seconds": time.perf_counter() - started,
        }
        send({"event": "result"} | self._described(result) | coverage)

    def _items(self, asked: Asked) -> list[Item]:
        return [self._folder.item(asked.video)] if asked.video else list(self._folder.items.values())

    def _result(self, asked: Asked, prepared: Prepared, revision: str, send: Send) -> Answer | SearchResult:
        state = [revision, self._palaces.revision(), repr(prepared.config), date.today()]
        key = digest(asked.model_dump(exclude={"mode"}), asked.wants_answer, state)
        result = self._results.get(key)
        if result is None:
            earlier = None
            if asked.earlier and asked.wants_answer:
                earlier = self._result(
                    asked.previous, prepared, revision, lambda _: send({"event": "progress"})
                )
            result = self._work_out(asked, prepared, earlier, send)
        with self._remembering:
            self._results[key] = result
            self._results.move_to_end(key)
            if len(self._results) > _REMEMBERED:
                self._results.popitem(last=False)
        return result

    def _work_out(
        self, asked: Asked, prepared: Prepared, earlier: Answer | SearchResult | None, send: Send
    ) -> Answer | SearchResult:
        def send_moments(found: SearchResult, is_rough: bool = False) -> None:
            send({"event": "moments", "moments": self._moments(found), "is_rough": is_rough})

        engine = self._folder.engine.with_prepared(
            replace(prepared, on_rough=partial(send_moments, is_rough=True))
        )
        narrowing: dict[str, Any] = {"since": asked.since or None, "until": asked.until or None}
        narrowing["like"] = _photo_file(asked.like) if asked.like else None
        if not asked.wants_answer:
            return engine.search(self._folder.path, asked.q, **narrowing)
        if isinstance(earlier, SearchResult):  # it has no words, but "it" is still what was searched for
            earlier = Answer("", None, "ok", (), earlier, "", None, None, question=asked.earlier[-1])
        return engine.ask(
            self._folder.item(asked.video).path if asked.video else self._folder.path,
            asked.q,
            after=earlier,
            on_moments=send_moments,
            on_words=lambda words: send({"event": "words", "words": words}),
            **narrowing,
        )

    def _described(self, result: Answer | SearchResult) -> dict[str, Any]:
        found = result.search if isinstance(result, Answer) else result
        notes = [note for note in found.notes if "`vidloci index`" not in note]  # the app does that itself
        described = {
            "kind": "search",
            "moments": self._moments(found),
            "confidence": found.confidence,
            "is_doubtful": found.is_doubtful,
            "since": found.since,
            "until": found.until,
            "notes": [self._folder.shorten(note) for note in notes + list(found.unreadable)],
        }
        if isinstance(result, Answer):
            own = {name: getattr(result, name) for name in ("status", "answer_confidence", "model", "method")}
            described |= own | {"kind": "ask", "answer": self._folder.shorten(result.answer)}
        return described

    def _moments(self, found: SearchResult) -> list[dict[str, Any]]:
        def best_frame_s(moment: Moment) -> float:
            own = (each for each in found.frames if each.video == moment.video and moment.holds(each.time_s))
            return next((frame.time_s for frame in own), (moment.start_s + moment.end_s) / 2)

        return [
            asdict(each) | {"video": self._folder.name_of(each.video), "frame_s": best_frame_s(each)}
            for each in found.moments
        ]


def question_routes(questions: Questions, folder: Folder) -> APIRouter:
    routes = APIRouter()
    limit = Limit(_MOST_AT_ONCE, "questions")
    uploads = Limit(_MOST_PHOTOS_AT_ONCE, "uploads of photographs")

    async def as_lines(events: AsyncIterator[Event]) -> AsyncIterator[str]:
        try:
            async for event in events:
                yield json.dumps(event) + "\n"
        except Exception as error:  # the response has begun, so this is the only way left to tell
            status, message = explain(error)
            yield json.dumps({"event": "failed", "status": status, "error": folder.shorten(message)}) + "\n"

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
        """The body is a picture to search by. The reply has its `like`."""
        with uploads.place():
            return {"like": await run_in_threadpool(_keep_photo, await request.body())}

    @routes.get("/photos/{like}")
    def photo(like: str) -> Response:
        return FileResponse(_photo_file(like))

    return routes


def _photos() -> Path:
    return cache_folder("videos") / "photos"


def _keep_photo(content: bytes) -> str:
    """Only its pixels are kept, in the cache, and only the latest few photographs."""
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
