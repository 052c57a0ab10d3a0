"""Keep an engine's work with the reader that the user has chosen last."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from vidloci.core import ReaderChanged, with_current_reader

if TYPE_CHECKING:
    from vidloci.engine._engine import Engine

Work = TypeVar("Work", bound=Callable[..., Any])


class Latest:
    """The engine that has the current reader. An engine shares this with its copies and its successors."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._replacing = threading.Lock()

    def get(self) -> "Engine":
        with self._replacing:
            config = with_current_reader(self._engine.config)
            if config is not self._engine.config:
                self._engine = self._engine.with_readers(config)
                self._engine.latest = self
            return self._engine


def follows_reader(method: Work) -> Work:
    """Run an engine's method with the current reader, and begin it again if the reader changes meanwhile.

    The work cannot simply go on, since its prompts and its cache keys depend on the reader.
    """

    @wraps(method)
    def run(engine: "Engine", *arguments: Any, **options: Any) -> Any:
        while True:
            latest = engine.latest.get()
            if latest.config is not engine.config:
                engine = latest.with_prepared(engine.prepared) if engine.prepared else latest
            with suppress(ReaderChanged):
                return method(engine, *arguments, **options)

    return cast(Work, run)
