"""Rename, merge or delete a room, a zone or a thing, and everything that refers to it."""

from typing import Any, Literal, TypeAlias

from vidloci.core import VidlociError
from vidloci.palace._corrections import apply_edits, with_each_claim
from vidloci.palace._graph import Edge, Id
from vidloci.palace._palace import Palace

Kind: TypeAlias = Literal["room", "zone", "thing"]
"""A room or a zone is known by its id. A thing is known by its name, as it is in a question."""


def renamed(palace: Palace, kind: Kind, key: str, name: str) -> Palace:
    if kind != "thing":
        return _with_place_changed(palace, kind, _place_id(palace, kind, key), name=name)
    _check_thing(palace, key)
    return _checked(
        palace,
        objects=[_changed(each, name=name) if each.name == key else each for each in palace.objects],
        interactions=[
            _changed(each, object=name) if each.object == key else each for each in palace.interactions
        ],
    )


def merged(palace: Palace, kind: Kind, key: str, into: str) -> Palace:
    if key == into:
        raise VidlociError(f"a {kind} cannot be merged into itself")
    if kind == "thing":
        return _with_things_merged(palace, key, into)
    going = _place_id(palace, kind, key)
    staying = _place_id(palace, kind, into)
    if kind == "zone":
        return _without_empty_rooms(apply_edits(_with_place_changed(palace, kind, going, same_as=staying)))
    zones = tuple(_changed(each, room=staying) if each.room == going else each for each in palace.zones)
    edges: dict[tuple[Id, Id], Edge] = {}
    for edge in palace.room_edges:
        origin, to = (staying if end == going else end for end in (edge.origin, edge.to))
        if origin != to:
            edges.setdefault((origin, to), _changed(edge, origin=origin, to=to))
    return _without_empty_rooms(_changed(palace, zones=zones, room_edges=tuple(edges.values())))


def without(palace: Palace, kind: Kind, key: str) -> Palace:
    """Delete a node. A room takes its zones with it, and a zone whatever happened in it."""
    if kind == "thing":
        return _without_thing(palace, key)
    going = _place_id(palace, kind, key)
    zones = tuple(each for each in palace.zones if (each.room if kind == "room" else each.id) != going)
    ids = {zone.id for zone in zones}
    palace = with_each_claim(palace, lambda claim: claim if claim.zone in ids else None)
    return _without_empty_rooms(_changed(palace, zones=zones, zone_edges=_among(palace.zone_edges, ids)))


def _with_things_merged(palace: Palace, name: str, into: str) -> Palace:
    _check_thing(palace, into)
    staying = next((thing.id for thing in palace.objects if thing.name == into), None)
    going = {thing.id for thing in palace.objects if thing.name == name}
    palace = renamed(palace, "thing", name, into)
    things = tuple(_changed(each, same_as=staying) if each.id in going else each for each in palace.objects)
    return _checked(apply_edits(_changed(palace, objects=things)))


def _without_thing(palace: Palace, name: str) -> Palace:
    _check_thing(palace, name)
    going = {thing.id for thing in palace.objects if thing.name == name}

    def unrelated(claim: Any) -> Any:
        if not getattr(claim, "relations", None):
            return claim
        return _changed(
            claim, relations=tuple(each for each in claim.relations if each.object_id not in going)
        )

    palace = with_each_claim(palace, unrelated)
    return _checked(
        palace,
        objects=[thing for thing in palace.objects if thing.id not in going],
        interactions=[each for each in palace.interactions if each.object != name],
    )


def _check_thing(palace: Palace, name: str) -> None:
    if name not in {*(each.name for each in palace.objects), *(each.object for each in palace.interactions)}:
        raise VidlociError(f"the palace has no thing called '{name}'")


def _place_id(palace: Palace, kind: Kind, key: str) -> Id:
    for place in getattr(palace, f"{kind}s"):
        if str(place.id) == key:
            return place.id
    raise VidlociError(f"the palace has no {kind} with the id '{key}'")


def _with_place_changed(palace: Palace, kind: Kind, place_id: Id, **fields: Any) -> Palace:
    places = (
        _changed(each, **fields) if each.id == place_id else each for each in getattr(palace, f"{kind}s")
    )
    return _changed(palace, **{f"{kind}s": tuple(places)})


def _without_empty_rooms(palace: Palace) -> Palace:
    ids = {zone.room for zone in palace.zones}
    rooms = [room for room in palace.rooms if room.id in ids]
    return _checked(palace, rooms=rooms, room_edges=_among(palace.room_edges, ids))


def _among(edges: tuple[Edge, ...], ids: set[Id]) -> tuple[Edge, ...]:
    return tuple(edge for edge in edges if edge.origin in ids and edge.to in ids)


def _changed(node: Any, **fields: Any) -> Any:
    return node.model_copy(update=fields)


def _checked(palace: Palace, **fields: Any) -> Palace:
    changed = _changed(palace, **{name: tuple(nodes) for name, nodes in fields.items()})
    return Palace.model_validate(changed.model_dump())
