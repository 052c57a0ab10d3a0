"""Find the few frames that matter, and the moments that they belong to. Start reading at `tstar.py`."""

from vidloci.search._background import background_queries
from vidloci.search._boxes import grid_side
from vidloci.search._cell_head import CHANNELS_RECIPE, STATISTICS_RECIPE, CellFeatures, cell_logits
from vidloci.search._cells import Cells, tile
from vidloci.search._collection import prepare, search_collection
from vidloci.search._head import (
    ADAPTER_PREFIX,
    Head,
    feature_settings,
    with_encoder_of,
    with_the_heads_encoder,
)
from vidloci.search._moment_head import (
    FRAME_FEATURES,
    MOMENT_RECIPE,
    PAIR_FEATURES,
    HeadInputs,
    Network,
    Timeline,
    Timelines,
    moment_network,
    through_torch,
    untrained_network,
)
from vidloci.search._own_parts import OwnParts
from vidloci.search._priors import Prior, steer
from vidloci.search._result import CellBox, Round, SearchResult, unranked
from vidloci.search._scorers import CellScorer, MomentScorer, Scorer
from vidloci.search._searcher import Searcher
from vidloci.search._selecting import VideoScores
from vidloci.search._selection import UNTRAINED_CROWDING, Overlaps, moment_length_s
from vidloci.search._words import WORDS_VERSION, WordQuery

__all__ = [
    "ADAPTER_PREFIX", "CHANNELS_RECIPE", "FRAME_FEATURES", "MOMENT_RECIPE", "PAIR_FEATURES",
    "STATISTICS_RECIPE", "UNTRAINED_CROWDING", "WORDS_VERSION", "CellBox", "CellFeatures", "CellScorer",
    "Cells", "Head", "HeadInputs", "MomentScorer", "Network", "Overlaps", "OwnParts", "Prior", "Round",
    "Scorer", "SearchResult", "Searcher", "Timeline", "Timelines", "VideoScores", "WordQuery",
    "background_queries", "cell_logits", "feature_settings", "grid_side", "moment_length_s", "moment_network",
    "prepare", "search_collection", "steer", "through_torch", "tile", "unranked", "untrained_network",
    "with_encoder_of", "with_the_heads_encoder",
]  # fmt: skip
