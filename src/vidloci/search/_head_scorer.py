"""The trained head as a scorer."""

from vidloci.core import Floats, sigmoid
from vidloci.index._index import Index
from vidloci.search._cells import Cells
from vidloci.search._features import CellFeatures
from vidloci.search._head import Head
from vidloci.search._query import Query


class HeadScorer:
    def __init__(self, head: Head, features: CellFeatures) -> None:
        self.head, self._features = head, features

    def score(self, query: Query, cells: Cells) -> Floats:
        return sigmoid(self.head.logits(self._features.of_cells(query, cells)))


class IndexHeadScorer(HeadScorer):
    """A head that reads the index's features alone can score the whole index, before any round."""

    def index_logits(self, query: Query, index: Index) -> Floats:
        return self.head.logits(self._features.of_index(query, index))


def head_scorer(head: Head, features: CellFeatures) -> HeadScorer:
    return (IndexHeadScorer if head.kind == "index" else HeadScorer)(head, features)
