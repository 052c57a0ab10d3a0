"""The mind palace: a graph of interactions, zones and rooms, and its queries. `build` makes it."""

from vidloci.palace._clock import Views, with_parts
from vidloci.palace._corrections import with_corrections
from vidloci.palace._editing import merged, renamed, with_interaction, without, without_interaction
from vidloci.palace._graph import UNKNOWN_VERB, Episode, Id, Interaction, Part, Zone, decoded
from vidloci.palace._growing import EMPTY, grown, in_order_of
from vidloci.palace._keeping import palace_id, palaces_folder, source_of
from vidloci.palace._locating import find_parts, is_of, located
from vidloci.palace._locking import PalaceChanged
from vidloci.palace._lookup import NotInGraph, find_zone, first_time_s, knows, mentioned, zone_called
from vidloci.palace._marks import ruled_out
from vidloci.palace._nodes import changed, overlaps, pruned
from vidloci.palace._palace import Palace
from vidloci.palace._replacing import palace_to_grow, save_over
from vidloci.palace._store import PalaceStore
from vidloci.palace._story import Visit, story_of

__all__ = [
    "EMPTY", "UNKNOWN_VERB", "Episode", "Id", "Interaction", "NotInGraph", "Palace", "PalaceChanged",
    "PalaceStore", "Part", "Views", "Visit", "Zone", "changed", "decoded", "find_parts", "find_zone",
    "first_time_s", "grown", "in_order_of", "is_of", "knows", "located", "mentioned", "merged", "overlaps",
    "palace_id", "palace_to_grow", "palaces_folder", "pruned", "renamed", "ruled_out", "save_over",
    "source_of", "story_of", "with_corrections", "with_interaction", "with_parts", "without",
    "without_interaction", "zone_called",
]  # fmt: skip
