"""Make a recording's palace. `_mapping` puts the layers together."""

from vidloci.palace.build._mapping import Mapped, gaze_track, map_recording
from vidloci.palace.build._objects import follow
from vidloci.palace.build._sampling import Sampling, thing_words
from vidloci.palace.build._zones import Projection, label_zones, place_features, project

__all__ = [
    "Mapped", "Projection", "Sampling", "follow", "gaze_track", "label_zones", "map_recording",
    "place_features", "project", "thing_words",
]  # fmt: skip
