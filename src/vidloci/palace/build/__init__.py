"""Make a recording's palace. Each of the paper's three layers has a file, and `_mapping` joins them."""

from vidloci.palace.build._action_head import RECIPE as ACTION_RECIPE
from vidloci.palace.build._action_head import (
    ActionHead,
    Context,
    Lexicon,
    general_features,
    smoothing_of,
    specialist_features,
)
from vidloci.palace.build._mapping import Mapped, gaze_track, map_recording, map_together
from vidloci.palace.build._objects import follow
from vidloci.palace.build._sampling import FramePairs, Sampling, thing_words, verb_forms
from vidloci.palace.build.layer2_zones import Projection, find_zones, label_zones, project

__all__ = [
    "ACTION_RECIPE", "ActionHead", "Context", "FramePairs", "Lexicon", "Mapped", "Projection", "Sampling",
    "find_zones", "follow", "gaze_track", "general_features", "label_zones", "map_recording", "map_together",
    "project", "smoothing_of", "specialist_features", "thing_words", "verb_forms",
]  # fmt: skip
