"""Tell corrections from what was mapped.

A palace's `as_mapped` has a mark for each claim that mapping made: its kind, its times and two short hashes.
A claim with no mark is the user's, and a mark with no claim is something that the user took out. No word is
kept there, so what was deleted is gone from the file.
"""

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel

from vidloci.core import Span, digest
from vidloci.palace._graph import FORMAT_VERSION, Edge, Graph, Id, Thing
from vidloci.palace._nodes import AnyGraph, changed, overlaps, with_recordings_named

PLACES = ("zone", "room")
"""These kinds of claim are visits: that the time was spent in a zone, or in a room, of that name."""
_MOST_UNPACKED_BYTES = 1 << 28
_PLACING = {"start_s", "end_s", "frame_s", "recording", "zone"}


class Mark(NamedTuple):
    kind: str
    start_s: float
    end_s: float
    name: str
    rest: str

    @property
    def span(self) -> Span:
        return self.start_s, self.end_s


class Marks(BaseModel):
    """This is what `as_mapped` holds."""

    marks: list[Mark]
    names: dict[str, str]
    """The hash of each thing's name by that of its id, as vidloci last wrote them."""

    def packed(self) -> str:
        return base64.b64encode(zlib.compress(self.model_dump_json().encode(), 9)).decode()


@dataclass(frozen=True)
class Claim:
    mark: Mark
    node: Any
    thing: Thing | None = None
    """The one that a sighting or a move is of."""


@dataclass(frozen=True)
class Corrections:
    """The edits that lead from what was mapped to the palace as it is. A change is one of each kind."""

    added: Sequence[Claim] = ()
    removed: frozenset[Mark] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)

    def __or__(self, other: "Corrections") -> "Corrections":
        return Corrections([*self.added, *other.added], self.removed | other.removed)


def short_hash(*values: Any) -> str:
    return digest(*values)[:8]


def marks_of(graph: Graph) -> Marks | None:
    """Give None for a palace that was written by hand or by version 0.1.0, or whose marks are damaged."""
    try:
        return Marks.model_validate(_unpacked(graph.as_mapped))
    except ValueError:
        return None


def corrections_of(graph: Graph) -> Corrections:
    """Without marks, all of a palace is taken for the user's."""
    claims = list(claims_of(graph))
    marks = frozenset(known.marks if (known := marks_of(graph)) else ())
    # A place that gained a visit is the user's in all its visits.
    places = {
        (each.mark.kind, each.node.id)
        for each in claims
        if each.mark.kind in PLACES and each.mark not in marks
    }
    added = [
        claim
        for claim in claims
        if claim.mark not in marks
        or (claim.mark.kind in PLACES and (claim.mark.kind, claim.node.id) in places)
    ]
    return Corrections(added, marks - {claim.mark for claim in claims})


def ruled_out(graph: Graph, name: str) -> list[Span]:
    """Give the times at which the user took a thing of that name out of the graph."""
    removed = corrections_of(graph).removed
    return [mark.span for mark in removed if mark.kind not in PLACES and mark.name == short_hash(name)]


def sealed(graph: AnyGraph, corrections: Corrections = Corrections()) -> AnyGraph:
    """Mark all of the graph as mapped, except for the corrections, which stay corrections."""
    # Ids are left out, since joining palaces changes them.
    users = {claim.mark[:4] for claim in corrections.added}
    visits = {
        kind: [each.mark.span for each in corrections.added if each.mark.kind == kind] for kind in PLACES
    }

    def is_mapped(mark: Mark) -> bool:
        return not (overlaps(mark.span, visits[mark.kind]) if mark.kind in PLACES else mark[:4] in users)

    marks = {claim.mark for claim in claims_of(graph)}
    # The user's claim gets a mark that fits none, so that it shows as taken out if they later delete it.
    marks = {each if is_mapped(each) else each._replace(rest="") for each in marks} | (
        corrections.removed - marks
    )
    packed = Marks(marks=sorted(marks), names=_names(graph)).packed()
    return changed(graph, as_mapped=packed, checksum=checksum_of(graph))


def with_names_noted(graph: AnyGraph) -> AnyGraph:
    """Note the things' names as they are now, so that the next change by hand shows."""
    marks = marks_of(graph)
    return changed(graph, as_mapped=changed(marks, names=_names(graph)).packed()) if marks else graph


def checksum_of(graph: Graph) -> str:
    """Defaults are left out, so that a field added in a later version does not change it."""
    return digest(graph.model_dump(exclude={"checksum", "as_mapped"}, exclude_defaults=True))


def from_version_1(graph: AnyGraph) -> AnyGraph:
    """Version 1 kept a whole copy of the graph as it was mapped. Marks take its place."""
    graph = changed(graph, format_version=FORMAT_VERSION)
    try:
        mapped = Graph.model_validate(_unpacked(graph.as_mapped))
    except ValueError:
        return graph
    return changed(graph, as_mapped=sealed(with_recordings_named(mapped)).as_mapped)


def claims_of(graph: Graph) -> Iterator[Claim]:
    zones = {zone.id: zone for zone in graph.zones}
    rooms = {room.id: room for room in graph.rooms}

    def timed(kind: str, name: str, node: Any, thing: Thing | None = None) -> Claim:
        # A claim's zone follows from its time, unless someone has put it elsewhere.
        is_elsewhere = node.zone not in zones or not overlaps(node.span, zones[node.zone].visits)
        rest = node.model_dump(exclude=_PLACING), is_elsewhere and node.zone, thing and thing.id
        return Claim(Mark(kind, node.start_s, node.end_s, short_hash(name), short_hash(*rest)), node, thing)

    yield from (timed("interaction", each.object, each) for each in graph.interactions)
    yield from (timed("action", each.verb, each) for each in graph.actions)
    for thing in graph.objects:
        yield from (timed("sighting", thing.name, each, thing) for each in thing.sightings)
        yield from (timed("move", thing.name, each, thing) for each in thing.moves)
    for zone in graph.zones:
        room = rooms[zone.room]
        of_zone = short_hash(zone.name), short_hash(zone.id, zone.position, _ways(zone.id, graph.zone_edges))
        of_room = short_hash(room.name), short_hash(room.id, _ways(room.id, graph.room_edges))
        yield from (Claim(Mark("zone", *visit, *of_zone), zone) for visit in zone.visits)
        yield from (Claim(Mark("room", *visit, *of_room), room) for visit in zone.visits)


def _ways(origin: Id, edges: Sequence[Edge]) -> list[tuple[Any, ...]]:
    own = (edge for edge in edges if edge.origin == origin and (edge.direction or edge.distance))
    return [(edge.to, edge.direction, edge.distance) for edge in own]


def _names(graph: Graph) -> dict[str, str]:
    return {short_hash(thing.id): short_hash(thing.name) for thing in graph.objects}


def _unpacked(packed: str | None) -> Any:
    try:
        content = base64.b64decode(packed or "")
        return json.loads(zlib.decompressobj().decompress(content, _MOST_UNPACKED_BYTES))
    except (ValueError, RecursionError, zlib.error):
        return None
