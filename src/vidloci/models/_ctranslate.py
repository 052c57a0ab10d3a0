"""Convert a model of speech or text for CTranslate2, once, so that it runs on a CPU without torch."""

import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.numpy import save_file

from vidloci.core import VidlociError, cache_folder, digest, first_line, log
from vidloci.models._child_process import in_child_process
from vidloci.models._loading import load_pretrained, model_identity

HEADS = "heads.safetensors"
_HEAD_LAYERS = ("classifier.", "qa_outputs.")


def open_in_ctranslate(name: str, extra_files: list[str], load: Any) -> Any:
    """`load` is given the folder of the model in CTranslate2's format. A damaged one is made again."""
    from filelock import FileLock

    folder = cache_folder("models") / f"{Path(name).name}-ct2-{digest(model_identity(name))[:12]}"
    unfinished = folder.with_name(f".{folder.name}")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            # Without its tokenizer, faster-whisper would fetch another.
            if all((folder / each).exists() for each in extra_files):
                with suppress(Exception):
                    return load(folder)
            in_child_process(partial(_convert, name, extra_files, unfinished))
            shutil.rmtree(folder, ignore_errors=True)
            return load(unfinished.rename(folder))
    except (OSError, RuntimeError) as error:
        raise VidlociError(f"cannot load the model '{name}': {first_line(error)}") from error


def _convert(name: str, extra_files: list[str], folder: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    def convert(source: str, **_: Any) -> None:
        log.info("Converting %s, once", name)
        TransformersConverter(source, copy_files=extra_files).convert(str(folder), None, "int8", force=True)
        _copy_heads(Path(source), folder)

    load_pretrained(convert, name)


def _copy_heads(source: Path, folder: Path) -> None:
    """Keep the last layer of a classifier, which CTranslate2 leaves out."""
    for file in source.glob("model.safetensors"):
        with safe_open(file, "numpy") as weights:
            names = [name for name in weights.offset_keys() if name.startswith(_HEAD_LAYERS)]
            save_file({name: weights.get_tensor(name) for name in names}, folder / HEADS)
