"""The folder of a trained model: its weights as safetensors, a config that describes it, and its card."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from vidloci.core._files import atomic_path, read_versioned_json, write_json, write_text
from vidloci.core._messages import VidlociError, first_line
from vidloci.core._outputs import Output
from vidloci.core._types import Floats

Model = TypeVar("Model")
_EXPORT_VERSION = 1


def write_export(
    folder: Path,
    kind: str,
    described: Mapping[str, Any],
    weights: dict[str, Floats],
    training: Mapping,
    card: str,
    overwrite: bool = False,
) -> None:
    """Write all three files, or none if one of them would replace someone's work."""
    weights_file, config_file, card_file = (
        Output(folder / name, f"exported {kind}", overwrite=overwrite)
        for name in (f"{kind}.safetensors", "config.json", "README.md")
    )
    with weights_file.writing() as path, atomic_path(path) as partial:
        partial.write_bytes(safetensors.numpy.save(weights))
    with config_file.writing() as path:
        write_json(path, {"format_version": _EXPORT_VERSION, kind: described, "training": training})
    with card_file.writing() as path:
        write_text(path, card)


def read_export(
    folder: Path, kind: str, setting: str, build: Callable[[dict[str, Any], dict[str, Floats]], Model]
) -> Model:
    """`build` makes the model from its description and weights, and raises if they do not fit."""
    file = folder / "config.json"
    config = read_versioned_json(file, _EXPORT_VERSION) if file.is_file() else {}
    if kind not in config:
        raise VidlociError(f"{setting}={folder}: not an exported {kind}; make one with `vidloci export`")
    try:
        weights = safetensors.numpy.load_file(folder / f"{kind}.safetensors")
        if not all(np.isfinite(each).all() for each in weights.values()):
            raise ValueError("a weight is not finite")
        return build(config[kind], weights)
    except (KeyError, TypeError, ValueError, OSError, SafetensorError) as error:
        raise VidlociError(f"{setting}={folder}: the {kind} is damaged ({first_line(error)})") from error
