"""T*: find the few frames that matter, and the moments that they belong to."""

from vidloci.search._cells import Cells, grid_side, tile
from vidloci.search._features import CellFeatures, feature_settings, with_fresh_detections
from vidloci.search._head import ADAPTER_PREFIX, Head, head_logits
from vidloci.search._priors import Prior
from vidloci.search._result import Keyframe, SearchResult, unranked
from vidloci.search._scorers import HeadScorer, Scorer
from vidloci.search._searcher import Searcher

__all__ = [
    "ADAPTER_PREFIX", "CellFeatures", "Cells", "Head", "HeadScorer", "Keyframe", "Prior", "Scorer",
    "SearchResult", "Searcher", "feature_settings", "grid_side", "head_logits", "tile", "unranked",
    "with_fresh_detections",
]  # fmt: skip
