"""The mind palace: a graph of interactions, zones and rooms."""

from vidloci.palace._names import mentioned
from vidloci.palace._nodes import Id, Interaction, Zone
from vidloci.palace._palace import Palace
from vidloci.palace._queries import NotInGraph, find_zone, first_time_s, knows, zone_called

__all__ = [
    "Id", "Interaction", "NotInGraph", "Palace", "Zone", "find_zone", "first_time_s", "knows", "mentioned",
    "zone_called",
]  # fmt: skip
