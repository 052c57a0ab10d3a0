"""Recognise the questions that the graph settles by itself, and put its answer in words."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vidloci.core import clock
from vidloci.palace._names import DETERMINER, is_a_name
from vidloci.palace._nodes import Zone
from vidloci.palace._palace import Palace
from vidloci.palace._queries import NotInGraph, find_zone, first_time_s, knows, zone_called
from vidloci.qa._answer import Support

_ASKS_ORDER = re.compile(
    r"(?:in (?:what|which) order|what (?:is|was) the order"
    r"|(?:which|what) (?:came|did \w+ \w+(?: up)?) first)\b"
)
# The graph orders things by their first use, which says nothing of these.
_ANOTHER_ORDER = re.compile(
    r"\b(?:revers\w*|last|final\w*|second|left|right|leave|away|back|down|again|return\w*|finish\w*"
    rf"|after|before|while|when|during|(?<!look )(?:at|in|into|on|near) {DETERMINER})\b"
)
# What stands before a list of things, from the surest sign to the least sure.
_BEFORE_A_LIST = (
    ": ",
    r"\b(?:first|these|them|order), ",
    r"\b(?:use|visit|see) ",
    rf" (?={DETERMINER} (?!order))",
)
_TURNS = {"left": "left", "right": "right", "in front": "ahead", "behind": "back", None: "on"}


@dataclass(frozen=True)
class Settled:
    text: str
    support: tuple[Support, ...]
    choice: int | None = None


def settle(palace: Palace, question: str, options: Sequence[str]) -> Settled | None:
    """None when the question is of another kind. Raises NotInGraph for a name that the graph lacks."""
    query = _recognise(question, options, lambda name: is_a_name(name) or knows(palace, name))
    return query and query(palace)


def graph_settles(question: str, options: Sequence[str]) -> bool:
    """Whether the question is of a kind that a graph settles."""
    return _recognise(question, options, is_a_name) is not None


def _recognise(
    question: str, options: Sequence[str], is_known: Callable[[str], bool]
) -> Callable[[Palace], Settled | None] | None:
    text = " ".join(question.lower().replace("\u2019", "'").split()).rstrip("?.! ")
    text = re.sub(r"^(where|what)'s ", r"\1 is ", text)
    if _ASKS_ORDER.match(text) and not _ANOTHER_ORDER.search(text):
        orders = [_items(option) for option in options]
        shuffled = bool(orders) and all(sorted(each) == sorted(orders[0]) for each in orders)
        if len(names := orders[0] if shuffled else _listed(text)) > 1 and all(map(is_known, names)):
            return lambda palace: _order(palace, names, orders)
    for pattern, answer in _FORMS:
        if (found := re.fullmatch(pattern, text)) and all(map(is_known, found.groups())):
            return lambda palace: answer(palace, **found.groupdict())
    return None


def _last_seen(palace: Palace, name: str) -> Settled:
    if zone := zone_called(palace, name):
        room = next(room for room in palace.rooms if room.id == zone.room)
        return Settled(f"The {zone.name} is in the {room.name}.", (_zone(zone),))
    if (seen := palace.last_seen(name)) is None:
        raise NotInGraph(name)
    where = ", ".join([*seen.relations, f"at the {seen.zone.name}"])
    node = seen.name if seen.object_id is None else seen.object_id
    support = Support("object", node, seen.name, ((seen.start_s, seen.end_s),)), _zone(seen.zone)
    return Settled(f"The {seen.name} was last seen {where}, at {clock(seen.end_s)}.", support)


def _between(palace: Palace, first: str, second: str) -> Settled | None:
    (start, end), zones = (find_zone(palace, name) for name in (first, second)), palace.between(first, second)
    if start == end or zones is None:
        return None
    what = ", then ".join(f"the {zone.name}" for zone in zones) or "no zone that was visited"
    return Settled(
        f"Between the {start.name} and the {end.name} is {what}.", tuple(map(_zone, [start, *zones, end]))
    )


def _route(palace: Palace, start: str, end: str) -> Settled | None:
    if not (edges := palace.route(start, end)):
        return None
    zones = {zone.id: zone for zone in palace.zones}
    stops = [zones[edges[0].origin], *(zones[edge.to] for edge in edges)]
    steps = ", then ".join(f"{_TURNS[edge.direction]} to the {zones[edge.to].name}" for edge in edges)
    return Settled(f"From the {stops[0].name}, go {steps}.", tuple(map(_zone, stops)))


def _order(palace: Palace, names: list[str], options: list[list[str]]) -> Settled | None:
    ordered = palace.order(names)
    support = tuple(Support("first", name, name, ((first_time_s(palace, name),) * 2,)) for name in ordered)
    if len({each.spans for each in support}) < len(support):
        return None  # a tie: the graph does not know
    choice = options.index(ordered) if options.count(ordered) == 1 else None
    return Settled(f"First {', then '.join(ordered)}.", support, choice)


def _listed(question: str) -> list[str]:
    starts = (re.search(pattern, question) for pattern in _BEFORE_A_LIST)
    return next((_items(question[start.end() :]) for start in starts if start), [])


def _items(listed: str) -> list[str]:
    return list(filter(None, re.split(r"\s*(?:[,;]|\b(?:and|or|then)\b)\s*", listed.lower().strip(" ."))))


def _zone(zone: Zone) -> Support:
    return Support("zone", zone.id, zone.name, zone.visits)


_THING = rf"{DETERMINER} (?P<name>.+?)"
_THE_WAY = r"(?:(?:how|which way) (?:do|did|can|should) \w+ (?:get|go|walk)|what is the (?:way|route))"
_FORMS: list[tuple[str, Callable[..., Settled | None]]] = [
    (rf"where (?:is|are) {_THING}(?: (?:right now|now|again|located))*", _last_seen),
    (
        rf"where (?:did|have) \w+ (?:last (?:see|seen|have|had)|(?:last )?(?:leave|left|put)) {_THING}",
        _last_seen,
    ),
    (rf"where (?:was|were) {_THING} last seen", _last_seen),
    (
        r"(?:what (?:is|lies|stands)|is there any(?:thing| place| zone)) "
        r"between (?P<first>.+) and (?P<second>.+)",
        _between,
    ),
    (rf"{_THE_WAY} from (?P<start>.+?) to (?P<end>.+)", _route),
    (rf"{_THE_WAY} to (?P<end>.+?) from (?P<start>.+)", _route),
]
