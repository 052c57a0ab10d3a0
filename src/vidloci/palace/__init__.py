"""The mind palace: a graph of interactions, zones and rooms, and its queries. `build` makes it."""

from vidloci.palace._editing import merged, renamed, without
from vidloci.palace._graph import Id, Interaction, Zone
from vidloci.palace._keeping import PALACE_ENDING, palace_files, palaces_by_video, palaces_folder, videos_of
from vidloci.palace._lookup import NotInGraph, find_zone, first_time_s, knows, mentioned, zone_called
from vidloci.palace._palace import Palace, check_replaceable, save_over

__all__ = [
    "PALACE_ENDING", "Id", "Interaction", "NotInGraph", "Palace", "Zone", "check_replaceable", "find_zone",
    "first_time_s", "knows", "mentioned", "merged", "palace_files", "palaces_by_video", "palaces_folder",
    "renamed", "save_over", "videos_of", "without", "zone_called",
]  # fmt: skip
