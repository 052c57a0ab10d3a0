"""The part of a palace that bears on a plan, as JSON within a budget."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from vidloci.core import Span, rarity, terms
from vidloci.palace import Palace, Zone
from vidloci.planning import ABOUT_WAYS, ABOUT_ZONES, Plan
from vidloci.qa._answer import Support

_MOST_VISITS = 8
_MOST_SUPPORT = 4
_BASE_RELEVANCE = {
    "zone": 0.4,
    "interaction": 0.3,
    "action": 0.2,
    "object": 0.0,
    "way": 0.2,
}  # in the JSON's order
_RAREST = 4.0  # This is the relevance that a word adds if no other entry has it.
_TOPICS = {"zone": ABOUT_ZONES, "way": ABOUT_WAYS}
_NEIGHBOUR_SHARE = 0.6
_NEIGHBOUR_S = 15.0


@dataclass(frozen=True, eq=False)
class GraphEntry:
    support: Support
    fields: dict[str, Any]
    is_guess: bool = False

    @property
    def kind(self) -> str:
        return self.support.kind

    @cached_property
    def content(self) -> dict[str, Any]:
        return {key: value for key, value in self.fields.items() if value not in (None, [])}

    @cached_property
    def keywords(self) -> set[str]:
        return terms(" ".join(map(str, self.content.values()))) | _TOPICS.get(self.kind, set())


def select_entries(palace: Palace, plan: Plan, most_characters: int, padded: bool = True) -> list[GraphEntry]:
    """Pick the most relevant entries that fit, in order. What happened around them counts too.

    If `padded`, room that is left goes to entries that share nothing with the question.
    """
    entries = list(entries_of(palace))
    asked = _matches(entries, plan.keywords)
    offered = _matches(entries, plan.option_keywords)
    scores = {entry: asked[entry] + 0.5 * offered[entry] * (padded or asked[entry] > 0) for entry in entries}
    interactions = [entry for entry in entries if entry.kind == "interaction"]
    anchors = sorted(interactions, key=asked.__getitem__)[-_MOST_SUPPORT:]
    for entry in interactions:
        nearby = (asked[anchor] * math.exp(-_apart_s(entry, anchor) / _NEIGHBOUR_S) for anchor in anchors)
        scores[entry] += _NEIGHBOUR_SHARE * max(nearby)
        if entry.is_guess:
            scores[entry] = scores[entry] / 2 - _BASE_RELEVANCE["interaction"]
    chosen = set()
    left = most_characters - len(_compact({f"{kind}s": [] for kind in _BASE_RELEVANCE}))
    for entry in sorted(entries, key=lambda entry: -scores[entry] - _BASE_RELEVANCE[entry.kind]):
        size = len(_compact(entry.content).encode()) + 1
        if size <= left and (padded or scores[entry] > 0):
            chosen.add(entry)
            left -= size
    return [entry for entry in entries if entry in chosen]


def graph_json(entries: Sequence[GraphEntry]) -> str:
    lists = {f"{kind}s": [each.content for each in entries if each.kind == kind] for kind in _BASE_RELEVANCE}
    return _compact({name: contents for name, contents in lists.items() if contents})


def supporting(shown: Sequence[GraphEntry], plan: Plan, answer: str) -> tuple[Support, ...]:
    """Return the shown entries that share most with the question and its answer."""
    asked = _matches(shown, plan.keywords)
    answered = _matches(shown, terms(answer))
    ranked = sorted(shown, key=lambda entry: -asked[entry] - answered[entry])
    return tuple(entry.support for entry in ranked[:_MOST_SUPPORT] if asked[entry] + answered[entry] > 0)


def entries_of(palace: Palace) -> Iterator[GraphEntry]:
    """Names take the place of ids, which a language model would have to look up."""
    zones = {zone.id: _called(zone) for zone in palace.zones}
    rooms = {room.id: room.name for room in palace.rooms}
    things = {thing.id: thing.name for thing in palace.objects}
    for zone in palace.zones:
        fields = {"zone": zones[zone.id], "room": rooms[zone.room], **_visits(zone.visits)}
        yield GraphEntry(Support("zone", zone.id, zone.name, zone.visits), fields)
    for number, each in sorted(enumerate(palace.interactions), key=lambda pair: pair[1].start_s):
        span = each.start_s, each.end_s
        did = f"{'' if each.is_likely else 'perhaps '}{each.verb} {each.object}"
        who = f"{each.side} hand" if each.side in ("left", "right") else each.subject
        fields = {"s": _rounded(span), "who": who, "did": did, "at": zones[each.zone], "seen": each.caption}
        yield GraphEntry(Support("interaction", number, did, (span,)), fields, is_guess=not each.is_likely)
    for number, action in enumerate(palace.actions):
        span = action.start_s, action.end_s
        fields = {"s": _rounded(span), "who": action.subject, "did": action.verb, "at": zones[action.zone]}
        yield GraphEntry(Support("action", number, action.verb, (span,)), fields)
    for thing in palace.objects:
        for move in thing.moves:
            span = move.start_s, move.end_s
            fields = {"object": thing.name, "s": _rounded(span), "was": move.kind, "at": zones[move.zone]}
            yield GraphEntry(Support("object", thing.id, thing.name, (span,)), fields)
        for seen in thing.sightings:
            span = seen.start_s, seen.end_s
            where = [f"{beside.relation} {things[beside.object_id]}" for beside in seen.relations]
            fields = {"object": thing.name, "s": _rounded(span), "at": zones[seen.zone], "where": where}
            yield GraphEntry(Support("object", thing.id, thing.name, (span,)), fields)
    for names, edges in ((zones, palace.zone_edges), (rooms, palace.room_edges)):
        for edge in edges:
            ends = {"from": names[edge.origin], "to": names[edge.to]}
            fields = {**ends, "direction": edge.direction, "distance": edge.distance}
            yield GraphEntry(
                Support("way", f"{edge.origin}>{edge.to}", " to ".join(ends.values()), ()), fields
            )


def _called(zone: Zone) -> str:
    """A model would repeat "place 2" as if that were a name."""
    return (
        zone.name
        if zone.is_named or not zone.visits
        else f"the spot first seen at {round(zone.visits[0][0])} s"
    )


def _visits(visits: Sequence[Span]) -> dict[str, Any]:
    longest = sorted(visits, key=lambda span: span[0] - span[1])[:_MOST_VISITS]
    listed = list(map(_rounded, sorted(longest)))
    if len(listed) == len(visits):
        return {"visits": listed}
    total_s = round(sum(end_s - start_s for start_s, end_s in visits))
    return {"times_visited": len(visits), "total_s": total_s, "longest": listed}


def _matches(entries: Sequence[GraphEntry], keywords: set[str]) -> dict[GraphEntry, float]:
    """Score the words that each entry shares with the keywords. Rare ones count more."""
    counts = Counter(word for entry in entries for word in entry.keywords & keywords)
    weights = {word: _RAREST * rarity(count, len(entries)) for word, count in counts.items()}
    return {entry: sum(weights[word] for word in sorted(entry.keywords & keywords)) for entry in entries}


def _apart_s(entry: GraphEntry, other: GraphEntry) -> float:
    start_s, end_s = entry.support.spans[0]
    other_start_s, other_end_s = other.support.spans[0]
    return max(0.0, start_s - other_end_s, other_start_s - end_s)


def _rounded(span: Span) -> list[int]:
    return list(map(round, span))


def _compact(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), ensure_ascii=False)
