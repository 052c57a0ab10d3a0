"""Load pretrained models: from disk when they are there, so that a cached model needs no network."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from vidloci.core._cache import digest
from vidloci.core._errors import VidlociError, first_line
from vidloci.core._files import content_stamp
from vidloci.core._progress import log


def load_pretrained(load: Callable[..., Any], name: str, **options: Any) -> Any:
    """Call a `from_pretrained`-like function on a hub name or a folder."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        try:
            return load(name, local_files_only=True, **options)
        except (OSError, ValueError):
            if Path(name).exists():
                raise
        log.info("Downloading %s", name)
        logging.enable_progress_bar()
        return load(name, **options)
    except (OSError, ValueError) as error:
        raise VidlociError(f"cannot load the model '{name}': {first_line(error)}") from error


def model_identity(name: str) -> str:
    """A hub name, or for a local file or folder a name that follows its content, not its place."""
    path = Path(name)
    if not path.exists():
        return name
    files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    return f"{path.name}@{digest([(file.name, content_stamp(file)) for file in files])}"
