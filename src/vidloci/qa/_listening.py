"""Tell a caller what has been found and written, while an answer is still being made."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from vidloci.models import OnWords
from vidloci.qa._answer import Answer
from vidloci.search import SearchResult


@dataclass
class Listener:
    on_moments: Callable[[SearchResult], None] | None = None
    on_words: OnWords | None = None
    on_rough: Callable[[SearchResult], None] | None = None
    on_step: Callable[[str], None] | None = None
    has_moments: bool = False
    has_words: bool = False

    def found(self, result: SearchResult) -> None:
        # Only the first counts: later searches check or compare what it found.
        if self.on_moments and not self.has_moments:
            self.on_moments(result)
        self.has_moments = True

    def began(self, step: str) -> None:
        if self.on_step:
            self.on_step(step)

    def wrote(self, words: str) -> None:
        if self.on_words and words:
            self.on_words(words)
            self.has_words = True

    def finish(self, answer: Answer) -> None:
        """Whatever was not passed on while it was made is passed on whole."""
        self.found(answer.search)
        if not self.has_words:
            self.wrote(answer.answer)


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def listener() -> Listener:
    return _listener.get() or Listener()


@contextmanager
def listening(present: Listener) -> Iterator[None]:
    token = _listener.set(present)
    try:
        yield
    finally:
        _listener.reset(token)
