"""What asking gives back."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from vidloci.core._types import Cost, Span
from vidloci.models._reader import Prompt, Reader
from vidloci.search._result import SearchResult


@dataclass(frozen=True)
class Support:
    """A part of the graph that an answer rests on."""

    kind: str
    id: str | int
    """A zone's or an object's id, or an interaction's place in its list."""
    name: str
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class Answer:
    answer: str
    """The chosen option's text, or else what the reader wrote."""
    choice: int | None
    """An index from 0. None for an open question, and for a reply that names no single option."""
    status: str
    """ok, or unparsed."""
    shown: tuple[float, ...]
    """The times of the frames that the reader saw, in order."""
    search: SearchResult
    reply: str
    model: str | None
    """None when the graph settled the question by itself."""
    probabilities: tuple[float, ...] | None
    support: tuple[Support, ...] = ()

    @property
    def cost(self) -> Cost:
        return self.search.cost

    def to_json(self) -> dict[str, Any]:
        own = {key: value for key, value in asdict(self).items() if key != "search"}
        return own | self.search.to_json()


def ask_reader(
    reader: Reader, prompt: Prompt, options: Sequence[str], found: SearchResult, shown: Sequence[float] = ()
) -> Answer:
    reply = reader.choose(prompt, options) if options else reader.write(prompt)
    found.cost.reader_calls += 1
    found.cost.prompt_tokens += reply.prompt_tokens
    understood = reply.choice is not None if options else bool(reply.text)
    text = reply.text if reply.choice is None else options[reply.choice]
    status = "ok" if understood else "unparsed"
    return Answer(
        text, reply.choice, status, tuple(shown), found, reply.text, reply.model, reply.probabilities
    )
