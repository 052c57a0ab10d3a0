"""The encoder in OpenVINO, for CPUs."""

import json
import queue
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import (
    Floats,
    Indices,
    log,
    map_ahead,
    usable_cores,
)
from vidloci.models._conversion import Conversion, Cosines, mean_cosine
from vidloci.models._encoder_inputs import EncoderInputs, Tokenize, Tower, load_tokenizer, save_tokenizer
from vidloci.models._loading import photograph
from vidloci.models._openvino import Compiled, save_exported

_RECIPE = 2  # raise it when a change here, or in the towers, changes the vectors
_LAYOUT = 3  # raise it when the files of a conversion change
_INPUTS = "inputs.json"
_TABLE = "token_embeddings.npy"
_ARITHMETIC = {"int8": "f32", "float32": "f32", "bfloat16": "bf16", "float16": "f16"}
_LEAST_COSINE = {"text": 0.98, "vision": 0.98, "grid": 0.98}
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
        self._towers: list[Compiled] = []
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
        compiled = Compiled(self._folder / f"{tower}.bin", _options(tower, self._precision))
        self._towers.append(compiled)
        requests: queue.SimpleQueue = queue.SimpleQueue()
        for _ in range(_streams(tower)):
            requests.put(compiled.request())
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
    """Return the converted model, or None if it cannot be kept or computes wrongly on this machine."""
    convert = partial(_convert, model, precision)
    folder = Conversion("encoder", model, precision, (_RECIPE, _LAYOUT), _LEAST_COSINE, convert).folder()
    return OpenVinoRunner(folder, precision) if folder else None


def _convert(model: str, precision: str, folder: Path) -> Cosines:
    """Write the towers, and return each one's mean cosine with torch's in float32."""
    import torch

    from vidloci.models._encoder_torch import TorchRunner, WithoutTable, quantize

    reference = TorchRunner(model, "cpu", "float32")
    log.info("Converting %s for this processor, once; it takes about a minute", model)
    towers = reference.towers
    checks = _samples(reference, _CHECK_PHOTOGRAPHS, _CHECK_TEXTS)
    expected = {tower: np.stack(list(reference.run(tower, checks[tower]))) for tower in towers}
    if precision == "int8":
        calibration = _samples(reference, _CALIBRATION_PHOTOGRAPHS, _CALIBRATION_TEXTS)
        for tower in ("text", "vision"):  # the grid tower shares the vision tower's layers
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
        save_exported(exported, folder / f"{tower}.bin", _options(tower, precision))

    runner = OpenVinoRunner(folder, precision)
    checks = _samples(runner, _CHECK_PHOTOGRAPHS, _CHECK_TEXTS)
    got = {tower: np.stack(list(runner.run(tower, checks[tower]))) for tower in towers}
    return {tower: mean_cosine(got[tower], expected[tower]) for tower in towers}


def _samples(runner: Any, photographs: list[str], texts: list[str]) -> dict[Tower, np.ndarray]:
    pictures = [np.asarray(photograph(name)) for name in photographs]
    return {
        "text": np.stack(list(map(runner.tokenize, texts))),
        "vision": np.stack(list(map(runner.inputs.picture, pictures))),
        "grid": runner.inputs.grid(pictures)[None],
    }
