"""The folder of a trained model: its weights as safetensors, and a config that describes it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from vidloci.core._errors import VidlociError, first_line
from vidloci.core._files import atomic_path, read_json, read_versioned_json, write_json
from vidloci.core._types import Floats

Model = TypeVar("Model")
_FORMAT_VERSION = 1
_CONFIG = "config.json"


def write_export(
    folder: Path,
    kind: str,
    described: Mapping[str, Any],
    weights: dict[str, Floats],
    training: Mapping[str, Any],
) -> None:
    taken = [name for name in (_CONFIG, "README.md") if (folder / name).exists()]
    if taken and not (_CONFIG in taken and kind in read_json(folder / _CONFIG)):
        raise VidlociError(
            f"{folder}: its {taken[0]} is not a {kind}'s and would be lost; choose another folder"
        )
    with atomic_path(folder / f"{kind}.safetensors") as partial:
        partial.write_bytes(safetensors.numpy.save(weights))
    write_json(folder / _CONFIG, {"format_version": _FORMAT_VERSION, kind: described, "training": training})


def read_export(
    folder: Path, kind: str, setting: str, build: Callable[[dict[str, Any], dict[str, Floats]], Model]
) -> Model:
    """`build` makes the model from its description and weights, and raises if they do not fit."""
    config = read_versioned_json(folder / _CONFIG, _FORMAT_VERSION) if (folder / _CONFIG).is_file() else {}
    if kind not in config:
        raise VidlociError(f"{setting}={folder}: not an exported {kind}; make one with `vidloci export`")
    try:
        weights = safetensors.numpy.load_file(folder / f"{kind}.safetensors")
        if not all(np.isfinite(each).all() for each in weights.values()):
            raise ValueError("a weight is not finite")
        return build(config[kind], weights)
    except (KeyError, TypeError, ValueError, OSError, SafetensorError) as error:
        raise VidlociError(f"{setting}={folder}: the {kind} is damaged ({first_line(error)})") from error
