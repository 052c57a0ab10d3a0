"""The palace: its file, and the questions that it settles without a model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import ValidationError, model_validator

from vidloci.core import VidlociError, read_versioned_json, write_json
from vidloci.palace import _queries
from vidloci.palace._nodes import Edge, Id, Interaction, Node, Room, Seconds, Thing, Zone
from vidloci.palace._queries import LastSeen

if TYPE_CHECKING:
    import networkx

_WITH_IDS = ("rooms", "zones", "objects")


class Palace(Node):
    """A video as rooms, zones, and what was handled in them."""

    format_version: Literal[1] = 1
    video: str | None = None
    duration_s: Seconds | None = None
    rooms: tuple[Room, ...]
    zones: tuple[Zone, ...]
    objects: tuple[Thing, ...] = ()
    interactions: tuple[Interaction, ...]
    zone_edges: tuple[Edge, ...]
    room_edges: tuple[Edge, ...]

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Palace":
        try:
            return cls.model_validate(read_versioned_json(Path(path), 1))
        except ValidationError as error:
            first = error.errors()[0]
            steps = [step for step in first["loc"] if step not in ("str", "int")]  # the arms of an id's type
            field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(
                "."
            )
            cause = first["msg"].removeprefix("Value error, ")
            raise VidlociError(f"{path}: {field}: {cause}" if field else f"{path}: {cause}") from error

    def save(self, path: str | PathLike[str]) -> None:
        write_json(Path(path), self.model_dump())

    def order(self, names: Sequence[str]) -> list[str]:
        """The names of objects or zones, by when each was first handled or visited, or else first seen."""
        return _queries.order(self, names)

    def last_seen(self, name: str) -> LastSeen | None:
        """Where an object was last, and beside what. None if it is not in the graph."""
        return _queries.last_seen(self, name)

    def between(self, first: str, second: str) -> list[Zone] | None:
        """The zones between two others, by position or else on the route. None if neither is known."""
        return _queries.between(self, first, second)

    def route(self, start: str, end: str) -> list[Edge] | None:
        """The fewest edges from one zone to another. None if the camera never linked them."""
        return _queries.route(self, start, end)

    def with_sighting(self, name: str, time_s: float) -> "Palace":
        """A copy that also records what a search found at that time."""
        return _queries.with_sighting(self, name, time_s)

    def to_networkx(self) -> "networkx.MultiDiGraph":
        """Nodes are keyed (kind, id). Each edge's `kind` is in, path, seen, relation or interaction."""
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
                node, times = ("object", thing.id), {"start_s": seen.start_s, "end_s": seen.end_s}
                graph.add_edge(node, ("zone", seen.zone), kind="seen", **times)
                for each in seen.relations:
                    graph.add_edge(
                        node, ("object", each.object_id), kind="relation", relation=each.relation, **times
                    )
        for act in self.interactions:
            handled = ("object", act.object if act.object_id is None else act.object_id)
            graph.add_edge(("subject", act.subject), handled, kind="interaction", **act.model_dump())
        return graph

    @model_validator(mode="after")
    def _check_ids(self) -> "Palace":
        known: dict[str, list[Id]] = {name: [node.id for node in getattr(self, name)] for name in _WITH_IDS}
        for name, ids in known.items():
            if repeated := [each for each, count in Counter(ids).items() if count > 1]:
                place = ids.index(repeated[0], ids.index(repeated[0]) + 1)
                raise ValueError(f"{name}[{place}].id: {repeated[0]!r} is used twice")
        for field, value, among in self._references():
            if value not in known[among]:
                raise ValueError(f"{field}: {value!r} is not an id in {among}")
        return self

    def _references(self) -> Iterator[tuple[str, Id, str]]:
        # An interaction's object_id only groups interactions, so it need not be in `objects`.
        yield from ((f"zones[{n}].room", zone.room, "rooms") for n, zone in enumerate(self.zones))
        yield from (
            (f"interactions[{n}].zone", each.zone, "zones") for n, each in enumerate(self.interactions)
        )
        for kind, edges in (("zone", self.zone_edges), ("room", self.room_edges)):
            for n, edge in enumerate(edges):
                yield f"{kind}_edges[{n}].from", edge.origin, f"{kind}s"
                yield f"{kind}_edges[{n}].to", edge.to, f"{kind}s"
        for n, thing in enumerate(self.objects):
            for m, seen in enumerate(thing.sightings):
                field = f"objects[{n}].sightings[{m}]"
                yield f"{field}.zone", seen.zone, "zones"
                for k, each in enumerate(seen.relations):
                    yield f"{field}.relations[{k}].object_id", each.object_id, "objects"
