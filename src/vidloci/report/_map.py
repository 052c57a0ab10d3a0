"""Where to draw a palace's rooms, its zones and the ways between them. The app's map is the same."""

import math
from dataclasses import dataclass

import numpy as np

from vidloci.core import Floats
from vidloci.palace import Palace

Box = tuple[float, float, float, float]
"""Left, top, width and height."""

_CARD = np.array([164.0, 122.0])  # a zone's picture and name
_CELL = _CARD + 34
_MARGIN = 18  # inside a room, and between rooms
_NAME_HEIGHT = 22
_WIDTH = 1300  # that rooms fill before they start a new row
_MOST_COLUMNS = 6
_BOW = 0.22  # of a way's length, so that it shows beside the zones that it passes
_PUSHES = 200


@dataclass(frozen=True)
class Drawing:
    from_poses: bool
    """Otherwise the places mean nothing, and only the ways do."""
    size: tuple[float, float]
    room_boxes: dict[str, Box]
    zone_boxes: dict[str, Box]
    """By id, as text."""
    ways: list[str]
    """SVG paths."""


def draw_map(palace: Palace) -> Drawing:
    zones = palace.zones
    if not zones:
        return Drawing(False, (1, 1), {}, {}, [])
    from_poses = all(zone.position for zone in zones)
    corners = _by_poses(palace) if from_poses else _in_rows(palace)
    corners += np.array([2 * _MARGIN, 2 * _MARGIN + _NAME_HEIGHT]) - corners.min(0)
    rooms = {}
    for room in palace.rooms:
        inside = corners[[zone.room == room.id for zone in zones]]
        if len(inside):
            corner = inside.min(0) - (_MARGIN, _MARGIN + _NAME_HEIGHT)
            rooms[str(room.id)] = _box(corner, inside.max(0) + _CARD + _MARGIN - corner)
    places = {zone.id: place for place, zone in enumerate(zones)}
    pairs = {tuple(sorted((places[edge.origin], places[edge.to]))) for edge in palace.zone_edges}
    width, height = (corners.max(0) + _CARD + 2 * _MARGIN).round().tolist()
    return Drawing(
        from_poses,
        (width, height),
        rooms,
        {str(zone.id): _box(corner, _CARD) for zone, corner in zip(zones, corners, strict=True)},
        [_way(*(corners[list(pair)] + _CARD / 2)) for pair in sorted(pairs)],
    )


def _box(corner: Floats, size: Floats) -> Box:
    return round(corner[0]), round(corner[1]), round(size[0]), round(size[1])


def _way(start: Floats, end: Floats) -> str:
    across, down = end - start
    is_next = math.hypot(across, down) < 1.1 * math.hypot(*_CELL)
    bend = (start + end) / 2 + (0 if is_next else np.clip(_BOW * np.array([-down, across]), -_CELL, _CELL))
    return "M{:.0f} {:.0f}Q{:.0f} {:.0f} {:.0f} {:.0f}".format(*start, *bend, *end)


def _in_rows(palace: Palace) -> Floats:
    # Each room is a grid of its zones, and the rooms fill rows.
    left = top = row_height = 0.0
    corners = {}
    for room in palace.rooms:
        ids = [zone.id for zone in palace.zones if zone.room == room.id]
        if not ids:
            continue
        rows = math.ceil(len(ids) / min(_MOST_COLUMNS, math.ceil(math.sqrt(3 * len(ids)))))
        columns = math.ceil(len(ids) / rows)
        width, height = _CELL * (columns - 1, rows - 1) + _CARD + 3 * _MARGIN + (0, _NAME_HEIGHT)
        if left and left + width > _WIDTH:
            top += row_height
            left = row_height = 0.0
        for place, zone in enumerate(ids):
            row, column = divmod(place, columns)
            # Rows run to and fro, since zones are numbered as they were first visited.
            corners[zone] = (left, top) + _CELL * (columns - 1 - column if row % 2 else column, row)
        left += width
        row_height = max(row_height, height)
    return np.array([corners[zone.id] for zone in palace.zones])


def _by_poses(palace: Palace) -> Floats:
    """Nudged until no two cards overlap."""
    cells = np.array([zone.position for zone in palace.zones]) * (1, -1)  # ahead is up
    cells *= 1.3 * len(cells) ** 0.5 / max(np.ptp(cells, axis=0).max(), 1e-9)
    cells += np.random.default_rng(0).normal(0, 1e-4, cells.shape)
    for _ in range(_PUSHES):
        offsets = cells[:, None] - cells
        gaps = np.abs(offsets).max(2) + 2 * np.eye(len(cells))
        if gaps.min() >= 1:
            break
        cells += (offsets * (np.maximum(1.05 - gaps, 0) / gaps)[..., None]).sum(1) / 2
    return cells * (_CELL + np.array([_MARGIN, _MARGIN + _NAME_HEIGHT]))
