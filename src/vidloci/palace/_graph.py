"""The graph, as its file holds it. Times are seconds."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

Id: TypeAlias = str | int
Direction = Literal["left", "right", "in front", "behind"]
Distance = Literal["very close", "close", "moderate", "far", "very far"]
Placement = Literal["left of", "right of", "on"]
Side = Literal["left", "right", "both"]
_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Name = Annotated[str, Field(min_length=1)]

LIKELY = 0.1  # the confidence below which an interaction is only a guess


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("it ends before it starts")
    return span


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True)


class _Timed(_Frozen):
    start_s: _Seconds
    end_s: _Seconds

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.start_s > self.end_s:
            raise ValueError("end_s is before start_s")
        return self


class Room(_Frozen):
    id: Id
    name: _Name


class Zone(_Frozen):
    """A place that is looked at or worked at."""

    id: Id
    name: _Name
    room: Id
    visits: tuple[Annotated[tuple[_Seconds, _Seconds], AfterValidator(_ordered)], ...]
    position: tuple[float, float] | None = Field(
        None,
        description="To the right of and ahead of the first zone, as a share of the whole layout's width.",
    )


class Relation(_Frozen):
    relation: Placement
    object_id: Id


class Sighting(_Timed):
    zone: Id
    relations: tuple[Relation, ...] = ()
    found_by: Literal["map", "search"] = "map"


class Thing(_Frozen):
    """An object or a person, which keeps its id when it comes back."""

    id: Id
    name: _Name
    sightings: tuple[Sighting, ...] = ()


class Interaction(_Timed):
    zone: Id
    subject: _Name
    object: _Name
    object_id: Id | None = None
    verb: _Name
    side: Side | None = None
    caption: str | None = None
    confidence: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The mean chance, over its time, that this was in hand. Null is certain.",
    )

    @property
    def is_likely(self) -> bool:
        return self.confidence is None or self.confidence >= LIKELY


class Edge(_Frozen):
    """The camera passed between the two. The direction is that of `to`, for someone who faces `from`."""

    origin: Id = Field(validation_alias="from", serialization_alias="from")
    to: Id
    direction: Direction | None = None
    distance: Distance | None = None


class Graph(_Frozen):
    model_config = ConfigDict(
        json_schema_extra={"description": "A video as rooms, zones, and what was handled in them."}
    )

    format_version: Literal[1] = 1
    video: str | None = None
    duration_s: _Seconds | None = None
    rooms: tuple[Room, ...]
    zones: tuple[Zone, ...]
    objects: tuple[Thing, ...] = ()
    interactions: tuple[Interaction, ...]
    zone_edges: tuple[Edge, ...]
    room_edges: tuple[Edge, ...]
    checksum: str | None = Field(default=None, description="Of all the other fields, as they were mapped.")

    @model_validator(mode="after")
    def _check_ids(self) -> Self:
        ids: dict[str, set[Id]] = {"rooms": set(), "zones": set(), "objects": set()}
        for name, taken in ids.items():
            for n, node in enumerate(getattr(self, name)):
                if node.id in taken:
                    raise ValueError(f"{name}[{n}].id: {node.id!r} is used twice")
                taken.add(node.id)
        for field, value, among in self._references():
            if value not in ids[among]:
                raise ValueError(f"{field}: {value!r} is not an id in {among}")
        return self

    def _references(self) -> Iterator[tuple[str, Id, str]]:
        """Each field that holds another node's id, that id, and the list that must have it."""
        for n, zone in enumerate(self.zones):
            yield f"zones[{n}].room", zone.room, "rooms"
        # An interaction's object_id only groups interactions, so it need not be in `objects`.
        for n, interaction in enumerate(self.interactions):
            yield f"interactions[{n}].zone", interaction.zone, "zones"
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
