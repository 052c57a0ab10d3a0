"""The one place where the parts are put together."""

from vidloci.engine._engine import METHODS, Engine
from vidloci.engine._folders import Batch
from vidloci.engine._indexing import IndexSummary, Shelf
from vidloci.engine._prepared import Prepared
from vidloci.engine._scope import Scope

__all__ = ["METHODS", "Batch", "Engine", "IndexSummary", "Prepared", "Scope", "Shelf"]
