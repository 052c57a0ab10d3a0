"""An OpenAI-compatible server on loopback, which replies as a test tells it to."""

import base64
import io
import json
import math
import re
import select
import threading
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

from support.videos import colour_of


def completion(text, chances=None, **message):
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": text, **message},
    }
    if chances:
        top = [{"token": token, "logprob": math.log(chance)} for token, chance in chances.items()]
        choice["logprobs"] = {"content": [{"token": text.split()[0], "logprob": 0, "top_logprobs": top}]}
    return 200, {"model": "served-1", "choices": [choice], "usage": {"prompt_tokens": 2000}}


def cut_off(text):
    """A reply that the limit on tokens ended."""
    status, body = completion(text)
    body["choices"][0]["finish_reason"] = "length"
    return status, body


def failure(status, message="no", code=None):
    return status, {"error": {"message": message, "code": code}}


def tool_call(name, arguments=None, **fields):
    return {"type": "function", "function": {"name": name, "arguments": arguments or json.dumps(fields)}}


def tool_turn(*calls):
    return completion(None, tool_calls=list(calls))


def silence(request):
    """A reply that never begins."""
    return None, None


def text_of(request):
    return "".join(part.get("text", "") for part in request["messages"][0]["content"])


def pictures_of(request, message=0):
    parts = request["messages"][message]["content"]
    urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


def see_colours(request):
    """A reader that chooses the option naming a colour that it is shown."""
    seen = [colour for colour in map(colour_of, pictures_of(request)) if colour != "grey"]
    options = re.findall(r"^([A-Z])\. (.*)$", text_of(request), re.M)
    if not options:
        return completion(" ".join(seen) or "nothing")
    letters = [letter for letter, option in options if any(colour in option for colour in seen)]
    return completion(letters[0] if letters else "I cannot tell.")


def capable(request, picture_tokens=500, context=10**6):
    """A reader that passes `vidloci reader`'s test. It counts tokens, and cuts off those past its context."""
    if "tools" in request:
        return tool_turn(tool_call("note_colour", colour="red"))
    status, body = see_colours(request)
    return status, body | {
        "usage": {"prompt_tokens": min(context, 20 + picture_tokens * len(pictures_of(request)))}
    }


class Server(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply, self.requests, self.keys = see_colours, [], []
        self.pages = {"/health": {}}
        self.visits = []
        self.at_once = self.most_at_once = 0
        self.arrivals, self.hang_ups = threading.Semaphore(0), threading.Semaphore(0)
        self.lock = threading.Lock()
        self.address = f"http://127.0.0.1:{self.server_port}/v1"
        self.settings = ["reader.backend=openai", f"reader.base_url={self.address}"]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies):
        remaining = iter(replies)
        self.reply = lambda _: next(remaining)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append(self.path)
        self._send(200 if self.path in self.server.pages else 404, self.server.pages.get(self.path))

    do_HEAD = do_GET

    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith(("/completions", "/responses")):
            page = server.pages.get(f"{self.path} {request.get('model')}")
            self._send(200 if page else 404, page)
            return
        with server.lock:
            server.requests.append(request)
            server.keys.append(self.headers["Authorization"])
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        server.arrivals.release()
        status, body = server.reply(request)
        with server.lock:
            server.at_once -= 1
        if status:
            self._send(status, body)
        elif select.select([self.connection], [], [], 300)[0]:
            server.hang_ups.release()

    def _send(self, status, body):
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.writelines(body if isinstance(body, Iterator) else [json.dumps(body).encode()])

    def log_message(self, *_):
        pass
