"""The mind palace: a graph of interactions, zones and rooms, and its queries. `build` makes it."""

from vidloci.palace._editing import merged, renamed, without
from vidloci.palace._graph import Id, Interaction, Zone
from vidloci.palace._keeping import palace_files, palace_id, palaces_folder, source_of, videos_of
from vidloci.palace._locking import PalaceChanged
from vidloci.palace._lookup import NotInGraph, find_zone, first_time_s, knows, mentioned, zone_called
from vidloci.palace._palace import Palace, check_replaceable, save_over
from vidloci.palace._store import NoSuchPalace, PalaceStore

__all__ = [
    "Id", "Interaction", "NoSuchPalace", "NotInGraph", "Palace", "PalaceChanged", "PalaceStore", "Zone",
    "check_replaceable", "find_zone", "first_time_s", "knows", "mentioned", "merged", "palace_files",
    "palace_id", "palaces_folder", "renamed", "save_over", "source_of", "videos_of", "without", "zone_called",
]  # fmt: skip
