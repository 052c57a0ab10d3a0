"""What asking gives back, and how it is written back to a palace."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from vidloci.core import AnyPath, Cost, Moment, Request, Span, log
from vidloci.palace import Palace
from vidloci.planning import plan_question
from vidloci.search import Keyframe, SearchResult


@dataclass(frozen=True)
class Support:
    """A part of the graph that an answer rests on."""

    kind: str
    """zone, object, interaction, action, way or first; or, from the search, found or guessed."""
    id: str | int
    """A zone's or an object's id, or an interaction's or an action's place in its list."""
    name: str
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class Step:
    """One call that a reader made to a tool, with `qa.method=agent`."""

    tool: str
    arguments: str
    """JSON, as the reader wrote it."""
    result: str
    frames: tuple[Keyframe, ...]
    """Those that it was shown."""


@dataclass(frozen=True)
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
    choice: int | None
    """An index from 0. None for an open question, and for a reply that names no single option."""
    status: str
    """ok; unparsed; or unknown, if the evidence does not settle an open question."""
    shown: tuple[float, ...]
    """The times of the frames that the reader saw, in order."""
    search: SearchResult
    """What the search found. It has no frames if nothing was searched for."""
    reply: str
    """The model's own words, before an answer was read from them."""
    model: str | None
    """None when no reader took part."""
    probabilities: tuple[float, ...] | None
    """Each option's, if the model gives them."""
    support: tuple[Support, ...] = ()
    method: str = ""
    """The way in which it was answered, which `qa.method=auto` chooses for each question."""
    steps: tuple[Step, ...] = ()
    question: str = ""
    """As it was understood: a follow-up is written out in full. Several questions have a line each."""
    answer_confidence: float | None = None
    """The chance that the answer is right. None if it was declined, or this reader was not measured."""

    @property
    def cost(self) -> Cost:
        """The seconds, frames and calls to models that this question took."""
        return self.search.cost

    @property
    def moments(self) -> tuple[Moment, ...]:
        """The evidence: what the search found, best first, and then what the palace holds."""
        return self.search.moments

    def to_json(self) -> dict[str, Any]:
        """What `vidloci ask --json` prints. docs/formats.md describes the fields.

        Example:
            >>> answer = vidloci.Engine(config).ask("video.mp4", "Where is my key?", palace="palace.json")
            >>> answer.to_json()["support"][0]["name"]
            'key'
        """
        own = {key: value for key, value in asdict(self).items() if key != "search"}
        return own | self.search.to_json()


def declined(reason: str, nearest: SearchResult, shown: tuple[float, ...], model: str | None) -> Answer:
    return Answer(f"I can't tell. {reason}", None, "unknown", shown, nearest, reason, model, None)


def sighting(name: str, found: SearchResult) -> Support:
    time_s = found.frames[0].time_s
    return Support("guessed" if found.is_doubtful else "found", name, name, ((time_s, time_s),))


def remember(result: Answer | SearchResult, palace: AnyPath, *, question: str) -> None:
    """Add the best frame to a palace's file, as a sighting of the thing that was asked about.

    A doubtful search, or a question that names no thing, changes nothing and logs a warning.

    Args:
        result: What `Engine.search` or `Engine.ask` returned.
        palace: The palace's JSON file.
        question: The words that were searched for.

    Raises:
        VidlociError: If the file is not a palace, or cannot be written.

    Example:
        >>> found = vidloci.Engine(config).search("video.mp4", "a red kettle")
        >>> vidloci.remember(found, "palace.json", question="a red kettle")
        >>> vidloci.Palace.load("palace.json").last_seen("red kettle").name
        'red kettle'
    """
    found = result.search if isinstance(result, Answer) else result
    support = result.support if isinstance(result, Answer) else ()
    sightings = [(each.name, each.spans[0][0]) for each in support if each.kind == "found"]
    thing = plan_question(Request(Path(), question)).thing
    if thing and found.frames and not found.is_doubtful:
        sightings.append((thing, found.frames[0].time_s))
    graph = Palace.load(palace)
    for name, time_s in sightings:
        graph = graph.with_sighting(name, time_s)
        log.info("Remembered: %s at %.1f s", name, time_s)
    if sightings:
        graph.save(palace)
    else:
        log.warning("The search found no thing that is sure enough to remember")
