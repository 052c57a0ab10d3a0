"""A question, understood once."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from vidloci.core import Grounding, Note, Period, Pictures, Query, Span, Track, TracksConfig, terms
from vidloci.planning._timing import Window

# A question can be about all of a palace's zones, or all the ways between them, and name none of them.
ABOUT_ZONES = terms("room place zone area go went visit visited spend spent")
ABOUT_WAYS = terms("way route")


class AnswerType(Enum):
    """The kind of answer. The values explain them to a language model that writes a plan."""

    DESCRIPTION = "anything else that must be read from the frames or the words"
    COLOUR = "a colour"
    WRITING = "a brand, a title, a price, or other words that are written on something"
    NUMBER = "how many things are in view"
    PLACE = "where something is"
    LAST_PLACE = "where something was left"
    ACTION = "what someone does"
    YES_OR_NO = "whether something is so of a thing"
    PRESENCE = "whether a thing or an event is in the video at all"
    QUOTE = "what is said"
    SOUND = "something about noises or music"
    TIME = "when something happens"
    END = "when something finishes"
    LENGTH = "how long something lasts"
    GAP = "the time from one event to another"
    TIMES = "how many times something happens"
    FIRST = "which of several events comes first"
    LAST = "which of several events comes last"
    ORDER = "the order of several events"
    IS_BEFORE = "whether one event is before or after another"
    VIDEO = "which recording shows something"
    RECORDINGS = "how many recordings there are"
    SUMMARY = "an outline of the whole video"
    TOPIC = "what the whole video is about"


@dataclass(frozen=True)
class Event:
    """One of several that a question sets side by side."""

    name: str
    """What an answer calls it."""
    query: Query
    things: tuple[str, ...]


class GraphQueryKind(Enum):
    ORDER = auto()
    LAST_SEEN = auto()
    BETWEEN = auto()
    ROUTE = auto()


@dataclass(frozen=True)
class GraphQuery:
    """A question that a palace can settle without a model."""

    kind: GraphQueryKind
    names: tuple[str, ...]
    """The things or places asked about. A route goes from the first to the second."""
    unusual_names: tuple[str, ...]
    """Those that do not read as a thing's name. The query stands only if the graph has them."""
    orders: tuple[tuple[str, ...], ...] = ()
    """For a question about order: the names as each option lists them."""


@dataclass(frozen=True)
class TimeComparison:
    """The options are things, and the question asks which came first or last."""

    ordinal: int
    """Which appearance of each counts: 1 for its first, and -1 for its last."""
    wants_latest: bool


@dataclass(frozen=True)
class PlaceComparison:
    """The options are things, and the question asks how they lie from somewhere."""

    relation: str
    """between, nearest, farthest, ahead, behind, left or right."""
    standpoint: str
    facing: str | None


@dataclass(frozen=True)
class Plan:
    """Says what to look for, where, when, and what kind of answer is wanted."""

    question: str
    """As a reader is asked it: written out in full, and without the words that named the period."""
    options: tuple[str, ...]
    grounding: Grounding
    """What a search looks for."""
    steering: Grounding
    """The same, for a graph, which can also place a statement in time: "the mug I used after the sink"."""
    literal: Query
    """The whole question as a description, for the papers' methods, which read no "before" or "last"."""
    in_full: str = ""
    """The question with its period, and with what a follow-up's "it" and "then" stand for."""
    given_objects: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())
    """The targets and the cues, for `grounding=given`."""

    # Where and when
    recording: Path | None = None
    """The only video to look in: a collection's one, the caller's choice, or that of the earlier turn."""
    period: Period | None = None
    spans: Mapping[Path, Span] | None = None
    """With a period, the part of each video that lies in it."""
    window: Window | None = None
    forced_tracks: tuple[Track, ...] | None = None
    """The tracks to make first, if the caller has chosen them."""
    notes: tuple[Note, ...] = ()

    # What kind of answer
    needs_graph: bool = False
    """Whether frames alone cannot answer it."""
    graph_query: GraphQuery | None = None
    time_comparison: TimeComparison | None = None
    place_comparison: PlaceComparison | None = None
    thing: str | None = None
    """What the best frame would show, if that has a name."""
    options_can_move: bool = True
    """False if one of them, such as "None of the above", means something else in another place."""
    pictures: Pictures | None = None
    may_be_said: bool = True
    """False if it is plainly about what can be seen."""
    answer_type: AnswerType = AnswerType.DESCRIPTION
    things: tuple[str, ...] = ()
    """What the question takes for granted. If one of them is not there, it has no answer."""
    names: tuple[str, ...] = ()
    """Its words that have a capital inside a sentence, such as "Kotlin"."""
    events: tuple[Event, ...] = ()
    """Those to find one by one: the alternatives of "which came first", or the scenes in the options."""
    about_a_frame: str = ""
    """The question as it is put about the frame that was found, without the words that served to find it."""
    steps: int | None = None
    """How many parts a summary should have."""
    expects: str | None = None
    """For `IS_BEFORE`: `before` or `after`, if the question wants a yes or a no to that."""
    is_a_question: bool = True
    """False for a bare description, such as "a dog on a beach"."""
    is_about_a_visit: bool = False
    """Whether it asks about being at a place, and not about doing something there."""
    needs_speech: bool = False
    is_english: bool = True
    counts_those_with: bool = False
    """For `RECORDINGS`: whether only those that show something count."""

    def tracks_needed(self, unheard_s: float, config: TracksConfig) -> set[Track]:
        """Give those that the question names, and speech if it may help and will not take long."""
        if self.forced_tracks is not None:
            return set(self.forced_tracks)
        is_worth_hearing = self.may_be_said and unheard_s <= config.auto_speech_s
        return {*self.grounding.tracks, "speech"} if is_worth_hearing else set(self.grounding.tracks)

    @property
    def wants_chapters(self) -> bool:
        return self.answer_type is AnswerType.SUMMARY and not self.options

    @property
    def keywords(self) -> set[str]:
        """Return what to look up in a palace."""
        return terms(self.question)

    @property
    def option_keywords(self) -> set[str]:
        return terms(" ".join(self.options))
