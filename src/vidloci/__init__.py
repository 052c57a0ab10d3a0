"""Answer questions about hours of video, and show the evidence.

The names in `__all__` are the public interface. Modules that start with an underscore are private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from vidloci._telemetry import opt_out as _opt_out

__version__ = "0.3.0"

_opt_out()

if TYPE_CHECKING:
    from vidloci._front import Engine, download_models
    from vidloci.core import Config, Frame, Moment, Query, VidlociError, clear_cache, list_cache, load_config
    from vidloci.engine import Batch, IndexSummary
    from vidloci.evaluation import (
        Table,
        add_distractors,
        compare,
        convert,
        generate_questions,
        load_keyframes,
        score,
        sweep,
    )
    from vidloci.palace import Palace
    from vidloci.qa import Answer, Chapter, remember
    from vidloci.report import report_answer, report_palace, report_run, save_clips, save_evidence
    from vidloci.search import Cells, Keyframe, SearchResult
    from vidloci.training import (
        export_checkpoint,
        make_shards,
        make_zone_shards,
        train_actions,
        train_tstar,
        train_zones,
    )
    from vidloci.video import Video, forget
    from vidloci.web import annotate_questions, serve

# Imported on first use, so that `import vidloci` is instant.
_HOMES = {
    "_front": "Engine download_models",
    "core": "Config Frame Moment Query VidlociError clear_cache list_cache load_config",
    "engine": "Batch IndexSummary",
    "evaluation": "Table add_distractors compare convert generate_questions load_keyframes score sweep",
    "palace": "Palace",
    "qa": "Answer Chapter remember",
    "report": "report_answer report_palace report_run save_clips save_evidence",
    "search": "Cells Keyframe SearchResult",
    "training": "export_checkpoint make_shards make_zone_shards train_actions train_tstar train_zones",
    "video": "Video forget",
    "web": "annotate_questions serve",
}
__all__ = [
    "Answer", "Batch", "Cells", "Chapter", "Config", "Engine", "Frame", "IndexSummary", "Keyframe", "Moment",
    "Palace", "Query", "SearchResult", "Table", "Video", "VidlociError", "add_distractors",
    "annotate_questions", "clear_cache", "compare", "convert", "download_models", "export_checkpoint",
    "forget",
    "generate_questions", "list_cache", "load_config", "load_keyframes", "make_shards", "make_zone_shards",
    "remember", "report_answer", "report_palace", "report_run", "save_clips", "save_evidence", "score",
    "serve", "sweep", "train_actions", "train_tstar", "train_zones",
]  # fmt: skip


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(_import_module(f"vidloci.{module}"), name)
    raise AttributeError(f"module 'vidloci' has no attribute '{name}'")
