"""End work once its caller has left."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_has_left: ContextVar[threading.Event | None] = ContextVar("has_left", default=None)


class Cancelled(BaseException):
    """The caller has left. This is no `Exception`, so that it is not taken for the failure of one video."""


@contextmanager
def cancelled_by(has_left: threading.Event) -> Iterator[None]:
    """Make `check_cancelled` raise, in this context and its copies, once the event is set."""
    token = _has_left.set(has_left)
    try:
        yield
    finally:
        _has_left.reset(token)


def check_cancelled() -> None:
    has_left = _has_left.get()
    if has_left and has_left.is_set():
        raise Cancelled
