"""Answers that code works out, from a palace or from searches, and puts in words."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vidloci.core import Floats, Span, clock
from vidloci.palace import NotInGraph, Palace, Zone, find_zone, first_time_s, knows, mentioned, zone_called
from vidloci.planning import AnswerType, GraphQuery, GraphQueryKind, PlaceComparison, Plan, TimeComparison
from vidloci.qa._answer import Support, sighting
from vidloci.qa._sentences import how_long, how_often, length, when
from vidloci.search import SearchResult

ABOUT_SPANS = (AnswerType.TIME, AnswerType.LENGTH, AnswerType.TIMES)
_TURNS = {"left": "left", "right": "right", "in front": "ahead", "behind": "back", None: "on"}
_VIEWS = 3
_SAME_PLACE = 0.02  # in radii of the trajectory: anything nearer lies in no direction


@dataclass(frozen=True)
class Computed:
    text: str
    support: tuple[Support, ...]
    choice: int | None = None
    is_sure: bool = True
    """If not, it only points to a moment."""

    def settles(self, plan: Plan) -> bool:
        """Tell whether it is final, or a model must still match the text with the options."""
        return self.choice is not None or not plan.options


def compute(palace: Palace, query: GraphQuery | None) -> Computed | None:
    """Answer from the graph, or return None if it cannot tell. Raise NotInGraph for a name that it lacks."""
    if query is None or not all(knows(palace, name) for name in query.unusual_names):
        return None
    return _ANSWERS[query.kind](palace, query)


def _last_seen(palace: Palace, query: GraphQuery) -> Computed:
    (name,) = query.names
    if zone := zone_called(palace, name):
        room = next(room for room in palace.rooms if room.id == zone.room)
        if room.is_named or not zone.visits:
            return Computed(f"The {zone.name} is in the {room.name}.", _zones(zone))
        start_s, _ = zone.visits[-1]
        return Computed(
            f"You were last at the {zone.name} at {time_in(palace, start_s, start_s)}.", _zones(zone)
        )
    seen = palace.last_seen(name)
    if seen is None:
        raise NotInGraph(name)
    node = seen.name if seen.object_id is None else seen.object_id
    support = Support("object", node, seen.name, ((seen.start_s, seen.end_s),)), *_zones(seen.zone)
    part = palace.recording_at(seen.start_s)
    offset_s = part.start_s if part else 0
    end_s = offset_s + math.ceil(round(seen.end_s - offset_s, 2)) + 1e-6  # as the pages round a moment's end
    where = where_and_when(palace, seen.zone, seen.start_s, end_s, seen.relations)
    return Computed(f"The {seen.name} was last seen {where}", support)


def where_and_when(
    palace: Palace, zone: Zone, start_s: float, time_s: float, relations: Sequence[str] = ()
) -> str:
    """End a sentence. A zone that has no name is left to the picture."""
    places = [
        *relations,
        *[f"at {palace.in_words(zone)}"] * zone.is_named,
        f"at {time_in(palace, start_s, time_s)}.",
    ]
    return ", ".join(places) + " The picture shows where." * (not zone.is_named)


def time_in(palace: Palace, start_s: float, time_s: float) -> str:
    """Write a time on the clock of the recording that holds `start_s`."""
    part = palace.recording_at(start_s)
    return f"{clock(time_s - part.start_s)} in {part.video}" if part else clock(time_s)


def _between(palace: Palace, query: GraphQuery) -> Computed | None:
    start, end = (find_zone(palace, name) for name in query.names)
    zones = palace.between(*query.names)
    if start == end or zones is None:
        return None
    what = ", then ".join(palace.in_words(zone) for zone in zones) or "no zone that was visited"
    return Computed(
        f"Between {palace.in_words(start)} and {palace.in_words(end)} is {what}.", _zones(start, *zones, end)
    )


def _route(palace: Palace, query: GraphQuery) -> Computed | None:
    edges = palace.route(*query.names)
    if not edges:
        return None
    zones = {zone.id: zone for zone in palace.zones}
    stops = [zones[edges[0].origin], *(zones[edge.to] for edge in edges)]
    steps = ", then ".join(f"{_TURNS[edge.direction]} to {palace.in_words(zones[edge.to])}" for edge in edges)
    return Computed(f"From {palace.in_words(stops[0])}, go {steps}.", _zones(*stops))


def _order(palace: Palace, query: GraphQuery) -> Computed | None:
    ordered = tuple(palace.order(query.names))
    support = tuple(Support("first", name, name, ((first_time_s(palace, name),) * 2,)) for name in ordered)
    if len({each.spans for each in support}) < len(support):
        return None  # a tie: the graph does not know
    choice = query.orders.index(ordered) if query.orders.count(ordered) == 1 else None
    return Computed(f"First {', then '.join(ordered)}.", support, choice)


def _zones(*zones: Zone) -> tuple[Support, ...]:
    return tuple(Support("zone", zone.id, zone.name, zone.visits) for zone in zones)


_ANSWERS: dict[GraphQueryKind, Callable[[Palace, GraphQuery], Computed | None]] = {
    GraphQueryKind.LAST_SEEN: _last_seen,
    GraphQueryKind.BETWEEN: _between,
    GraphQueryKind.ROUTE: _route,
    GraphQueryKind.ORDER: _order,
}


def about_visits(palace: Palace, plan: Plan) -> Computed | None:
    """Answer when, how long or how often, if the question names a zone and no other thing."""
    zones = [zone for name in plan.things if (zone := zone_called(palace, name))]
    if len(zones) != 1 or len(plan.things) != 1 or not plan.is_about_a_visit:
        return None
    return _about_spans(plan, zones[0].visits, _zones(*zones), palace)


def about_handling(palace: Palace, plan: Plan) -> Computed | None:
    """Answer about the first thing named. The graph seldom knows the verb, so any handling counts."""
    likely = [each for each in palace.interactions if each.is_likely]
    handled = (
        sorted(mentioned(likely, f"the {plan.things[0]}"), key=lambda each: each.start_s)
        if plan.things
        else []
    )
    spans = [(each.start_s, each.end_s) for each in handled]
    support = tuple(
        Support("interaction", palace.interactions.index(each), f"{each.verb} {each.object}", (span,))
        for each, span in zip(handled, spans, strict=True)
    )
    computed = _about_spans(plan, spans, support, palace)
    return computed and replace(
        computed, text=f"{computed.text} That is when the {handled[0].object} was in hand."
    )


def _about_spans(
    plan: Plan, spans: Sequence[Span], support: tuple[Support, ...], palace: Palace
) -> Computed | None:
    grounding = plan.grounding
    if plan.options or plan.answer_type not in ABOUT_SPANS or grounding.anchor or plan.window:
        return None
    if grounding.ordinal:
        spans = sorted(spans)[grounding.ordinal - (grounding.ordinal > 0) :][:1]
    if not spans:
        return None
    part = palace.recording_at(spans[0][0])
    if part and any(palace.recording_at(start_s) != part for start_s, _ in spans):
        total = length(sum(end_s - start_s for start_s, end_s in spans))
        return Computed(f"{len(spans)} times, for about {total} in all, in several recordings.", support)
    own = [(start_s - part.start_s, end_s - part.start_s) for start_s, end_s in spans] if part else spans
    text = {AnswerType.TIME: when, AnswerType.LENGTH: how_long, AnswerType.TIMES: how_often}[
        plan.answer_type
    ](own)
    return Computed(f"{text[:-1]} in {part.video}." if part else text, support)


def compare_times(
    comparison: TimeComparison, options: Sequence[str], find: Callable[[str, int], SearchResult]
) -> Computed | None:
    found = {option: find(option, comparison.ordinal) for option in options}
    times_s = np.array([found[option].frames[0].time_s for option in options])
    return _likeliest(options, times_s if comparison.wants_latest else -times_s, found)


def compare_places(
    comparison: PlaceComparison,
    options: Sequence[str],
    find: Callable[[str], SearchResult],
    gaze: tuple[Floats, Floats, Floats],
) -> Computed | None:
    # A thing's place is taken to be where the camera looked when it was seen best: only an estimate.
    if comparison.relation == "between" and not comparison.facing:
        return None
    times_s, points, headings = gaze
    found = {name: find(name) for name in (comparison.standpoint, comparison.facing, *options) if name}

    def mean(values: Floats, name: str) -> Floats:
        best = found[name].frames[:_VIEWS]
        frames = [np.abs(times_s - each.time_s).argmin() for each in best]
        return np.average(values[frames], 0, [each.score + 1e-12 for each in best])

    origin = mean(points, comparison.standpoint)
    ahead = (
        mean(points, comparison.facing) - origin
        if comparison.facing
        else mean(headings, comparison.standpoint)
    )
    offsets = np.array([mean(points, option) for option in options]) - origin
    return _likeliest(options, fit(comparison.relation, offsets, ahead), found)


def fit(relation: str, offsets: Floats, ahead: Floats) -> Floats:
    """Score the relation for things at these offsets from someone who faces the end of `ahead`."""
    distances = np.linalg.norm(offsets, axis=1)
    x, y = ahead
    forwards = offsets @ (x, y) / np.maximum(distances, _SAME_PLACE)
    rightwards = offsets @ (y, -x) / np.maximum(distances, _SAME_PLACE)
    return {
        "between": -distances - np.linalg.norm(offsets - ahead, axis=1),
        "nearest": -distances,
        "farthest": distances,
        "ahead": forwards,
        "behind": -forwards,
        "right": rightwards,
        "left": -rightwards,
    }[relation]


def _likeliest(options: Sequence[str], scores: Floats, found: dict[str, SearchResult]) -> Computed | None:
    if np.isnan(scores).any() or (scores == scores.max()).sum() > 1:
        return None
    support = tuple(sighting(name, result) for name, result in found.items())
    return Computed(f"the answer is probably: {options[int(scores.argmax())]}", support)
