"""What asking gives back."""

from dataclasses import asdict, dataclass
from typing import Any

from vidloci.core import Cost, Span
from vidloci.search._result import SearchResult


@dataclass(frozen=True)
class Support:
    """A part of the graph that an answer rests on."""

    kind: str
    """zone, object, interaction, way or first; or, from the search, found or guessed."""
    id: str | int
    """A zone's or an object's id, or an interaction's place in its list."""
    name: str
    spans: tuple[Span, ...]


def sighting(name: str, found: SearchResult) -> Support:
    return Support("guessed" if found.is_doubtful else "found", name, name, ((found.frames[0].time_s,) * 2,))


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
    method: str = ""
    """The way in which it was answered, which `qa.method=auto` chooses for each question."""

    @property
    def cost(self) -> Cost:
        return self.search.cost

    def to_json(self) -> dict[str, Any]:
        own = {key: value for key, value in asdict(self).items() if key != "search"}
        return own | self.search.to_json()
