"""Rename, merge or delete a room, a zone or a thing, or change one interaction."""

from typing import Literal, TypeAlias

from vidloci.core import VidlociError
from vidloci.palace._graph import Id, Interaction, Thing
from vidloci.palace._marks import with_names_noted
from vidloci.palace._merging import with_rooms_merged, with_things_merged, with_zones_merged, without_repeats
from vidloci.palace._nodes import changed, unused, with_thing_ids, with_zones
from vidloci.palace._palace import Palace

Kind: TypeAlias = Literal["room", "zone", "thing"]
"""A room or a zone is known by its id. A thing is known by its name, as it is in a question."""


def renamed(palace: Palace, kind: Kind, key: str, name: str) -> Palace:
    if kind != "thing":
        own = _place_id(palace, kind, key)
        places = (
            changed(each, name=name) if each.id == own else each for each in getattr(palace, f"{kind}s")
        )
        return _checked(changed(palace, **{f"{kind}s": tuple(places)}))
    _check_thing(palace, key)
    things = (changed(each, name=name) if each.name == key else each for each in palace.objects)
    acts = (changed(each, object=name) if each.object == key else each for each in palace.interactions)
    return _checked(without_repeats(changed(palace, objects=tuple(things), interactions=tuple(acts))))


def merged(palace: Palace, kind: Kind, key: str, into: str) -> Palace:
    if key == into:
        raise VidlociError(f"a {kind} cannot be merged into itself")
    if kind != "thing":
        merge = with_zones_merged if kind == "zone" else with_rooms_merged
        return _checked(merge(palace, {_place_id(palace, kind, key): _place_id(palace, kind, into)}))
    _check_thing(palace, into)
    staying = [thing.id for thing in palace.objects if thing.name == into][:1]
    going = {thing.id: each for thing in palace.objects if thing.name == key for each in staying}
    return _checked(with_things_merged(renamed(palace, kind, key, into), going))


def without(palace: Palace, kind: Kind, key: str) -> Palace:
    """Delete a node. A room takes its zones with it, and a zone whatever happened in it."""
    if kind != "thing":
        going = _place_id(palace, kind, key)
        zones = [each for each in palace.zones if (each.room if kind == "room" else each.id) != going]
        return _checked(with_zones(palace, zones))
    _check_thing(palace, key)
    ids = {thing.id for thing in palace.objects if thing.name == key}
    things = tuple(thing for thing in palace.objects if thing.id not in ids)
    acts = tuple(
        changed(each, caption=None) if key.casefold() in (each.caption or "").casefold() else each
        for each in palace.interactions
        if each.object != key
    )
    return _checked(with_thing_ids(changed(palace, objects=things, interactions=acts), dict.fromkeys(ids)))


def with_interaction(palace: Palace, number: int, verb: str, name: str) -> Palace:
    """Give one interaction, by its place in the list, another verb or thing."""
    act = _interaction(palace, number)
    things = palace.objects
    if name != act.object:
        thing = next((each for each in things if each.name == name), None)
        if thing is None:
            thing = Thing(id=unused(f"{name} ", {each.id for each in things}), name=name)
            things += (thing,)
        act = changed(act, object=name, object_id=thing.id)
    act = changed(act, verb=verb, caption=None, confidence=None, verb_confidence=None)
    return _replacing(changed(palace, objects=things), number, (act,))


def without_interaction(palace: Palace, number: int) -> Palace:
    _interaction(palace, number)
    return _replacing(palace, number, ())


def _interaction(palace: Palace, number: int) -> Interaction:
    if not 0 <= number < len(palace.interactions):
        raise VidlociError(f"the palace has no interaction number {number}")
    return palace.interactions[number]


def _replacing(palace: Palace, number: int, new: tuple[Interaction, ...]) -> Palace:
    """A thing that was known only from that interaction goes with it."""
    old = palace.interactions[number]
    acts = (*palace.interactions[:number], *new, *palace.interactions[number + 1 :])
    palace = without_repeats(changed(palace, interactions=acts))
    is_seen = any(thing.sightings for thing in palace.objects if thing.name == old.object)
    is_listed = any(thing.name == old.object for thing in palace.objects)
    if is_listed and not is_seen and all(each.object != old.object for each in acts):
        return without(palace, "thing", old.object)
    return _checked(palace)


def _check_thing(palace: Palace, name: str) -> None:
    if name not in {*(each.name for each in palace.objects), *(each.object for each in palace.interactions)}:
        raise VidlociError(f"the palace has no thing called '{name}'")


def _place_id(palace: Palace, kind: Kind, key: str) -> Id:
    for place in getattr(palace, f"{kind}s"):
        if str(place.id) == key:
            return place.id
    raise VidlociError(f"the palace has no {kind} with the id '{key}'")


def _checked(palace: Palace) -> Palace:
    return Palace.model_validate(with_names_noted(palace).model_dump())
