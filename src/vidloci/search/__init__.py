"""Find the few frames that matter, and the moments that they belong to. Start reading at `tstar.py`."""

from vidloci.search._background import background_queries
from vidloci.search._cell_head import CellFeatures, cell_logits, with_fresh_detections
from vidloci.search._cells import Cells, grid_side, tile
from vidloci.search._collection import prepare, search_collection
from vidloci.search._head import (
    ADAPTER_PREFIX,
    CELL_RECIPE,
    MOMENT_RECIPE,
    Head,
    feature_settings,
    with_encoder_of,
    with_the_heads_encoder,
)
from vidloci.search._moment_head import (
    FRAME_FEATURES,
    PAIR_FEATURES,
    HeadInputs,
    Network,
    Timeline,
    Timelines,
    moment_network,
    through_torch,
    untrained_network,
)
from vidloci.search._priors import Prior, steer
from vidloci.search._result import SearchResult, unranked
from vidloci.search._scorers import CellScorer, MomentScorer, Scorer
from vidloci.search._searcher import Searcher
from vidloci.search._words import WordQuery

__all__ = [
    "ADAPTER_PREFIX", "CELL_RECIPE", "FRAME_FEATURES", "MOMENT_RECIPE", "PAIR_FEATURES", "CellFeatures",
    "CellScorer", "Cells", "Head", "HeadInputs", "MomentScorer", "Network", "Prior", "Scorer", "SearchResult",
    "Searcher", "Timeline", "Timelines", "WordQuery", "background_queries", "cell_logits", "feature_settings",
    "grid_side", "moment_network", "prepare", "search_collection", "steer", "through_torch", "tile",
    "unranked", "untrained_network", "with_encoder_of", "with_fresh_detections", "with_the_heads_encoder",
]  # fmt: skip
