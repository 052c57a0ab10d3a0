"""Turn a checkpoint into a folder that anyone can load: safetensors, a config and a model card."""

from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any

from vidloci.core import ROLES, changed_settings, write_export, write_text

# Where things were, and who was let in, say nothing about the model and may be private.
_LEFT_OUT = (
    "base_url",
    "api_key_env",
    "extra_body",
    "train.out",
    "data.shards",
    "wandb",
    "device",
    "checkpoint",
)
_PATHS = ("data.source", "data.validation", "data.videos", "data.id_map")


def export_checkpoint(checkpoint: str | PathLike[str], folder: str | PathLike[str]) -> Path:
    """`checkpoint` is a .ckpt file, or the folder of a training run. Returns `folder`."""
    from vidloci.training._checkpoint import LAST, latest_checkpoint, read_checkpoint
    from vidloci.training._model_card import model_card

    source, target = Path(checkpoint), Path(folder)
    trained = read_checkpoint((latest_checkpoint(source) or source / LAST) if source.is_dir() else source)
    settings = _changed_from_defaults(trained.config)
    training = {"step": trained.step, "validation": trained.validation["metrics"], "settings": settings}
    write_export(target, trained.kind, trained.described, trained.weights, training)
    write_text(target / "README.md", model_card(trained, settings))
    return target


def _changed_from_defaults(config: dict[str, Any]) -> dict[str, Any]:
    settings = {}
    for key in changed_settings({}, config):
        if not (key.startswith(ROLES) or any(part in key for part in _LEFT_OUT)):
            value: Any = reduce(lambda node, name: node[name], key.split("."), config)
            is_path = key in _PATHS or (key.endswith("model") and Path(value).is_absolute())
            settings[key] = Path(value).name if is_path else value
    return settings
