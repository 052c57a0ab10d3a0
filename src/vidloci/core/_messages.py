"""What the user is told beside the results: errors, logs and progress. The last two go to standard error."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

Item = TypeVar("Item")
log = logging.getLogger("vidloci")
_LOG_EVERY_S = 30
# Control codes, those that reverse the text after them, and the bytes of a file's name that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")
_shared_bar: ContextVar[Callable[[str, float], None] | None] = ContextVar("shared_bar", default=None)


class VidlociError(Exception):
    """Bad input or a bad setting. The message is one line that names it and the cause.

    Example:
        >>> try:
        ...     vidloci.Video("missing.mp4")
        ... except vidloci.VidlociError as error:
        ...     print(error)
        missing.mp4: no such file
    """


class ModelCallError(VidlociError):
    """A call to a model failed, so there is no reply: neither a right nor a wrong one."""


class PromptTooLarge(ModelCallError):
    """The model refused the prompt for its size, as it will refuse the others like it."""


class ModelRefused(VidlociError):
    """Every later call would fail as this one did: a bad key, an unknown model, or no credit. So stop."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey, or that cannot be encoded."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _spell_out(record: logging.LogRecord) -> bool:
    record.msg = printable(record.getMessage())
    record.args = ()
    return True


log.addFilter(_spell_out)


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, emoji=False, highlight=False)


@cache
def warn_once(message: str) -> None:
    """Warn once about what would be found again each time that a file is opened."""
    log.warning("%s", message)


@contextmanager
def progress_to(show: Callable[[str, float], None]) -> Iterator[None]:
    """This thread's progress goes to `show`, as a description and a share from 0 to 1, in place of a bar."""
    token = _shared_bar.set(show)
    try:
        yield
    finally:
        _shared_bar.reset(token)


@contextmanager
def one_bar(steps: int) -> Iterator[Callable[[], None]]:
    """Make each `track` inside fill the present step of one bar. Call what it gives when a step ends."""
    outer = _shared_bar.get()
    if not (outer or console().is_terminal):
        yield lambda: None
        return
    done = 0

    def end_step() -> None:
        nonlocal done
        done += 1

    def show(description: str, share: float) -> None:
        if outer:
            outer(description, (done + share) / steps)
        else:
            progress.update(task, description=description, completed=done + share, visible=True)

    progress = _progress(disable=bool(outer))
    task = progress.add_task("", total=steps, visible=False)
    with progress_to(show), progress:
        yield end_step


def _progress(disable: bool = False) -> "Progress":
    from rich.progress import Progress, TextColumn

    # Rich's own first column would read a file's name as markup and emoji.
    columns = [TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]]
    return Progress(*columns, console=console(), transient=True, disable=disable)


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield the items under a bar."""
    with bar(description, total) as show:
        for done, item in enumerate(items, start=1):
            yield item
            show(done)


@contextmanager
def bar(description: str, total: int) -> Iterator[Callable[[float], None]]:
    """Give a function that shows how much is done: in a bar, or with no terminal in the log."""
    description = printable(description)
    if show := _shared_bar.get():
        show(description, 0)
        yield lambda done: show(description, done / total)
    elif console().is_terminal:
        with _progress() as progress:
            task = progress.add_task(description, total=total)
            yield lambda done: progress.update(task, completed=done)
    else:
        yield _logging_progress(description, total)


def _logging_progress(description: str, total: int) -> Callable[[float], None]:
    started = reported = time.monotonic()

    def show(done: float) -> None:
        nonlocal reported
        now = time.monotonic()
        if done and now - reported > _LOG_EVERY_S:
            left_s = (now - started) / done * (total - done)
            log.info("%s: %.0f%%, about %.0f s left", description, 100 * done / total, left_s)
            reported = now

    return show
