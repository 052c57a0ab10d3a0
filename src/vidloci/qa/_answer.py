"""What asking gives back."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from vidloci.core import Cost, Keyframe, Moment, Span
from vidloci.search import SearchResult

Status = Literal["ok", "unparsed", "unknown"]
CAPABLE_READER = (
    "a capable reader can answer this; choose one with `vidloci reader ollama` or `vidloci reader local`"
)


@dataclass(frozen=True)
class Support:
    """A part of the graph that an answer rests on."""

    kind: str
    """zone, object, interaction, action, episode, way or first; or, from the search, found or guessed."""
    id: str | int
    """A zone's or an object's id, or an interaction's, an action's or an episode's place in its list."""
    name: str
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class Step:
    """One call that a reader made to a tool, as an agent."""

    tool: str
    arguments: str
    """JSON, as the reader wrote it."""
    result: str
    frames: tuple[Keyframe, ...]
    """Those that it was shown."""
    summary: str = ""
    """What it did, in words for the user. It is empty for a malformed call, and for the last."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What `Engine.ask` returns: the words, the evidence behind them, and how they were arrived at.

    Example:
        >>> answer = vidloci.Engine(config).ask("video.mp4", "Where is my key?", palace="palace.json")
        >>> answer.answer
        'The key was last seen on the table, right of the book, at the desk, at 1:05.'
        >>> answer.method, answer.moments[0].start_s
        ('palace', 60.0)
    """

    answer: str
    """The chosen option's text, or else a short answer in words, or "I can't tell" and the reason."""
    choice: int | None = None
    """An index from 0. None for an open question, and for a reply that names no single option."""
    status: Status = "ok"
    """ok; unparsed; or unknown, if the evidence does not settle an open question."""
    shown: tuple[float, ...] = ()
    """The times of the frames that the reader saw, in order."""
    search: SearchResult
    """What the search found. It has no frames if nothing was searched for."""
    reply: str
    """The model's own words, before an answer was read from them."""
    model: str | None = None
    """None when no reader took part."""
    probabilities: tuple[float, ...] | None = None
    """Each option's, if the model gives them."""
    support: tuple[Support, ...] = ()
    method: str = ""
    """The way in which it was answered, which `qa.method=auto` chooses for each question."""
    steps: tuple[Step, ...] = ()
    question: str = ""
    """As it was understood: a follow-up is written out in full. Several questions have a line each."""
    answer_confidence: float | None = None
    """The chance that the answer is right. It is None, since no such figure has held on unseen footage."""

    @property
    def cost(self) -> Cost:
        """Return the seconds, frames and calls to models that this question took."""
        return self.search.cost

    @property
    def moments(self) -> tuple[Moment, ...]:
        """Return the evidence: what the search found, best first, and then what the palace holds."""
        return self.search.moments

    def to_json(self) -> dict[str, Any]:
        """Return what `vidloci ask --json` prints. docs/formats.md describes the fields.

        Example:
            >>> answer = vidloci.Engine(config).ask("video.mp4", "Where is my key?", palace="palace.json")
            >>> answer.to_json()["support"][0]["name"]
            'key'
        """
        own = {key: value for key, value in asdict(self).items() if key != "search"}
        return own | self.search.to_json()


def declined(
    reason: str, nearest: SearchResult, shown: tuple[float, ...] = (), model: str | None = None
) -> Answer:
    return Answer(
        answer=f"I can't tell. {reason}",
        status="unknown",
        shown=shown,
        search=nearest,
        reply=reason,
        model=model,
    )


def sighting(name: str, found: SearchResult) -> Support:
    time_s = found.frames[0].time_s
    return Support("guessed" if found.is_doubtful else "found", name, name, ((time_s, time_s),))


def joined(answers: Sequence[Answer]) -> Answer:
    """Join the answers to questions that were asked at once. The whole is unknown only if every part is."""
    answered = [each for each in answers if each.status == "ok"]
    first = (answered or answers)[0]
    for each in answers:
        if each is not first:
            first.cost.add(each.cost)
    searches = [each.search for each in (*answered, *answers)]
    found = replace(
        first.search,
        frames=tuple(dict.fromkeys(frame for each in searches for frame in each.frames)),
        moments=tuple(dict.fromkeys(moment for each in searches for moment in each.moments)),
        notes=tuple(dict.fromkeys(note for each in searches for note in each.notes)),
    )
    return replace(
        first,
        answer="\n".join(f"{each.question} {each.answer}" for each in answers),
        question="\n".join(each.question for each in answers),
        shown=tuple(sorted({time_s for each in answers for time_s in each.shown})),
        search=found,
        support=tuple(dict.fromkeys(node for each in answers for node in each.support)),
    )
