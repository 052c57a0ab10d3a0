"""The one place where the parts are put together."""

from vidloci.engine._engine import Engine
from vidloci.engine._functions import download_models, remember, select_frames
from vidloci.engine._pipeline import Pipeline
from vidloci.engine._served import ServedFolder

__all__ = [
    "Engine", "Pipeline", "ServedFolder", "download_models", "remember", "select_frames",
]  # fmt: skip
