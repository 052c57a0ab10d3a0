"""Take one change out of a palace, and keep whatever was changed after it."""

from typing import Any

from vidloci.palace._clock import on_clock_of
from vidloci.palace._corrections import with_corrections
from vidloci.palace._marks import PLACES, Corrections, corrections_of, sealed, with_names_noted
from vidloci.palace._nodes import changed, rezoned, with_recordings_named
from vidloci.palace._palace import Palace

_NOT_MERGED = {"checksum", "as_mapped", "sources", "episodes"}


def reverted(now: Palace, after: Palace, before: Palace) -> Palace:
    """Return `now` without the change from `before` to `after`. Where the two clash, `now` wins.

    Raises:
        ValidationError: If what comes back refers to something that has since been deleted.
    """
    is_same_mapping = (before.checksum, before.parts) == (now.checksum, now.parts)
    result = (_by_fields if is_same_mapping else _by_times)(now, after, before)
    # A step keeps only the episodes that it deleted.
    by_span = {each.span: each for each in on_clock_of(before, now).episodes + now.episodes}
    episodes = (rezoned(by_span[span], result) for span in sorted(by_span))
    result = changed(result, episodes=tuple(filter(None, episodes)))
    return Palace.model_validate(with_names_noted(with_recordings_named(result)).model_dump())


def _by_fields(now: Palace, after: Palace, before: Palace) -> Palace:
    fields = _merged(*(state.model_dump(mode="json", exclude=_NOT_MERGED) for state in (now, after, before)))
    # An interaction that was written by hand since then follows its thing's name too.
    names_now = {thing.id: thing.name for thing in now.objects}
    names = {(thing["id"], names_now.get(thing["id"])): thing["name"] for thing in fields["objects"]}
    for act in fields["interactions"]:
        act["object"] = names.get((act["object_id"], act["object"]), act["object"])
    return Palace.model_validate(fields | now.model_dump(include=_NOT_MERGED - {"episodes"}))


def _by_times(now: Palace, after: Palace, before: Palace) -> Palace:
    """The ids are another mapping's, so the way back is applied as a correction."""
    way_back = changed(before, as_mapped=sealed(after).as_mapped)
    result = with_corrections(now, way_back)
    # What mapping had claimed comes back as mapping's, which the next mapping may drop.
    restored, users = (
        {
            claim.mark[:4]
            for claim in corrections_of(on_clock_of(each, now)).added
            if claim.mark.kind not in PLACES
        }
        for each in (way_back, before)
    )
    mapped = restored - users
    corrections = corrections_of(result)
    added = [claim for claim in corrections.added if claim.mark[:4] not in mapped]
    removed = frozenset(mark for mark in corrections.removed if mark[:4] not in mapped)
    return sealed(result, Corrections(added, removed))


def _merged(now: Any, after: Any, before: Any) -> Any:
    """Merge three JSON values, with `after` as the base."""
    if now == after:
        return before
    if before == after:
        return now
    if all(isinstance(value, dict) for value in (now, after, before)):
        return {name: _merged(now[name], after[name], before[name]) for name in now}
    if all(isinstance(value, list) for value in (now, after, before)):
        return _merged_lists(now, after, before)
    return now


def _merged_lists(now: list, after: list, before: list) -> list:
    now_to_after = _counterparts(now, after)
    after_to_before = _counterparts(after, before)
    result = []  # each node with its place in `before`, or -1
    for place, node in enumerate(now):
        base = now_to_after.get(place)
        if base in after_to_before:
            earlier = after_to_before[base]
            result.append((earlier, _merged(node, after[base], before[earlier])))
        elif base is None or node != after[base]:
            result.append((-1, node))
    survivors = set(after_to_before.values())
    for place, node in enumerate(before):
        if place not in survivors and node not in now:
            later = (index for index, (earlier, _) in enumerate(result) if earlier > place)
            result.insert(next(later, len(result)), (place, node))
    return [node for _, node in result]


def _counterparts(nodes: list, others: list) -> dict[int, int]:
    """Pair the places of two lists' nodes: by id where they have one, and else by likeness."""
    from scipy.optimize import linear_sum_assignment

    if not (nodes and others):
        return {}
    other_traits = list(map(_traits, others))
    # The square makes one exact match worth more than two near ones.
    likeness = [[len(traits & other) ** 2 for other in other_traits] for traits in map(_traits, nodes)]
    pairs = zip(*linear_sum_assignment(likeness, maximize=True), strict=True)
    return {int(row): int(column) for row, column in pairs if likeness[row][column]}


def _traits(node: Any) -> set[str]:
    if isinstance(node, dict) and "id" not in node:
        return set(map(repr, node.items()))
    return {repr(node["id"] if isinstance(node, dict) else node)}
