"""The graph, as its file holds it. Times are seconds."""

import base64
import re
from bisect import bisect
from collections.abc import Iterator
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from vidloci.core import Floats, Span

Id: TypeAlias = str | int
Direction = Literal["left", "right", "in front", "behind"]
Distance = Literal["very close", "close", "moderate", "far", "very far"]
Placement = Literal["left of", "right of", "on"]
MoveKind = Literal["picked up", "put down"]
Side = Literal["left", "right", "both"]
_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Name = Annotated[str, Field(min_length=1)]
_Vector = Annotated[
    str,
    Field(pattern=r"^([A-Za-z0-9+/=]{4})+$", repr=False, description="A direction: signed bytes, in Base64."),
]

_SameAs = Annotated[
    Id | None, Field(exclude=True, description="Set it to another's id to merge this into that.")
]
_Chance = Annotated[float, Field(ge=0, le=1)]

LIKELY = 0.1  # the confidence below which an interaction is only a guess. Version 0.1.0 wrote those
FORMAT_VERSION: Literal[2] = 2
UNKNOWN_VERB = "handling"
UNNAMED_ZONE = "place"
UNNAMED_ROOM = "room"
UNSETTLED = {"unsettled": True}  # a context for validation, in which ids need not lead anywhere yet


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("it ends before it starts")
    return span


def encoded(vector: Floats) -> str:
    return base64.b64encode(np.round(127 * vector / np.abs(vector).max()).astype(np.int8).tobytes()).decode()


def decoded(text: str) -> Floats:
    """Give the vector, of unit length."""
    vector = np.frombuffer(base64.b64decode(text), np.int8).astype(np.float32)
    return vector / np.linalg.norm(vector)


def unnumbered(name: str) -> str:
    """Give a place's name without the number that tells it from others of that name."""
    return re.sub(r" \d+$", "", name)


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True)


class _Timed(_Frozen):
    start_s: _Seconds
    end_s: _Seconds
    recording: str | None = Field(
        default=None, description="Which of `recordings` it is in, if there are any."
    )

    @property
    def span(self) -> Span:
        return self.start_s, self.end_s

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.start_s > self.end_s:
            raise ValueError("end_s is before start_s")
        return self


class Recipe(_Frozen):
    """How a recording was mapped."""

    encoder: str = Field(description="The model of its episodes' `embedding`.")
    places: str = Field(description="Two episodes' `place` can be compared only if this is the same.")
    same_place: float = Field(description="The cosine from which two places are one zone.")
    settings: str = Field(description="A hash. A recording is mapped again if the settings give another.")


_Content = Annotated[str | None, Field(description="The size and a hash of the file, by which it is known.")]


class Part(_Frozen):
    """One of several recordings that were mapped together, and where it lies on the palace's clock."""

    video: _Name
    start_s: _Seconds
    end_s: _Seconds
    content: _Content = None
    recipe: Recipe | None = None

    @property
    def duration_s(self) -> float:
        return round(self.end_s - self.start_s, 2)


class Room(_Frozen):
    id: Id
    name: _Name

    @property
    def is_named(self) -> bool:
        return unnumbered(self.name) != UNNAMED_ROOM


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
    visit_recordings: tuple[str, ...] = Field(
        default=(), description="Which of `recordings` each visit is in."
    )
    same_as: _SameAs = None

    @property
    def is_named(self) -> bool:
        return unnumbered(self.name) != UNNAMED_ZONE


class Episode(_Timed):
    """A few seconds of one visit. It is kept whether or not anything in it has a name."""

    zone: Id
    frame_s: _Seconds = Field(description="The frame that stands for it.")
    position: tuple[float, float] | None = Field(None, description="Its zone's, in its own recording.")
    embedding: _Vector
    place: _Vector


class Relation(_Frozen):
    relation: Placement
    object_id: Id


class Sighting(_Timed):
    zone: Id
    relations: tuple[Relation, ...] = ()
    found_by: Literal["map", "search"] = "map"


class Move(_Timed):
    """It happened between the two times."""

    kind: MoveKind
    zone: Id
    frame_s: _Seconds = Field(description="The frame near then that best shows the thing in hand.")


class Thing(_Frozen):
    """An object or a person, which keeps its id when it comes back."""

    id: Id
    name: _Name
    sightings: tuple[Sighting, ...] = ()
    moves: tuple[Move, ...] = ()
    same_as: _SameAs = None


class Interaction(_Timed):
    zone: Id
    subject: _Name
    object: _Name
    object_id: Id | None = None
    verb: _Name
    side: Side | None = None
    caption: str | None = None
    confidence: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Earlier versions gave the chance that this was in hand. Null is a plain claim.",
    )
    verb_confidence: _Chance | None = Field(default=None, description="The same for the verb.")

    @property
    def is_likely(self) -> bool:
        return self.confidence is None or self.confidence >= LIKELY


class Action(_Timed):
    """A stretch in which the verb is known, and no thing is."""

    zone: Id
    subject: _Name
    verb: _Name
    confidence: _Chance | None = None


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

    format_version: Literal[1, 2] = FORMAT_VERSION
    video: str | None = None
    duration_s: _Seconds | None = None
    content: _Content = None
    recipe: Recipe | None = None
    recordings: tuple[Part, ...] = ()
    rooms: tuple[Room, ...]
    zones: tuple[Zone, ...]
    objects: tuple[Thing, ...] = ()
    interactions: tuple[Interaction, ...]
    actions: tuple[Action, ...] = ()
    zone_edges: tuple[Edge, ...]
    room_edges: tuple[Edge, ...]
    episodes: tuple[Episode, ...] = ()
    sources: tuple[str, ...] = Field(
        default=(), description="Hashes of the other palaces that it has taken in."
    )
    checksum: str | None = Field(default=None, description="Of all the other fields, as they were mapped.")
    as_mapped: str | None = Field(
        default=None,
        repr=False,
        description="The times and hashes of what was mapped, which show corrections.",
    )

    @model_validator(mode="after")
    def _check_ids(self, info: ValidationInfo) -> Self:
        ids: dict[str, set[Id]] = {"rooms": set(), "zones": set(), "objects": set()}
        for name, taken in ids.items():
            for n, node in enumerate(getattr(self, name)):
                if node.id in taken:
                    raise ValueError(f"{name}[{n}].id: {node.id!r} is used twice")
                taken.add(node.id)
        for field, value, among in self._references():
            if value not in ids[among] and info.context != UNSETTLED:
                raise ValueError(f"{field}: {value!r} is not an id in {among}")
        return self

    def recording_at(self, time_s: float) -> Part | None:
        """Return the one of the `recordings` that holds that time, or None in the palace of one video."""
        after = bisect(self.recordings, time_s, key=lambda part: part.start_s)
        return self.recordings[after - 1] if after else None

    def in_words(self, zone: Zone) -> str:
        """Give what a sentence calls a zone. A number that only tells it from a namesake is left out."""
        if not zone.is_named:
            return "a place with no name"
        name = unnumbered(zone.name)
        return f"the {name if any(other.name == name for other in self.zones) else zone.name}"

    @property
    def parts(self) -> tuple[Part, ...]:
        """Return its `recordings`, or its one video in the same form."""
        if self.recordings or not (self.video or self.zones):
            return self.recordings
        last_s = max((end_s for zone in self.zones for _, end_s in zone.visits), default=0)
        end_s = round(self.duration_s or last_s, 2)
        return (
            Part(
                video=self.video or "video", start_s=0, end_s=end_s, content=self.content, recipe=self.recipe
            ),
        )

    def _references(self) -> Iterator[tuple[str, Id, str]]:
        """Return each field that holds another node's id, that id, and the list that must have it."""
        for n, zone in enumerate(self.zones):
            yield f"zones[{n}].room", zone.room, "rooms"
        # An interaction's object_id only groups interactions, so it need not be in `objects`.
        for n, interaction in enumerate(self.interactions):
            yield f"interactions[{n}].zone", interaction.zone, "zones"
        for n, action in enumerate(self.actions):
            yield f"actions[{n}].zone", action.zone, "zones"
        for n, episode in enumerate(self.episodes):
            yield f"episodes[{n}].zone", episode.zone, "zones"
        for kind, edges in (("zone", self.zone_edges), ("room", self.room_edges)):
            for n, edge in enumerate(edges):
                yield f"{kind}_edges[{n}].from", edge.origin, f"{kind}s"
                yield f"{kind}_edges[{n}].to", edge.to, f"{kind}s"
        for n, thing in enumerate(self.objects):
            for m, move in enumerate(thing.moves):
                yield f"objects[{n}].moves[{m}].zone", move.zone, "zones"
            for m, seen in enumerate(thing.sightings):
                field = f"objects[{n}].sightings[{m}]"
                yield f"{field}.zone", seen.zone, "zones"
                for k, each in enumerate(seen.relations):
                    yield f"{field}.relations[{k}].object_id", each.object_id, "objects"
