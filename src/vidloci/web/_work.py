"""Long work for one request: how much of it may go on at once, and its output as it comes."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from http import HTTPStatus
from typing import TypeVar

from fastapi import Depends, HTTPException, Request

from vidloci.core import Cancelled, cancelled_by, check_cancelled

Part = TypeVar("Part")

_CALLER_LEFT = (499, "the caller has left")  # nginx's status for this, which nobody receives


class Limit:
    """Work beyond the limit is refused at once, and never queued."""

    def __init__(self, most: int, what: str) -> None:
        self._free = threading.Semaphore(most)
        self._refusal = f"{most} {what} are under way, which is the limit; try again in a moment"

    @contextmanager
    def place(self) -> Iterator[None]:
        if not self._free.acquire(blocking=False):
            raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, self._refusal)
        try:
            yield
        finally:
            self._free.release()


async def _cancel_when_caller_leaves(request: Request) -> AsyncIterator[None]:
    has_left = threading.Event()

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        has_left.set()

    watcher = asyncio.create_task(watch())
    try:
        with cancelled_by(has_left):
            yield
    except Cancelled:
        raise HTTPException(*_CALLER_LEFT) from None
    finally:
        has_left.set()
        watcher.cancel()


ENDS_WITH_CALLER = [Depends(_cancel_when_caller_leaves)]
"""The dependencies of a route whose work, and any call to a reader in it, ends when its caller leaves."""


async def streamed(work: Callable[[Callable[[Part], None]], None], limit: Limit) -> AsyncIterator[Part]:
    """Give what `work` sends from a thread of its own, in a route that has `ENDS_WITH_CALLER`.

    It waits for the first part, so that an early error can still be the response.
    """
    loop = asyncio.get_running_loop()
    parts: asyncio.Queue[Part | Exception | None] = asyncio.Queue()

    def put(part: Part | Exception | None) -> None:
        with suppress(RuntimeError):  # the server may have stopped
            loop.call_soon_threadsafe(parts.put_nowait, part)

    def send(part: Part) -> None:
        check_cancelled()
        put(part)

    def run() -> None:
        try:
            with limit.place():
                work(send)
        except Cancelled:
            put(HTTPException(*_CALLER_LEFT))
        except Exception as error:
            put(error)
        put(None)

    async def receive() -> Part | None:
        part = await parts.get()
        if isinstance(part, Exception):
            raise part
        return part

    async def all_from(part: Part | None) -> AsyncIterator[Part]:
        while part is not None:
            yield part
            part = await receive()

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return all_from(await receive())
