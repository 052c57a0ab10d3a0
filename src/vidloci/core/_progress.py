"""Progress bars and logs. Both go to standard error, which leaves standard output to results."""

import logging
import time
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

Item = TypeVar("Item")
log = logging.getLogger("vidloci")
_LOG_EVERY_S = 30


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(stderr=True)


@cache
def warn_once(message: str) -> None:
    """For what is found each time that a file is opened."""
    log.warning("%s", message)


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield the items under a bar, or with an occasional log line when there is no terminal."""
    if console().is_terminal:
        from rich import markup, progress

        yield from progress.track(items, markup.escape(description), total, console=console(), transient=True)
        return
    started = reported = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if (now := time.monotonic()) - reported > _LOG_EVERY_S:
            left_s = (now - started) / done * (total - done)
            log.info("%s: %d of %d, about %.0f s left", description, done, total, left_s)
            reported = now
