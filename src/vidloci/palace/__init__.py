"""The mind palace: a graph of interactions, zones and rooms, and its queries. `build` makes it."""

from vidloci.palace._editing import merged, renamed, without
from vidloci.palace._graph import Id, Interaction, Zone
from vidloci.palace._lookup import NotInGraph, find_zone, first_time_s, knows, mentioned, zone_called
from vidloci.palace._palace import Palace, check_replaceable, save_over

__all__ = [
    "Id", "Interaction", "NotInGraph", "Palace", "Zone", "check_replaceable", "find_zone", "first_time_s",
    "knows", "mentioned", "merged", "renamed", "save_over", "without", "zone_called",
]  # fmt: skip
