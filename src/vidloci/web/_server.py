"""The server that the app and the annotation tool share: who may ask, how much, and how errors are told."""

import json
import mimetypes
import os
import socket
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import vidloci
from vidloci.core import VidlociError, first_line
from vidloci.library import NoSuchRecording, TooManyMaps
from vidloci.palace import PalaceChanged
from vidloci.report import SHARED_PARTS
from vidloci.web._access import Access, load_token, query_without_secrets

API = "/api/v1"
LOOPBACK = "127.0.0.1"
MOST_PHOTO_BYTES = 20 << 20
_MOST_BODY_BYTES = 1 << 20
_STATIC = Path(__file__).with_name("static")
_LOCKED_PAGE_PARTS = ("/shared/theme.css", "/static/parts.css", "/static/icon.svg")
_STATUSES = {
    NoSuchRecording: HTTPStatus.NOT_FOUND,
    PalaceChanged: HTTPStatus.CONFLICT,
    TooManyMaps: HTTPStatus.TOO_MANY_REQUESTS,
}
_NO_TOKEN = (
    "open the address that vidloci printed, with its token; "
    "a program sends that token as `Authorization: Bearer TOKEN`"
)
_LAST_REQUESTS_S = 1  # A caller that never finishes its request must not keep the server from stopping.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


class Json(JSONResponse):
    """In ASCII, since a file's name may hold what UTF-8 cannot."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


@contextmanager
def running(
    routes: Sequence[APIRouter], pages: dict[str, str], host: str, ports: Sequence[int]
) -> Iterator[str]:
    """Serve on the first of the ports that is free, and give the address to open, with its token.

    `pages` names the file in `static/` for each path that a person may open.
    """
    token = load_token()
    with _listen(host, ports) as listener:
        port = listener.getsockname()[1]
        app = _Guard(_app(routes, pages), Access(token, port), pages)
        settings = uvicorn.Config(
            app,
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=_LAST_REQUESTS_S,
        )
        server = uvicorn.Server(settings)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield _address(host, port, token)
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


def wait_for_interrupt() -> None:
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)


def _listen(host: str, ports: Sequence[int]) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in ports:
        try:
            listener = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            cause = (getattr(error, "strerror", None) or first_line(error)).partition(" (while")[0]
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            return listener
    raise VidlociError(f"cannot listen on {host}, --port {ports[0]}: {cause}")


def _address(host: str, port: int, token: str) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    name = f"[{name}]" if ":" in name else name
    return f"http://{name}:{port}/?token={token}"


def _app(routes: Sequence[APIRouter], pages: dict[str, str]) -> FastAPI:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app = FastAPI(
        title="vidloci",
        version=vidloci.__version__,
        openapi_url=f"{API}/openapi.json",
        docs_url=None,
        redoc_url=None,
        default_response_class=Json,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in routes:
        app.include_router(router, prefix=API)
    for path in pages:
        app.add_route(path, lambda request: FileResponse(_STATIC / pages[request.url.path]))
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/shared", StaticFiles(directory=SHARED_PARTS))
    for kind in (HTTPException, RequestValidationError, VidlociError, Exception):
        app.add_exception_handler(kind, _tell)
    return app


def _tell(request: Request, error: Exception) -> Response:
    status, message = explain(error)
    video = request.query_params.get("video")
    return _refusal(status, _named_as_asked(message, video) if video else message)


def _named_as_asked(message: str, video: str) -> str:
    """Take the server's folder out of a message that starts with the path of a video, or of its subtitles."""
    stem = Path(video).parent / Path(video).stem
    folder, found, rest = message.partition(f"{os.sep}{stem}.")
    return f"{stem}.{rest}" if found and Path(folder).is_absolute() else message


def explain(error: BaseException) -> tuple[int, str]:
    """Return the status of HTTP for an error, and its message."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return HTTPStatus.BAD_REQUEST, f"{first['loc'][-1]}: {first['msg']}"
    if isinstance(error, VidlociError):
        return _STATUSES.get(type(error), HTTPStatus.BAD_REQUEST), str(error)
    return HTTPStatus.INTERNAL_SERVER_ERROR, f"{type(error).__name__}: {first_line(error)}"


def _refusal(status: int, message: str) -> Response:
    return Json({"error": message}, status)


class _Guard:
    """Stands before every route and file."""

    def __init__(self, app: ASGIApp, access: Access, pages: Collection[str]) -> None:
        self._app = app
        self._access = access
        self._pages = pages

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        answer = _check_site(request) or self._check_caller(request) or _check_size(request) or self._app
        scope["query_string"] = query_without_secrets(request).encode()  # routes refuse unknown names
        await answer(scope, receive, send_with_headers)

    def _check_caller(self, request: Request) -> Response | None:
        access = self._access
        path = request.scope["path"]
        if access.has_token(request):
            return (
                access.sign_in(request) if path in self._pages and "token" in request.query_params else None
            )
        if path.startswith(API):
            if access.has_cookie(request) and access.has_key(request):
                return None
            return _refusal(HTTPStatus.UNAUTHORIZED, _NO_TOKEN)
        if access.has_cookie(request) or path in _LOCKED_PAGE_PARTS:
            return None
        return HTMLResponse((_STATIC / "locked.html").read_bytes(), HTTPStatus.UNAUTHORIZED)


def _check_site(request: Request) -> Response | None:
    """Another site may link to a page, and do nothing else."""
    headers = request.headers
    is_link = headers.get("Sec-Fetch-Dest") == "document" and not request.scope["path"].startswith(API)
    is_ours = headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    origin = headers.get("Origin")
    if (is_ours or is_link) and (origin is None or origin.partition("://")[2] == headers.get("Host")):
        return None
    return _refusal(HTTPStatus.FORBIDDEN, "only this server's own pages may ask")


def _check_size(request: Request) -> Response | None:
    if "Transfer-Encoding" in request.headers:
        return _refusal(HTTPStatus.LENGTH_REQUIRED, "a request must give its Content-Length")
    most = MOST_PHOTO_BYTES if request.scope["path"] == f"{API}/photos" else _MOST_BODY_BYTES
    if int(request.headers.get("Content-Length", 0)) > most:
        return _refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the limit for this is {most >> 20} MiB")
    return None
