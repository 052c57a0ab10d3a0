"""The part of a palace that bears on a question, as JSON within a token budget."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vidloci.core import terms
from vidloci.palace import Id, Palace
from vidloci.qa._answer import Support

_MOST_VISITS = 8
_MOST_SUPPORT = 4
_KINDS = ("zones", "interactions", "objects", "ways")
_BASE_RELEVANCE = {"zones": 0.4, "interactions": 0.3, "ways": 0.2, "objects": 0.0}
# A question can be about all the entries of a kind, and name none of them.
_ABOUT = {
    "zones": terms("room place zone area go went visit visited spend spent"),
    "ways": terms("way route"),
}
_NEIGHBOUR_SHARE, _NEIGHBOUR_S = 0.6, 15.0


@dataclass(frozen=True, eq=False)
class Entry:
    kind: str
    content: dict[str, Any]
    words: set[str]
    support: Support


def entries_of(palace: Palace) -> list[Entry]:
    """Names take the place of ids, which a language model would have to look up."""
    zones, rooms, things = (
        {node.id: node.name for node in nodes} for nodes in (palace.zones, palace.rooms, palace.objects)
    )
    entries = []

    def add(kind: str, node: Id, spans: Sequence[tuple[float, float]], name: str, **content: Any) -> None:
        content = {key: value for key, value in content.items() if value not in (None, [])}
        words = terms(" ".join(map(str, content.values()))) | _ABOUT.get(kind, set())
        entries.append(Entry(kind, content, words, Support(kind.removesuffix("s"), node, name, tuple(spans))))

    for zone in palace.zones:
        longest = sorted(sorted(zone.visits, key=lambda span: span[0] - span[1])[:_MOST_VISITS])
        visits: dict[str, Any] = {"visits": [[round(start), round(end)] for start, end in longest]}
        if len(longest) < len(zone.visits):
            total_s = round(sum(end - start for start, end in zone.visits))
            visits = {"times_visited": len(zone.visits), "total_s": total_s, "longest": visits["visits"]}
        add("zones", zone.id, zone.visits, zone.name, zone=zone.name, room=rooms[zone.room], **visits)
    for number, each in sorted(enumerate(palace.interactions), key=lambda pair: pair[1].start_s):
        span, did = (
            (each.start_s, each.end_s),
            f"{'perhaps ' * (not each.is_likely)}{each.verb} {each.object}",
        )
        who = f"{each.side} hand" if each.side in ("left", "right") else each.subject
        at = zones[each.zone]
        add(
            "interactions",
            number,
            [span],
            did,
            s=list(map(round, span)),
            who=who,
            did=did,
            at=at,
            seen=each.caption,
        )
    for thing in palace.objects:
        for seen in thing.sightings:
            span, where = (
                (seen.start_s, seen.end_s),
                [f"{r.relation} {things[r.object_id]}" for r in seen.relations],
            )
            add(
                "objects",
                thing.id,
                [span],
                thing.name,
                object=thing.name,
                s=list(map(round, span)),
                at=zones[seen.zone],
                where=where,
            )
    for names, edges in ((zones, palace.zone_edges), (rooms, palace.room_edges)):
        for edge in edges:
            ends = {"from": names[edge.origin], "to": names[edge.to]}
            name = " to ".join(ends.values())
            add(
                "ways",
                f"{edge.origin}>{edge.to}",
                [],
                name,
                **ends,
                direction=edge.direction,
                distance=edge.distance,
            )
    return entries


def select_entries(
    entries: Sequence[Entry], question: str, options: Sequence[str], most_characters: int, padded: bool = True
) -> list[Entry]:
    """The most relevant that fit, in order. What happened around a relevant interaction counts too.

    If `padded`, room that is left goes to entries that share nothing with the question.
    """
    asked, offered = _matches(entries, question), _matches(entries, " ".join(options))
    scores = {entry: asked[entry] + 0.5 * offered[entry] * (padded or asked[entry] > 0) for entry in entries}
    anchors = sorted((entry for entry in entries if entry.kind == "interactions"), key=asked.__getitem__)[
        -_MOST_SUPPORT:
    ]
    for entry in entries:
        if entry.kind == "interactions":
            scores[entry] += _NEIGHBOUR_SHARE * max(
                asked[each] * math.exp(-_apart_s(entry, each) / _NEIGHBOUR_S) for each in anchors
            )
    for entry in (each for each in entries if each.content.get("did", "").startswith("perhaps ")):
        scores[entry] = scores[entry] / 2 - _BASE_RELEVANCE["interactions"]
    chosen, left = set(), most_characters - len(graph_json([], _KINDS))
    for entry in sorted(entries, key=lambda entry: -scores[entry] - _BASE_RELEVANCE[entry.kind]):
        if (size := len(_compact(entry.content).encode()) + 1) <= left and (padded or scores[entry] > 0):
            chosen.add(entry)
            left -= size
    return [entry for entry in entries if entry in chosen]


def graph_json(entries: Sequence[Entry], kinds: Sequence[str] = ()) -> str:
    kinds = kinds or [kind for kind in _KINDS if any(entry.kind == kind for entry in entries)]
    return _compact({kind: [entry.content for entry in entries if entry.kind == kind] for kind in kinds})


def supporting(shown: Sequence[Entry], question: str, answer: str) -> tuple[Support, ...]:
    """Of what the model was shown, the entries that share most with the question and its answer."""
    asked, answered = _matches(shown, question), _matches(shown, answer)
    ranked = sorted(shown, key=lambda entry: -asked[entry] - answered[entry])
    return tuple(entry.support for entry in ranked[:_MOST_SUPPORT] if asked[entry] + answered[entry] > 0)


def _matches(entries: Sequence[Entry], text: str) -> dict[Entry, float]:
    """Shared words, with rare ones counting more."""
    wanted = terms(text)
    counts = Counter(word for entry in entries for word in entry.words & wanted)
    return {
        e: sum(math.log(1 + len(entries) / counts[word]) for word in sorted(e.words & wanted))
        for e in entries
    }


def _apart_s(entry: Entry, other: Entry) -> float:
    (start, end), (other_start, other_end) = entry.support.spans[0], other.support.spans[0]
    return max(0.0, start - other_end, other_start - end)


def _compact(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), ensure_ascii=False)
