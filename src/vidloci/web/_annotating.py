"""The annotation tool: its routes, on the app's server."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException
from fastapi import Path as InPath
from fastapi.responses import Response
from filelock import FileLock, Timeout
from pydantic import BaseModel

from vidloci.core import AnyPath, Config, VidlociError, digest
from vidloci.video import Video
from vidloci.web._annotations import Annotations, Conflict
from vidloci.web._media import media_routes
from vidloci.web._server import LOOPBACK, Json, running, wait_for_interrupt

_OWN_PORTS = range(20_000, 30_000)


def annotate_questions(
    questions: AnyPath, out: AnyPath | None = None, config: Config | None = None, *, port: int = 0
) -> None:
    """Serve a page on this machine for reviewing questions and marking keyframes, until Ctrl-C.

    It prints the page's address. The same call goes on from what `out` holds.

    Args:
        questions: A question file, which is never changed.
        out: The JSON Lines file to which each change is saved. By default, NAME.annotated.jsonl.
        config: Its `data` settings choose the questions and find their videos.
        port: On 127.0.0.1. With 0, one that is free, and if it can be, the same each time for one `out`.

    Raises:
        VidlociError: If a file cannot be read, the port is taken, or another call is writing `out`.

    Example:
        >>> vidloci.annotate_questions("questions.jsonl", port=8123)  # doctest: +SKIP
        Open http://127.0.0.1:8123/?token=... to annotate. It saves to questions.annotated.jsonl
    """
    source = Path(questions)
    target = Path(out) if out else source.resolve().with_name(f"{source.resolve().stem}.annotated.jsonl")
    with annotating(source, target, config or Config(), port) as address:
        print(f"Open {address} to annotate. It saves to {target}", flush=True)
        wait_for_interrupt()


@contextmanager
def annotating(source: Path, out: Path, config: Config, port: int) -> Iterator[str]:
    """Gives the address."""
    if not source.exists():
        raise VidlociError(f"{source}: no such file")
    # An open tab finds a restarted server again.
    own_port = _OWN_PORTS[int(digest(out.resolve()), 16) % len(_OWN_PORTS)]
    try:
        with FileLock(out.with_name(f".{out.name}.lock"), timeout=0):
            routes = _routes(Annotations(source, out, config.data))
            with running(
                routes, {"/": "annotate.html"}, LOOPBACK, [port] if port else [own_port, 0]
            ) as address:
                yield address
    except Timeout as error:
        raise VidlociError(f"{out}: another `vidloci annotate` is writing it") from error


class Change(BaseModel, extra="forbid"):
    before: dict[str, Any]
    """All the question's fields, as the page last knew them."""
    after: dict[str, Any]


def _routes(annotations: Annotations) -> list[APIRouter]:
    # Each names the file, so a tab that was opened on another can neither read nor write this one.
    routes = APIRouter()
    videos = {f"{annotations.identity}-{number}": path for number, path in enumerate(annotations.videos)}

    def open_video(name: str) -> Video:
        if name not in videos:
            raise HTTPException(HTTPStatus.NOT_FOUND, f"{name}: there is no such video among the questions'")
        return annotations.clock.open(videos[name])

    def check(file: str, number: int) -> None:
        if file != annotations.identity:
            raise HTTPException(HTTPStatus.GONE, "this address now serves another file of questions")
        if number >= len(annotations):
            raise HTTPException(HTTPStatus.NOT_FOUND, f"there is no question {number}")

    @routes.get("/questions")
    def overview() -> Json:
        return Json(annotations.overview())

    @routes.get("/questions/{file}/{number}")
    def describe(file: str, number: Annotated[int, InPath(ge=0)]) -> Json:
        check(file, number)
        return Json(annotations.describe(number))

    @routes.patch("/questions/{file}/{number}")
    def save(file: str, number: Annotated[int, InPath(ge=0)], change: Change) -> Json:
        check(file, number)
        try:
            return Json(annotations.save(number, change.before, change.after))
        except Conflict as error:
            raise HTTPException(HTTPStatus.CONFLICT, str(error)) from error

    @routes.get("/frame-times")
    def frame_times(video: str) -> Response:
        """Return when each frame first appears, as little-endian 64-bit floats."""
        times_s = open_video(video).frame_times_s
        return Response(times_s.astype("<f8").tobytes(), media_type="application/octet-stream")

    return [routes, media_routes(open_video)]
