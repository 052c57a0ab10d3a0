"""Where to draw a palace's zones and rooms."""

from dataclasses import dataclass

import networkx
import numpy as np

from vidloci.core import Floats
from vidloci.palace import Id, Palace

_CARD = np.array([190.0, 170.0])  # the room that a zone's picture and name need
_MARGIN = 30
_PUSHES = 200


@dataclass(frozen=True)
class Drawing:
    from_poses: bool
    """Otherwise the places mean nothing, and only the links do."""
    size: tuple[float, float]
    centres: dict[Id, tuple[float, float]]
    room_links: list[tuple[Id, Id, int]]
    """Pairs of zones that share a room, whose thick lines merge into that room's ground; and its number."""


def draw_map(palace: Palace) -> Drawing:
    zones = palace.zones
    if not zones:
        return Drawing(False, (1, 1), {}, [])
    from_poses = all(zone.position for zone in zones)
    if from_poses:
        points = np.array([zone.position for zone in zones]) * (1, -1)  # ahead is up
        points *= _CARD * 1.3 * len(zones) ** 0.5 / max(np.ptp(points, axis=0).max(), 1e-9)
    else:
        points = _in_rings(palace)
    points = _apart(points)
    points += _CARD / 2 + _MARGIN - points.min(0)
    width, height = (points.max(0) + _CARD / 2 + _MARGIN).tolist()
    centres = {zone.id: (x, y) for zone, (x, y) in zip(zones, points.round(1).tolist(), strict=True)}
    links = []
    for number, room in enumerate(palace.rooms):
        inside = networkx.complete_graph([zone.id for zone in zones if zone.room == room.id])
        for a, b, about in inside.edges(data=True):
            about["weight"] = float(np.linalg.norm(np.subtract(centres[a], centres[b])))
        pairs = [*((each, each) for each in inside), *networkx.minimum_spanning_tree(inside).edges]
        links += [(a, b, number) for a, b in pairs]
    return Drawing(from_poses, (width, height), centres, links)


def _in_rings(palace: Palace) -> Floats:
    """Each room is a ring of its zones, and the rooms fill rows."""
    members = [[zone.id for zone in palace.zones if zone.room == room.id] for room in palace.rooms]
    members = [each for each in members if each]
    radii = [0.66 / np.sin(np.pi / len(each)) if len(each) > 1 else 0.0 for each in members]
    widest = max(5.0, 2 * max(radii) + 1.4)
    left = top = row_height = 0.0
    places = {}
    for ids, radius in zip(members, radii, strict=True):
        across = 2 * radius + 1.4
        down = across if len(ids) > 2 else 1.4
        if left + across > widest:
            top += row_height
            left = row_height = 0.0
        for zone, angle in zip(ids, np.linspace(np.pi, 3 * np.pi, len(ids), endpoint=False), strict=True):
            places[zone] = left + across / 2 + radius * np.cos(angle), top + down / 2 + radius * np.sin(angle)
        left += across
        row_height = max(row_height, down)
    return np.array([places[zone.id] for zone in palace.zones]) * _CARD


def _apart(points: Floats) -> Floats:
    """Nudged until no two cards overlap."""
    cards = points / _CARD + np.random.default_rng(0).normal(0, 1e-4, points.shape)
    for _ in range(_PUSHES):
        offsets = cards[:, None] - cards
        gaps = np.abs(offsets).max(2) + 2 * np.eye(len(cards))
        if gaps.min() >= 1:
            break
        cards += (offsets * (np.maximum(1.05 - gaps, 0) / gaps)[..., None]).sum(1) / 2
    return cards * _CARD
