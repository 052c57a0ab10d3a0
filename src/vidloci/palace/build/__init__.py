"""Make a recording's palace. Each of the paper's three layers has a file, and `_mapping` joins them."""

from vidloci.palace.build._action_head import RECIPE as ACTION_RECIPE
from vidloci.palace.build._action_head import (
    SMOOTHING,
    ActionHead,
    Context,
    Lexicon,
    general_features,
    load_action_head,
    specialist_features,
)
from vidloci.palace.build._describing import calls_ahead
from vidloci.palace.build._mapping import Mapped, gaze_track, map_recording, recipe_for
from vidloci.palace.build._objects import follow
from vidloci.palace.build._sampling import FramePairs, Sampling, thing_words, verb_forms, verb_numbers
from vidloci.palace.build._stays import stays_in
from vidloci.palace.build.layer2_zones import (
    Projection,
    cluster,
    find_zones,
    load_projection,
    same_place_of,
    settle,
)

__all__ = [
    "ACTION_RECIPE", "SMOOTHING", "ActionHead", "Context", "FramePairs", "Lexicon", "Mapped", "Projection",
    "Sampling", "calls_ahead", "cluster", "find_zones", "follow", "gaze_track", "general_features",
    "load_action_head", "load_projection", "map_recording", "recipe_for", "same_place_of", "settle",
    "specialist_features", "stays_in", "thing_words", "verb_forms", "verb_numbers",
]  # fmt: skip
