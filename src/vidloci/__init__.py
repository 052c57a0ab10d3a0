"""Answer questions about hours of video, and show the evidence.

The names in `__all__` are the public interface. Modules that start with an underscore are private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from vidloci.core._telemetry import opt_out as _opt_out

_opt_out()

if TYPE_CHECKING:
    from vidloci._engine import Engine, IndexSummary
    from vidloci.core._cache import clear_cache, list_cache
    from vidloci.core._config import Config
    from vidloci.core._errors import VidlociError
    from vidloci.core._load_config import load_config
    from vidloci.core._types import Frame
    from vidloci.palace._palace import Palace
    from vidloci.qa._answer import Answer
    from vidloci.search._cells import Cells
    from vidloci.search._query import Query
    from vidloci.search._result import Keyframe, SearchResult
    from vidloci.training._export import export_checkpoint
    from vidloci.training._make_shards import make_shards
    from vidloci.training._train import train_tstar
    from vidloci.training._train_zones import train_zones
    from vidloci.training._zone_shards import make_zone_shards
    from vidloci.video._video import Video

# Imported on first use, so that `import vidloci` is instant.
_HOMES = {
    "_engine": ("Engine", "IndexSummary"),
    "core._cache": ("clear_cache", "list_cache"),
    "core._config": ("Config",),
    "core._errors": ("VidlociError",),
    "core._load_config": ("load_config",),
    "core._types": ("Frame",),
    "palace._palace": ("Palace",),
    "qa._answer": ("Answer",),
    "search._cells": ("Cells",),
    "search._query": ("Query",),
    "search._result": ("Keyframe", "SearchResult"),
    "training._export": ("export_checkpoint",),
    "training._make_shards": ("make_shards",),
    "training._train": ("train_tstar",),
    "training._train_zones": ("train_zones",),
    "training._zone_shards": ("make_zone_shards",),
    "video._video": ("Video",),
}
__all__ = [
    "Answer", "Cells", "Config", "Engine", "Frame", "IndexSummary", "Keyframe", "Palace", "Query",
    "SearchResult", "Video", "VidlociError", "clear_cache", "export_checkpoint", "list_cache", "load_config",
    "make_shards", "make_zone_shards", "train_tstar", "train_zones",
]  # fmt: skip


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(_import_module(f"vidloci.{module}"), name)
    raise AttributeError(f"module 'vidloci' has no attribute '{name}'")
