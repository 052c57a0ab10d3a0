"""Carry what a user changed in a palace's file through the rest of the graph."""

from collections.abc import Sequence

from vidloci.palace._graph import Id, Thing, Zone
from vidloci.palace._marks import Marks, checksum_of, marks_of, sealed, short_hash, with_names_noted
from vidloci.palace._merging import with_things_merged, with_zones_merged
from vidloci.palace._nodes import AnyGraph, changed, with_recordings_named, with_thing_ids


def with_hand_edits(graph: AnyGraph) -> AnyGraph:
    """Follow each thing's new name, each deleted thing, and each `same_as`."""
    if marks := marks_of(graph):
        graph = _following_things(graph, marks)
    elif graph.checksum == checksum_of(graph):
        return sealed(with_recordings_named(graph))
    if into := _targets(graph.objects, "objects"):
        graph = with_things_merged(graph, into)
    if into := _targets(graph.zones, "zones"):
        graph = with_zones_merged(graph, into)
    return with_names_noted(with_recordings_named(graph))


def _following_things(graph: AnyGraph, marks: Marks) -> AnyGraph:
    names: dict[Id | None, str] = {thing.id: thing.name for thing in graph.objects}
    used = {each.object_id for each in graph.interactions}
    used |= {each.object_id for thing in graph.objects for seen in thing.sightings for each in seen.relations}
    deleted = {each for each in used - names.keys() if short_hash(each) in marks.names}
    interactions = tuple(
        changed(each, object=names[each.object_id])
        if marks.names.get(short_hash(each.object_id)) == short_hash(each.object)
        else each
        for each in graph.interactions
        if each.object_id not in deleted
    )
    return with_thing_ids(changed(graph, interactions=interactions), dict.fromkeys(deleted))


def _targets(nodes: Sequence[Thing] | Sequence[Zone], kind: str) -> dict[Id, Id]:
    """Map each node that has a `same_as` to the id of the one that it joins."""
    staying = {node.id for node in nodes if node.same_as is None}
    for n, target in enumerate([node.same_as for node in nodes]):
        if target is not None and target not in staying:
            raise ValueError(f"{kind}[{n}].same_as: {target!r} is not the id of one that stays")
    return {node.id: node.same_as for node in nodes if node.same_as is not None}
