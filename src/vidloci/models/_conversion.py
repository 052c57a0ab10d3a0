"""A model in OpenVINO is converted once per machine, checked against torch, and kept in the cache."""

import json
import platform
import re
import shutil
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import openvino

from vidloci.core import (
    Floats,
    VidlociError,
    cache_folder,
    cpu_flags,
    digest,
    file_hash,
    file_stamp,
    first_line,
    log,
    write_json,
)
from vidloci.models._child_process import in_child_process
from vidloci.models._loading import model_identity

_VERDICT = "verdict.json"  # written last, so it also marks a finished conversion
Cosines = dict[str, float]
"""For each part of a model, how near its outputs are to torch's in float32."""


@dataclass(frozen=True)
class Conversion:
    role: str
    model: str
    precision: str
    versions: tuple[int, ...]
    least_cosines: Mapping[str, float]
    convert: Callable[[Path], Cosines]
    """Fills the folder, and checks what it wrote. It runs in a child process, so torch stays out."""

    @property
    def is_made(self) -> bool:
        return (self._place / _VERDICT).exists()

    @property
    def _place(self) -> Path:
        machine = (openvino.__version__, platform.machine(), sorted(cpu_flags()))
        key = digest(model_identity(self.model), *self.versions, machine)
        name = re.sub(r"[^A-Za-z0-9]+", "-", Path(self.model).name)
        return cache_folder("models") / f"{name}-{self.precision}-{key[:12]}"

    def folder(self) -> Path | None:
        """Return the converted model, or None if it cannot be kept or computes wrongly on this machine."""
        folder = self._place
        try:
            cosines = _recorded_cosines(folder) or in_child_process(partial(self._convert_once, folder))
        except (OSError, RuntimeError, sqlite3.Error) as error:  # each has its own way to report a full disk
            cause = first_line(error)
            log.warning("The %s cannot be converted into the cache (%s); using torch", self.role, cause)
            return None
        if not self._agree(cosines):
            log.warning("OpenVINO disagrees with torch on this machine (cosines %s); using torch", cosines)
            return None
        return folder

    def _agree(self, cosines: Cosines) -> bool:
        return all(cosine >= self.least_cosines[part] for part, cosine in cosines.items())

    def _convert_once(self, folder: Path) -> Cosines:
        from filelock import FileLock

        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if cosines := _recorded_cosines(folder):  # by the process that this one waited for
                return cosines
            if (folder / _VERDICT).exists():
                log.warning("%s was damaged, so it will be made again", folder)
            shutil.rmtree(folder, ignore_errors=True)
            cosines = self.convert(folder)
            if not self._agree(cosines):
                shutil.rmtree(folder, ignore_errors=True)
            _record(folder, cosines)
            return cosines


def mean_cosine(ours: Floats, theirs: Floats) -> float:
    norms = np.linalg.norm(ours, axis=-1) * np.linalg.norm(theirs, axis=-1)
    return round(float(np.mean((ours * theirs).sum(-1) / norms)), 4)


def _record(folder: Path, cosines: Cosines) -> None:
    files = [file for file in folder.glob("*") if file.name != _VERDICT and not file.name.startswith(".")]
    verdict = {
        "cosines": cosines,
        "stamps": {file.name: file_stamp(file) for file in files},
        "hashes": {file.name: file_hash(file) for file in files},
    }
    write_json(folder / _VERDICT, verdict | {"checksum": digest(folder.name, verdict)})


def _recorded_cosines(folder: Path) -> Cosines | None:
    """Return the recorded cosines, or None unless the conversion is whole.

    OpenVINO would run damaged weights without complaint.
    """
    try:
        verdict = json.loads((folder / _VERDICT).read_bytes())
        checksum = verdict.pop("checksum")
        touched = [name for name, was in verdict["stamps"].items() if list(file_stamp(folder / name)) != was]
        changed = [name for name in touched if file_hash(folder / name) != verdict["hashes"][name]]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    if changed or checksum != digest(folder.name, verdict):
        return None
    if touched:  # as by copying the cache, which should not slow every later start
        with suppress(VidlociError):
            _record(folder, verdict["cosines"])
    return verdict["cosines"]
