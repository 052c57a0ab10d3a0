"""Answer questions about hours of video, and show the evidence.

The names in `__all__` are the public interface. Modules that start with an underscore are private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from vidloci._telemetry import opt_out as _opt_out

__version__ = "0.3.0"

_opt_out()

if TYPE_CHECKING:
    from vidloci.core import (
        Config,
        Frame,
        Keyframe,
        Moment,
        Query,
        VidlociError,
        clear_cache,
        list_cache,
        load_config,
    )
    from vidloci.engine import Engine, download_models, remember, select_frames
    from vidloci.evaluation import (
        Table,
        add_distractors,
        compare,
        convert,
        generate_questions,
        load_keyframes,
        score,
    )
    from vidloci.experiments import experiment, sweep
    from vidloci.library import Batch, IndexSummary
    from vidloci.palace import Palace
    from vidloci.qa import Answer, Chapter
    from vidloci.report import (
        report_answer,
        report_palace,
        report_run,
        save_clips,
        save_evidence,
        save_figure,
    )
    from vidloci.search import Cells, Round, SearchResult, VideoScores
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
    "core": "Config Frame Keyframe Moment Query VidlociError clear_cache list_cache load_config",
    "engine": "Engine download_models remember select_frames",
    "experiments": "experiment sweep",
    "evaluation": "Table add_distractors compare convert generate_questions load_keyframes score",
    "library": "Batch IndexSummary",
    "palace": "Palace",
    "qa": "Answer Chapter",
    "report": "report_answer report_palace report_run save_clips save_evidence save_figure",
    "search": "Cells Round SearchResult VideoScores",
    "training": "export_checkpoint make_shards make_zone_shards train_actions train_tstar train_zones",
    "video": "Video forget",
    "web": "annotate_questions serve",
}
__all__ = [
    "Answer", "Batch", "Cells", "Chapter", "Config", "Engine", "Frame", "IndexSummary", "Keyframe", "Moment",
    "Palace", "Query", "Round", "SearchResult", "Table", "Video", "VideoScores", "VidlociError",
    "add_distractors", "annotate_questions", "clear_cache", "compare", "convert", "download_models",
    "experiment", "export_checkpoint", "forget", "generate_questions", "list_cache", "load_config",
    "load_keyframes", "make_shards", "make_zone_shards", "remember", "report_answer", "report_palace",
    "report_run", "save_clips", "save_evidence", "save_figure", "score", "select_frames", "serve", "sweep",
    "train_actions", "train_tstar", "train_zones",
]  # fmt: skip


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(_import_module(f"vidloci.{module}"), name)
    raise AttributeError(f"module 'vidloci' has no attribute '{name}'")
