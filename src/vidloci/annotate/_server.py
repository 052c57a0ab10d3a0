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

_ASSETS = {"/": "page.html", "/page.js": "page.js", "/page.css": "page.css"}
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_MOST_BODY_BYTES, _BLOCK_BYTES, _FRAME_SIDE = 1 << 20, 1 << 18, 960
_GUARDS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def annotate_questions(
    questions: AnyPath, out: AnyPath | None = None, config: Config | None = None, *, port: int = 0
) -> None:
    """Prints the page's address, and serves it until Ctrl-C. The same call goes on from what `out` holds."""
    source = Path(questions)
    target = Path(out) if out else source.resolve().with_name(f"{source.resolve().stem}.annotated.jsonl")
    if not source.exists():
        raise VidlociError(f"{source}: no such file")
    try:
        with FileLock(target.with_name(f".{target.name}.lock"), timeout=0):
            annotations = Annotations(source, target, (config or Config()).data)
            with _listen(annotations, port) as server, suppress(KeyboardInterrupt):
                print(
                    f"Open http://127.0.0.1:{server.server_port}/ to annotate. It saves to {target}",
                    flush=True,
                )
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
        host, site = self.headers["Host"], self.headers.get("Sec-Fetch-Site", "none")
        opens_page = self.path == "/" and self.headers["Sec-Fetch-Dest"] == "document"
        same_origin = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        return host in hosts and same_origin and (site in ("none", "same-origin") or opens_page)

    def _route(self) -> None:
        annotations, found = (
            self._annotations,
            re.fullmatch(r"/(\w+)/(\d{1,9})(?:/(\d+(?:\.\d+)?))?", self.path),
        )
        match self.command, found.groups() if found else self.path:
            case "GET", str(path) if name := _ASSETS.get(path):
                kind = f"{_TYPES[name.split('.')[1]]}; charset=utf-8"
                self._send(files("vidloci.annotate").joinpath(name).read_bytes(), kind)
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
                footage = annotations.clock.open(annotations.videos[int(number)])
                (frame,) = footage.frames_at([min(float(time_s), footage.duration_s)], _FRAME_SIDE)
                Image.fromarray(frame.pixels).save(jpeg := io.BytesIO(), "JPEG", quality=85)
                self._send(jpeg.getvalue(), "image/jpeg")
            case _:
                raise IndexError

    def _body(self) -> dict[str, Any]:
        if not 0 < (length := int(self.headers.get("Content-Length", 0))) <= _MOST_BODY_BYTES:
            raise VidlociError(f"a request must have 1 to {_MOST_BODY_BYTES:,} bytes")
        if not isinstance(edit := parse_json(self.rfile.read(length).decode(), "the request"), dict):
            raise VidlociError("a request must be a JSON object")
        return edit

    def _send_video(self, video: Path) -> None:
        size, asked = video.stat().st_size, re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        start, end, headers = 0, size, {"Accept-Ranges": "bytes"}
        if partly := asked and any(asked.groups()):
            start = int(asked[1]) if asked[1] else max(0, size - int(asked[2]))
            end = min(size, int(asked[2]) + 1) if asked[1] and asked[2] else size
            if start >= end:
                return self._send_json({"error": "no such bytes"}, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE)
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        kind = mimetypes.guess_type(video.name)[0] or ""
        kind = kind if kind.startswith("video/") else "application/octet-stream"
        self._start(HTTPStatus.PARTIAL_CONTENT if partly else HTTPStatus.OK, kind, end - start, headers)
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
        for name, value in (
            _GUARDS | headers | {"Content-Type": kind, "Content-Length": str(length)}
        ).items():
            self.send_header(name, value)
        self.end_headers()
