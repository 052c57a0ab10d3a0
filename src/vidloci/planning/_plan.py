"""A question, understood once."""

from dataclasses import dataclass
from enum import Enum, auto

from vidloci.core import Grounding, Pictures, terms

# A question can be about all of a palace's zones, or all the ways between them, and name none of them.
ABOUT_ZONES = terms("room place zone area go went visit visited spend spent")
ABOUT_WAYS = terms("way route")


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
    question: str
    options: tuple[str, ...]
    grounding: Grounding
    """What a search looks for."""
    steering: Grounding
    """The same, for a graph, which can also place a statement in time: "the mug I used after the sink"."""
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

    @property
    def keywords(self) -> set[str]:
        """What to look up in a palace."""
        return terms(self.question)

    @property
    def option_keywords(self) -> set[str]:
        return terms(" ".join(self.options))
