"""The folder of a trained model: its weights as safetensors, a config that describes it, and its card."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from vidloci.core._checkpoints import latest_checkpoint, read_record, recipe_of
from vidloci.core._files import atomic_path, read_versioned_json, write_json, write_text
from vidloci.core._hub import local_folder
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
    source: Path, kind: str, setting: str, build: Callable[[dict[str, Any], dict[str, Floats]], Model]
) -> Model:
    """Read an export's folder, a training run's folder, or a repository on the Hugging Face Hub.

    `build` makes the model from its description and weights, and raises if they do not fit.
    """
    try:
        described, weights = _described_and_weights(source, kind, setting)
        if not all(np.isfinite(each).all() for each in weights.values()):
            raise ValueError("a weight is not finite")
        return build(described, weights)
    except (KeyError, TypeError, ValueError, OSError, SafetensorError) as error:
        raise VidlociError(f"{setting}={source}: the {kind} is damaged ({first_line(error)})") from error


def training_of(source: Path, setting: str) -> dict[str, Any] | None:
    """Give the `seed` and the `recipe` with which a model was trained, where those were recorded."""
    training = _config_of(source, setting).get("training", {})
    if not training and (checkpoint := latest_checkpoint(source)):
        record = read_record(checkpoint)
        training = {"seed": record["config"]["seed"], "recipe": recipe_of(record)}
    return {key: training[key] for key in ("seed", "recipe")} if "recipe" in training else None


def _config_of(source: Path, setting: str) -> dict[str, Any]:
    """Give an export's `config.json`, or nothing if it has none."""
    file = local_folder(source, setting) / "config.json"
    return read_versioned_json(file, _EXPORT_VERSION) if file.is_file() else {}


def _described_and_weights(source: Path, kind: str, setting: str) -> tuple[dict[str, Any], dict[str, Floats]]:
    config = _config_of(source, setting)
    if kind in config:
        weights_file = local_folder(source, setting) / f"{kind}.safetensors"
        return config[kind], safetensors.numpy.load_file(weights_file)
    checkpoint = latest_checkpoint(source)
    if checkpoint and (record := read_record(checkpoint))["kind"] == kind:
        return record["described"], record["weights"]
    raise VidlociError(f"{setting}={source}: not an exported {kind}; make one with `vidloci export`")
