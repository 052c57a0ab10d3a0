"""Build a recording's palace."""

from vidloci.palace._build import Mapped, gaze_track, map_recording
from vidloci.palace._projection import Projection, project
from vidloci.palace._recording import Sampling
from vidloci.palace._tracks import follow
from vidloci.palace._vocabulary import thing_words

__all__ = [
    "Mapped", "Projection", "Sampling", "follow", "gaze_track", "map_recording", "project", "thing_words",
]  # fmt: skip
