"""Collections of recordings: their catalogues, their palaces, and the indexer that fills them."""

from vidloci.library._batch import Batch, for_each_video, some_succeeded
from vidloci.library._catalogue import Catalogue, Entry, IndexSummary
from vidloci.library._collection import Collection, Member, NoSuchRecording
from vidloci.library._indexer import Indexer, TooManyMaps
from vidloci.library._mapping import map_as_one, map_each, map_video

__all__ = [
    "Batch", "Catalogue", "Collection", "Entry", "IndexSummary", "Indexer", "Member", "NoSuchRecording",
    "TooManyMaps", "for_each_video", "map_as_one", "map_each", "map_video", "some_succeeded",
]  # fmt: skip
