"""The palace: its file, and the questions that it settles without a model."""

import math
from collections.abc import Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import ValidationError, model_validator

from vidloci.core import AnyPath, VidlociError, WouldBeLost, bare, read_versioned_json, write_json
from vidloci.palace._clock import alone
from vidloci.palace._graph import FORMAT_VERSION, UNSETTLED, Edge, Graph, Sighting, Thing, Zone
from vidloci.palace._hand_edits import with_hand_edits
from vidloci.palace._lookup import LastSeen, find_zone, first_time_s, last_seen
from vidloci.palace._marks import from_version_1, with_names_noted

if TYPE_CHECKING:
    import networkx

ADVICE = "choose another path, or give --overwrite"
_MOST_DETOUR = 1.2  # a zone is between two others if going by it is at most this much longer


class Palace(Graph):
    """A video as `rooms`, `zones`, `objects` and `interactions`. Times are seconds from its first frame.

    `Engine.map` makes one, and docs/formats.md describes the fields. Where a method takes a zone, give its
    id, its name, its room's name, or the name of an object that was last seen there.

    Example:
        >>> palace = vidloci.Palace.load("palace.json")
        >>> [zone.name for zone in palace.zones]
        ['sink', 'stove', 'desk']
    """

    @model_validator(mode="after")
    def _in_the_latest_version(self) -> Self:
        return from_version_1(self) if self.format_version == 1 else self

    @classmethod
    def load(cls, path: AnyPath) -> "Palace":
        """Read a palace's JSON file. A thing that was renamed, merged or deleted in it is so throughout.

        Raises:
            VidlociError: If it cannot be read, or holds a mistake, whose field is named.

        Example:
            >>> vidloci.Palace.load("palace.json").interactions[0].object
            'cup'
        """
        try:
            content = read_versioned_json(Path(path), 1, FORMAT_VERSION)
            written = cls.model_validate(content, context=UNSETTLED)
            return cls.model_validate(with_hand_edits(written).model_dump())
        except ValidationError as error:
            first = error.errors()[0]
            steps = [step for step in first["loc"] if step not in ("str", "int")]  # the arms of an id's type
            field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
            cause = first["msg"].removeprefix("Value error, ")
            raise VidlociError(": ".join(filter(None, [str(path), field.lstrip("."), cause]))) from error
        except ValueError as error:
            raise VidlociError(f"{path}: {error}") from error

    def save(self, path: AnyPath, *, overwrite: bool = False) -> None:
        """Write it as JSON, in place of any palace that the file held. Only its owner can read a new file.

        Raises:
            VidlociError: If the file cannot be written, or holds something else and `overwrite` is not set.

        Example:
            >>> vidloci.Palace.load("palace.json").save("copy.json")
        """
        if not overwrite:
            earlier_palace(Path(path))
        write_json(Path(path), self.model_dump(), private=not Path(path).exists())

    def order(self, names: Sequence[str]) -> list[str]:
        """Sort the names of objects or zones by when each was first handled or visited, or else first seen.

        Raises:
            VidlociError: If the graph has nothing of one of the names.

        Example:
            >>> vidloci.Palace.load("palace.json").order(["the desk", "pan", "cups"])
            ['cups', 'pan', 'the desk']
        """
        return sorted(names, key=lambda name: first_time_s(self, name))

    def last_seen(self, name: str) -> LastSeen | None:
        """Tell where and when an object was last seen or handled, and beside what, or return None.

        Example:
            >>> seen = vidloci.Palace.load("palace.json").last_seen("my keys")
            >>> seen.zone.name, seen.end_s, seen.relations
            ('desk', 65.0, ('on the table', 'right of the book'))
        """
        return last_seen(self, name)

    def between(self, first: str, second: str) -> list[Zone] | None:
        """Return the zones between two others, by position or else on the route, or None if unknown.

        Raises:
            VidlociError: If the graph lacks either zone.

        Example:
            >>> [zone.name for zone in vidloci.Palace.load("palace.json").between("sink", "desk")]
            ['stove']
        """
        start = find_zone(self, first)
        end = find_zone(self, second)
        if start.position is None or end.position is None:
            edges = self.route(first, second)
            zones = {zone.id: zone for zone in self.zones}
            return None if edges is None else [zones[edge.to] for edge in edges[:-1]]
        direct = _apart(start, end)

        def is_on_the_way(zone: Zone) -> bool:
            legs = _apart(start, zone), _apart(zone, end)
            return sum(legs) <= _MOST_DETOUR * direct and max(legs) < direct

        return sorted(filter(is_on_the_way, self.zones), key=lambda zone: _apart(start, zone))

    def route(self, start: str, end: str) -> list[Edge] | None:
        """Return the fewest edges from one zone to another, or None if the camera never linked them.

        Raises:
            VidlociError: If the graph lacks either zone.

        Example:
            >>> edges = vidloci.Palace.load("palace.json").route("sink", "desk")
            >>> [(edge.direction, edge.to) for edge in edges]
            [('right', 'z2'), ('behind', 'z3')]
        """
        import networkx

        walked = {(edge.origin, edge.to): edge for edge in self.zone_edges}
        # A way that was walked can be walked back, though its direction from that end is not known.
        back = {(b, a): Edge(origin=b, to=a, distance=edge.distance) for (a, b), edge in walked.items()}
        edges = back | walked
        graph = networkx.DiGraph(list(edges))
        graph.add_nodes_from(zone.id for zone in self.zones)
        try:
            stops = networkx.shortest_path(graph, find_zone(self, start).id, find_zone(self, end).id)
        except networkx.NetworkXNoPath:
            return None
        return [edges[step] for step in pairwise(stops)]

    def with_sighting(self, name: str, time_s: float) -> "Palace":
        """Return a copy in which the object of that name was seen at that time, in the zone then visited.

        Raises:
            VidlociError: If the palace has no visits.

        Example:
            >>> vidloci.Palace.load("palace.json").with_sighting("a lid", 30).last_seen("lid").zone.name
            'stove'
        """
        name = bare(name)
        time_s = round(time_s, 2)
        seen = Sighting(zone=self._zone_at(time_s).id, start_s=time_s, end_s=time_s, found_by="search")
        if part := self.recording_at(time_s):
            seen = seen.model_copy(update={"recording": part.video})
        taken = {thing.id for thing in self.objects} | {each.object_id for each in self.interactions}
        unused = next(f"{name} {number}" for number in count(1) if f"{name} {number}" not in taken)
        thing = next((each for each in self.objects if each.name == name), Thing(id=unused, name=name))
        if any(each.start_s <= time_s <= each.end_s for each in thing.sightings):
            return self
        sightings = tuple(sorted((*thing.sightings, seen), key=lambda each: each.start_s))
        things = {each.id: each for each in self.objects}
        things[thing.id] = thing.model_copy(update={"sightings": sightings})
        return with_names_noted(self.model_copy(update={"objects": tuple(things.values())}))

    def of_recording(self, video: str) -> "Palace":
        """Return the part of a palace of several `recordings` that lies in one, on that video's own clock.

        Args:
            video: Its path in the folder that was mapped.

        Raises:
            VidlociError: If it is not among the recordings.

        Example:
            >>> vidloci.Engine(config).map_together(".").of_recording("video.mp4").duration_s
            60.0
        """
        part = next((each for each in self.recordings if each.video == video), None)
        if part is None:
            raise VidlociError(f"{video} is not among the palace's recordings")
        return alone(self, part)

    def to_networkx(self) -> "networkx.MultiDiGraph":
        """Nodes are keyed (kind, id). Each edge's `kind` is in, path, seen, relation or interaction.

        Example:
            >>> list(vidloci.Palace.load("palace.json").to_networkx().successors(("zone", "z1")))
            [('room', 'r1'), ('zone', 'z2')]
        """
        import networkx

        graph = networkx.MultiDiGraph()
        for kind, nodes in (("room", self.rooms), ("zone", self.zones), ("object", self.objects)):
            graph.add_nodes_from(((kind, node.id), node.model_dump()) for node in nodes)
        graph.add_edges_from(((("zone", zone.id), ("room", zone.room)) for zone in self.zones), kind="in")
        for kind, edges in (("zone", self.zone_edges), ("room", self.room_edges)):
            for edge in edges:
                graph.add_edge((kind, edge.origin), (kind, edge.to), kind="path", **edge.model_dump())
        for thing in self.objects:
            for seen in thing.sightings:
                times = {"start_s": seen.start_s, "end_s": seen.end_s}
                graph.add_edge(("object", thing.id), ("zone", seen.zone), kind="seen", **times)
                for each in seen.relations:
                    ends = ("object", thing.id), ("object", each.object_id)
                    graph.add_edge(*ends, kind="relation", relation=each.relation, **times)
        for act in self.interactions:
            handled = ("object", act.object if act.object_id is None else act.object_id)
            graph.add_edge(("subject", act.subject), handled, kind="interaction", **act.model_dump())
        return graph

    def _zone_at(self, time_s: float) -> Zone:
        """Return the zone visited then, or else nearest to then."""

        def remoteness(visit: tuple[Zone, float, float]) -> tuple[float, bool, float]:
            # Of visits as near as each other, the latest to have begun is best.
            _, start_s, end_s = visit
            return max(0, start_s - time_s, time_s - end_s), start_s > time_s, -start_s

        visits = [(zone, *span) for zone in self.zones for span in zone.visits]
        if not visits:
            raise VidlociError("the palace has no visits, so no time can be placed in it")
        return min(visits, key=remoteness)[0]


def earlier_palace(path: Path) -> Palace | None:
    """Give the palace that writing to a file would replace. Refuse a file that holds anything else."""
    if not path.exists() or not path.stat().st_size:
        return None
    try:
        return Palace.load(path)
    except VidlociError as error:  # a correction with a slip in it is still someone's work
        raise WouldBeLost(f"{error}. It would be overwritten; {ADVICE}") from error


def _apart(one: Zone, other: Zone) -> float:
    return math.dist(one.position, other.position) if one.position and other.position else math.inf
