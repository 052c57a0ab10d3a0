"""Serve the annotation page on loopback, to that page alone."""

import io
import json
import mimetypes
import re
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from PIL import Image

from vidloci.annotate._annotations import Annotations
from vidloci.core import AnyPath, Config, VidlociError, parse_json

_ASSETS = {
    "/": ("page.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_NUMBERED = re.compile(r"/(\w+)/(\d{1,9})(?:/(\d+(?:\.\d+)?))?")  # such as /videos/0/12.5
_MOST_BODY_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 18
_FRAME_SIDE = 960
_GUARDS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def annotate_questions(
    questions: AnyPath, out: AnyPath | None = None, config: Config | None = None, *, port: int = 0
) -> None:
    """Serve a page on this machine for reviewing questions and marking keyframes, until Ctrl-C.

    It prints the page's address. The same call goes on from what `out` holds.

    Args:
        questions: A question file, which is never changed.
        out: The JSON Lines file to which each change is saved. By default, NAME.annotated.jsonl.
        config: Its `data` settings choose the questions and find their videos.
        port: On 127.0.0.1. With 0, any that is free.

    Raises:
        VidlociError: If a file cannot be read, the port is taken, or another call is writing `out`.

    Example:
        >>> vidloci.annotate_questions("questions.jsonl", port=8123)  # doctest: +SKIP
        Open http://127.0.0.1:8123/ to annotate. It saves to questions.annotated.jsonl
    """
    source = Path(questions)
    target = Path(out) if out else source.resolve().with_name(f"{source.resolve().stem}.annotated.jsonl")
    if not source.exists():
        raise VidlociError(f"{source}: no such file")
    try:
        with FileLock(target.with_name(f".{target.name}.lock"), timeout=0):
            annotations = Annotations(source, target, (config or Config()).data)
            with _listen(annotations, port) as server, suppress(KeyboardInterrupt):
                address = f"http://127.0.0.1:{server.server_port}/"
                print(f"Open {address} to annotate. It saves to {target}", flush=True)
                server.serve_forever()
    except Timeout as error:
        raise VidlociError(f"{target}: another `vidloci annotate` is writing it") from error


def _listen(annotations: Annotations, port: int) -> ThreadingHTTPServer:
    try:
        return ThreadingHTTPServer(("127.0.0.1", port), partial(_Handler, annotations))
    except (OSError, OverflowError) as error:
        raise VidlociError(f"--port {port}: {error}") from error


class _Handler(BaseHTTPRequestHandler):
    server: ThreadingHTTPServer

    def __init__(self, annotations: Annotations, *arguments: Any) -> None:
        self._annotations = annotations
        with suppress(ConnectionError):  # a player drops its request at every seek
            super().__init__(*arguments)

    def do_GET(self) -> None:
        if not self._is_from_our_page():
            return self._send_json({"error": "only this tool's own page may ask"}, HTTPStatus.FORBIDDEN)
        try:
            self._route()
        except IndexError:
            self._send_json({"error": "not found"}, HTTPStatus.NOT_FOUND)
        except (VidlociError, ValueError) as error:
            self._send_json({"error": str(error)}, HTTPStatus.BAD_REQUEST)

    do_PUT = do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        pass

    def _is_from_our_page(self) -> bool:
        """Another site can point its own name at loopback, so the Host is checked as well as the origin."""
        hosts = [f"{name}:{self.server.server_port}" for name in ("127.0.0.1", "localhost")]
        host = self.headers["Host"]
        site = self.headers.get("Sec-Fetch-Site", "none")
        opens_page = self.path == "/" and self.headers["Sec-Fetch-Dest"] == "document"
        same_origin = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        return host in hosts and same_origin and (site in ("none", "same-origin") or opens_page)

    def _route(self) -> None:
        annotations = self._annotations
        numbered = _NUMBERED.fullmatch(self.path)
        match self.command, numbered.groups() if numbered else self.path:
            case "GET", str(path) if path in _ASSETS:
                name, kind = _ASSETS[path]
                self._send(files("vidloci.annotate").joinpath(name).read_bytes(), f"{kind}; charset=utf-8")
            case "GET", "/questions":
                self._send_json(annotations.overview())
            case "GET", ("questions", number, None):
                self._send_json(annotations.describe(int(number)))
            case "PUT", ("questions", number, None):
                annotations.save(int(number), self._body())
                self._send_json({})
            case "GET", ("videos", number, None):
                self._send_video(annotations.videos[int(number)])
            case "GET", ("videos", number, time_s):
                self._send_frame(annotations.videos[int(number)], float(time_s))
            case _:
                raise IndexError

    def _body(self) -> dict[str, Any]:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 < length <= _MOST_BODY_BYTES:
            raise VidlociError(f"a request must have 1 to {_MOST_BODY_BYTES:,} bytes")
        edit = parse_json(self.rfile.read(length).decode(), "the request")
        if not isinstance(edit, dict):
            raise VidlociError("a request must be a JSON object")
        return edit

    def _send_frame(self, path: Path, time_s: float) -> None:
        video = self._annotations.clock.open(path)
        (frame,) = video.frames_at([min(time_s, video.duration_s)], _FRAME_SIDE)
        jpeg = io.BytesIO()
        Image.fromarray(frame.pixels).save(jpeg, "JPEG", quality=85)
        self._send(jpeg.getvalue(), "image/jpeg")

    def _send_video(self, video: Path) -> None:
        size = video.stat().st_size
        start, end = 0, size
        status = HTTPStatus.OK
        headers = {"Accept-Ranges": "bytes"}
        asked = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if asked and any(asked.groups()):
            status = HTTPStatus.PARTIAL_CONTENT
            start = int(asked[1]) if asked[1] else max(0, size - int(asked[2]))
            end = min(size, int(asked[2]) + 1) if asked[1] and asked[2] else size
            if start >= end:
                return self._send_json({"error": "no such bytes"}, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE)
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        kind = mimetypes.guess_type(video.name)[0] or ""
        kind = kind if kind.startswith("video/") else "application/octet-stream"
        self._start(status, kind, end - start, headers)
        with video.open("rb") as file:
            file.seek(start)
            while block := file.read(min(_BLOCK_BYTES, end - file.tell())):
                self.wfile.write(block)
        return None

    def _send_json(self, content: Any, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(json.dumps(content).encode(), "application/json", status)

    def _send(self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._start(status, kind, len(body), {})
        self.wfile.write(body)

    def _start(self, status: HTTPStatus, kind: str, length: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        about = {"Content-Type": kind, "Content-Length": str(length)}
        for name, value in (_GUARDS | headers | about).items():
            self.send_header(name, value)
        self.end_headers()
