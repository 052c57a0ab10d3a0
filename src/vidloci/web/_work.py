"""Long work for one request: how much of it may go on at once, and its output as it comes."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import TypeVar

from fastapi import HTTPException

Part = TypeVar("Part")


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


class _Abandoned(BaseException):
    """Nobody is listening. It is no `Exception`, so that it is not taken for the failure of one video."""


async def streamed(work: Callable[[Callable[[Part], None]], None], limit: Limit) -> AsyncIterator[Part]:
    """What `work` sends from a thread of its own. Once the caller has left, sending ends the work.

    It waits for the first part, so that an early error can still be the response.
    """
    loop = asyncio.get_running_loop()
    parts: asyncio.Queue[Part | Exception | None] = asyncio.Queue()
    has_left = threading.Event()

    def send(part: Part | Exception | None) -> None:
        if has_left.is_set() or loop.is_closed():
            raise _Abandoned
        loop.call_soon_threadsafe(parts.put_nowait, part)

    def run() -> None:
        with suppress(_Abandoned):
            try:
                with limit.place():
                    work(send)
            except Exception as error:
                send(error)
            send(None)

    async def receive() -> Part | None:
        part = await parts.get()
        if isinstance(part, Exception):
            raise part
        return part

    async def all_from(part: Part | None) -> AsyncIterator[Part]:
        try:
            while part is not None:
                yield part
                part = await receive()
        finally:
            has_left.set()

    threading.Thread(target=run, daemon=True).start()
    return all_from(await receive())
