"""Write a new mapping over a palace's file, without losing its corrections."""

from collections.abc import Callable, Mapping
from pathlib import Path

from vidloci.core import WouldBeLost, check_writable
from vidloci.palace._clock import with_parts
from vidloci.palace._growing import EMPTY
from vidloci.palace._locating import find_parts
from vidloci.palace._locking import locked
from vidloci.palace._marks import PLACES, corrections_of, marks_of
from vidloci.palace._nodes import overlaps
from vidloci.palace._palace import ADVICE, Palace, earlier_palace


def palace_to_grow(path: Path, videos: Mapping[str, Path], overwrite: bool = False) -> Palace:
    """Give what the file holds of these videos. Refuse it if other work would be lost, unless told to."""
    check_writable(path)
    try:
        palace = earlier_palace(path)
        if palace and not marks_of(palace):
            raise WouldBeLost(f"{path}: it may hold corrections, which mapping would overwrite; {ADVICE}")
    except WouldBeLost:
        if not overwrite:
            raise
        palace = None
    if palace is None:
        return EMPTY
    found = find_parts(palace, videos)
    kept = with_parts(palace, found)
    for part in palace.parts:
        if part not in found and not overwrite and _would_lose(with_parts(palace, {part: part}), kept):
            lost = f"it holds corrections to {part.video}, which has changed or is not among these videos"
            raise WouldBeLost(f"{path}: {lost}; {ADVICE}")
    return kept


def _would_lose(gone: Palace, kept: Palace) -> bool:
    """A change to a place is not lost while another recording has that place."""
    corrections = corrections_of(gone)
    places = {("zone", zone.id) for zone in kept.zones} | {("room", room.id) for room in kept.rooms}
    added = (
        each for each in corrections.added if (each.mark.kind, getattr(each.node, "id", None)) not in places
    )
    visits = [each.mark.span for each in corrections.added if each.mark.kind in PLACES]
    removed = (
        mark for mark in corrections.removed if not (mark.kind in PLACES and overlaps(mark.span, visits))
    )
    return any(added) or any(removed)


def save_over(
    path: Path, videos: Mapping[str, Path], grow: Callable[[Palace], Palace], overwrite: bool = False
) -> Palace:
    """Read the file only now, since it may have been corrected while the videos were mapped."""
    with locked(path):
        palace = grow(palace_to_grow(path, videos, overwrite))
        palace.save(path, overwrite=True)
    return palace
