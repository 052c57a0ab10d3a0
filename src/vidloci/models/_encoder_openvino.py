"""The encoder in OpenVINO, for CPUs. It is converted once per machine, and checked against torch."""

import json
import platform
import queue
import re
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import openvino

from vidloci.core import (
    Floats,
    Indices,
    VidlociError,
    cache_folder,
    cpu_flags,
    digest,
    file_hash,
    file_stamp,
    first_line,
    log,
    map_ahead,
    usable_cores,
    write_json,
)
from vidloci.models._encoder_inputs import EncoderInputs, Tokenize, Tower, load_tokenizer, save_tokenizer
from vidloci.models._loading import model_identity, photograph

_RECIPE = 1  # raise it when a change here, or in the towers, changes the vectors
_LAYOUT = 2  # raise it when the files of a conversion change
_VERDICT = "verdict.json"  # written last, so it also marks a finished conversion
_INPUTS = "inputs.json"
_TABLE = "token_embeddings.npy"
_ARITHMETIC = {"int8": "f32", "float32": "f32", "bfloat16": "bf16", "float16": "f16"}
# Rounding changes which tokens merge, so that tower drifts further than the others.
_LEAST_COSINE = {"text": 0.98, "vision": 0.98, "merged": 0.85}
_MOST_STREAMS = 8
_CALIBRATION_PHOTOGRAPHS = ["astronaut", "cat", "coffee", "rocket"]
_CALIBRATION_TEXTS = [
    "a red door",
    "two children feed ducks beside a pond in the rain",
    "where did I leave the keys?",
    "snow",
]
_CHECK_PHOTOGRAPHS = ["camera", "coins"]
_CHECK_TEXTS = ["a cyclist waits at a crossing", "which shelf holds the blue bowl?"]


class OpenVinoRunner:
    """Runs the towers in a conversion's folder. Their files are mapped into memory, and not read."""

    def __init__(self, folder: Path, precision: str) -> None:
        self.name = f"openvino {precision} {_RECIPE}"
        self.inputs = EncoderInputs(**json.loads((folder / _INPUTS).read_text()))
        self._folder = folder.resolve()
        self._precision = precision
        self._table = np.load(folder / _TABLE, mmap_mode="r")
        self._mapped: list[openvino.Tensor] = []  # a tower reads its file for as long as it lives
        self._idle_requests: dict[Tower, Future[queue.SimpleQueue]] = {}
        self._starting = threading.Lock()

    def tokenize(self, text: str) -> Indices:
        return self._tokenize(text)

    def run(self, tower: Tower, items: Iterable[np.ndarray]) -> Iterator[Floats]:
        loading = self._start_loading(tower)
        if tower == "text":
            self._start_loading("vision")  # a query is nearly always followed by a close look at some frames

        def infer(item: np.ndarray) -> Floats:
            given = [self._table[item][None], item[None]] if tower == "text" else [item[None]]
            request = loading.result().get()
            try:
                return request.infer(given[: len(request.model_inputs)])[0][0]
            finally:
                loading.result().put(request)

        return map_ahead(infer, items, _streams(tower))

    @cached_property
    def _tokenize(self) -> Tokenize:
        return load_tokenizer(self._folder)

    def _start_loading(self, tower: Tower) -> Future[queue.SimpleQueue]:
        with self._starting:
            if tower not in self._idle_requests:
                self._idle_requests[tower] = ThreadPoolExecutor(1).submit(self._load, tower)
            return self._idle_requests[tower]

    def _load(self, tower: Tower) -> queue.SimpleQueue:
        file = openvino.Tensor(np.memmap(self._folder / f"{tower}.bin", mode="c"), shared_memory=True)
        self._mapped.append(file)
        compiled = openvino.Core().import_model(file, "CPU", _options(tower, self._precision))
        requests: queue.SimpleQueue = queue.SimpleQueue()
        for _ in range(_streams(tower)):
            requests.put(compiled.create_infer_request())
        return requests


def _streams(tower: Tower) -> int:
    """Pictures come many at a time and get a core each. A question comes alone and gets them all."""
    return 1 if tower == "text" else min(usable_cores(), _MOST_STREAMS)


def _options(tower: Tower, precision: str) -> dict[str, Any]:
    options = {
        "NUM_STREAMS": _streams(tower),
        "INFERENCE_NUM_THREADS": usable_cores(),
        "INFERENCE_PRECISION_HINT": _ARITHMETIC[precision],
        "ENABLE_CPU_PINNING": False,
    }
    # Generating fused kernels takes half of a tower's time to load. Without them, it rounds differently.
    return options | {"SNIPPETS_MODE": "DISABLE"} if tower == "text" else options


def open_converted(model: str, precision: str) -> OpenVinoRunner | None:
    """The converted model, or None if it cannot be kept or computes wrongly on this machine."""
    machine = (openvino.__version__, platform.machine(), sorted(cpu_flags()))
    key = digest(model_identity(model), _RECIPE, _LAYOUT, machine)
    name = re.sub(r"[^A-Za-z0-9]+", "-", Path(model).name)
    folder = cache_folder("models") / f"{name}-{precision}-{key[:12]}"
    try:
        cosines = _recorded_cosines(folder) or _convert_once(model, precision, folder)
    except (OSError, RuntimeError, sqlite3.Error) as error:  # each has its own way to report a full disk
        log.warning("The encoder cannot be converted into the cache (%s); using torch", first_line(error))
        return None
    if not _agree(cosines):
        log.warning("OpenVINO disagrees with torch on this machine (cosines %s); using torch", cosines)
        return None
    return OpenVinoRunner(folder, precision)


def _agree(cosines: dict[str, float]) -> bool:
    return all(cosine >= _LEAST_COSINE[tower] for tower, cosine in cosines.items())


def _record(folder: Path, cosines: dict[str, float]) -> None:
    files = [file for file in folder.glob("*") if file.name != _VERDICT and not file.name.startswith(".")]
    verdict = {
        "cosines": cosines,
        "stamps": {file.name: file_stamp(file) for file in files},
        "hashes": {file.name: file_hash(file) for file in files},
    }
    write_json(folder / _VERDICT, verdict | {"checksum": digest(folder.name, verdict)})


def _recorded_cosines(folder: Path) -> dict[str, float] | None:
    """None unless the conversion is whole. OpenVINO would run damaged weights without complaint."""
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


def _convert_once(model: str, precision: str, folder: Path) -> dict[str, float]:
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if cosines := _recorded_cosines(folder):  # by the process that this one waited for
            return cosines
        if (folder / _VERDICT).exists():
            log.warning("%s was damaged, so it will be made again", folder)
        shutil.rmtree(folder, ignore_errors=True)
        cosines = _convert(model, precision, folder)
        if not _agree(cosines):
            shutil.rmtree(folder, ignore_errors=True)
        _record(folder, cosines)
        return cosines


def _convert(model: str, precision: str, folder: Path) -> dict[str, float]:
    """Write the towers, and return each one's mean cosine with torch's in float32."""
    import torch

    from vidloci.models._encoder_torch import TorchRunner, WithoutTable, quantize

    reference = TorchRunner(model, "cpu", "float32")
    log.info("Converting %s for this processor, once; it takes a minute or two", model)
    towers = reference.towers
    checks = _samples(reference, _CHECK_PHOTOGRAPHS, _CHECK_TEXTS)
    expected = {tower: np.stack(list(reference.run(tower, checks[tower]))) for tower in towers}
    if precision == "int8":
        calibration = _samples(reference, _CALIBRATION_PHOTOGRAPHS, _CALIBRATION_TEXTS)
        for tower in ("text", "vision"):  # the merged tower shares the vision tower's layers
            quantize(towers[tower], torch.from_numpy(calibration[tower]))

    folder.mkdir()
    (folder / _INPUTS).write_text(json.dumps(asdict(reference.inputs)))
    save_tokenizer(reference.tokenizer, folder)
    # SigLIP 2's table is nine tenths of its text tower, and OpenVINO would read all of it at every start.
    towers["text"] = WithoutTable(towers["text"])
    np.save(folder / _TABLE, towers["text"].table)
    for tower, module in towers.items():
        example = checks[tower][:1]
        examples = [towers["text"].table[example], example] if tower == "text" else [example]
        with torch.no_grad():
            exported = torch.export.export(module.eval(), tuple(map(torch.from_numpy, examples)))
        _save(exported, folder / f"{tower}.bin", _options(tower, precision))

    runner = OpenVinoRunner(folder, precision)
    checks = _samples(runner, _CHECK_PHOTOGRAPHS, _CHECK_TEXTS)
    got = {tower: np.stack(list(runner.run(tower, checks[tower]))) for tower in towers}
    return {tower: _mean_cosine(got[tower], expected[tower]) for tower in towers}


def _samples(runner: Any, photographs: list[str], texts: list[str]) -> dict[Tower, np.ndarray]:
    pictures = np.stack([runner.inputs.picture(np.asarray(photograph(name))) for name in photographs])
    return {"text": np.stack(list(map(runner.tokenize, texts))), "vision": pictures, "merged": pictures}


def _save(exported: Any, path: Path, options: dict[str, Any]) -> None:
    shapes = [list(example.shape) for example in exported.example_inputs[0]]
    # Compiled straight from memory, the graph would round differently from that of `_RECIPE`.
    with TemporaryDirectory(dir=path.parent, prefix=".", ignore_cleanup_errors=True) as scratch:
        graph = Path(scratch, "graph.xml")
        openvino.save_model(openvino.convert_model(exported, input=shapes), graph, compress_to_fp16=False)
        path.write_bytes(openvino.Core().compile_model(graph, "CPU", options).export_model().getbuffer())


def _mean_cosine(ours: Floats, theirs: Floats) -> float:
    norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    return round(float(np.mean((ours * theirs).sum(1) / norms)), 4)
