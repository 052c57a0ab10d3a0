"""The encoder in OpenVINO, for CPUs. It is converted once per machine, and checked against torch."""

import platform
import queue
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import openvino
from filelock import FileLock

from vidloci.core import (
    Floats,
    cache_folder,
    cpu_flags,
    digest,
    first_line,
    log,
    map_ahead,
    read_json,
    usable_cores,
    write_json,
)
from vidloci.models._encoder_inputs import EncoderInputs, Tower
from vidloci.models._loading import model_identity
from vidloci.models._photographs import photograph

_RECIPE = 1  # raise it when a change here, or in the towers, changes the vectors
_ARITHMETIC = {"int8": "f32", "float32": "f32", "bfloat16": "bf16", "float16": "f16"}
# Rounding changes which tokens merge, so that tower drifts further than the others.
_LEAST_COSINE = {"text": 0.98, "vision": 0.98, "merged": 0.85}
_MOST_STREAMS = 8
_SAMPLE_PHOTOGRAPHS = ["astronaut", "cat", "coffee", "rocket"], ["camera", "coins"]
_SAMPLE_TEXTS = (
    [
        "a red door",
        "two children feed ducks beside a pond in the rain",
        "where did I leave the keys?",
        "snow",
    ],
    ["a cyclist waits at a crossing", "which shelf holds the blue bowl?"],
)


class OpenVinoRunner:
    def __init__(self, folder: Path, precision: str, inputs: EncoderInputs) -> None:
        self.name, self.inputs = f"openvino {precision} {_RECIPE}", inputs
        self._folder, self._arithmetic = folder.resolve(), _ARITHMETIC[precision]
        self._idle: dict[Tower, queue.SimpleQueue] = {}

    def run(self, tower: Tower, items: Iterable[np.ndarray]) -> Iterator[Floats]:
        # Pictures come many at a time and get a core each. A question comes alone and gets them all.
        streams = 1 if tower == "text" else min(usable_cores(), _MOST_STREAMS)
        if tower not in self._idle:
            self._idle[tower] = self._requests(tower, streams)

        def infer(item: np.ndarray) -> Floats:
            request = self._idle[tower].get()
            try:
                return request.infer(item[None])[0][0]
            finally:
                self._idle[tower].put(request)

        return map_ahead(infer, items, streams)

    def _requests(self, tower: Tower, streams: int) -> queue.SimpleQueue:
        options = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": usable_cores(),
            "INFERENCE_PRECISION_HINT": self._arithmetic,
            "ENABLE_CPU_PINNING": False,
            "CACHE_DIR": str(self._folder / "compiled"),
        }
        compiled = openvino.Core().compile_model(self._folder / f"{tower}.xml", "CPU", options)
        requests: queue.SimpleQueue = queue.SimpleQueue()
        for _ in range(streams):
            requests.put(compiled.create_infer_request())
        return requests


def open_converted(model: str, precision: str) -> OpenVinoRunner | None:
    """The converted model, or None if it cannot be kept or computes wrongly on this machine."""
    key = digest(
        model_identity(model), _RECIPE, openvino.__version__, platform.machine(), sorted(cpu_flags())
    )
    folder = (
        cache_folder("models") / f"{re.sub(r'[^A-Za-z0-9]+', '-', Path(model).name)}-{precision}-{key[:12]}"
    )
    verdict_path = folder / "verdict.json"  # written last, so it also marks a finished conversion
    if not verdict_path.exists():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{folder}.lock"):
                if not verdict_path.exists():
                    write_json(verdict_path, _convert(model, precision, folder))
        except (OSError, RuntimeError) as error:  # OpenVINO reports a full disk as the latter
            log.warning("The encoder cannot be converted into the cache (%s); using torch", first_line(error))
            return None
    verdict = read_json(verdict_path)
    if verdict["inputs"] is None:
        log.warning(
            "OpenVINO disagrees with torch on this machine (cosines %s); using torch", verdict["cosines"]
        )
        return None
    return OpenVinoRunner(folder, precision, EncoderInputs(**verdict["inputs"]))


def _convert(model: str, precision: str, folder: Path) -> dict[str, Any]:
    import torch

    from vidloci.models._encoder_torch import TorchRunner
    from vidloci.models._int8 import quantize

    shutil.rmtree(folder, ignore_errors=True)
    reference = TorchRunner(model, "cpu", "float32")
    log.info("Converting %s for this processor, once; it takes a minute or two", model)
    calibration, checks = (_samples(reference.inputs, part) for part in (0, 1))
    expected = {tower: np.stack(list(reference.run(tower, checks[tower]))) for tower in reference.towers}
    if precision == "int8":
        for tower in ("text", "vision"):  # the merged tower shares the vision tower's layers
            quantize(reference.towers[tower], torch.from_numpy(calibration[tower]))

    runner, cosines = OpenVinoRunner(folder, precision, reference.inputs), {}
    for tower, module in reference.towers.items():
        _save(module, torch.from_numpy(checks[tower][:1]), folder / f"{tower}.xml")
        got = np.stack(list(runner.run(tower, checks[tower])))
        norms = np.linalg.norm(got, axis=1) * np.linalg.norm(expected[tower], axis=1)
        cosines[tower] = round(float(np.mean((got * expected[tower]).sum(1) / norms)), 4)
    if all(cosine >= _LEAST_COSINE[tower] for tower, cosine in cosines.items()):
        return {"cosines": cosines, "inputs": asdict(reference.inputs)}
    shutil.rmtree(folder, ignore_errors=True)
    return {"cosines": cosines, "inputs": None}


def _samples(inputs: EncoderInputs, part: int) -> dict[Tower, np.ndarray]:
    pictures = np.stack([inputs.picture(np.asarray(photograph(name))) for name in _SAMPLE_PHOTOGRAPHS[part]])
    texts = np.stack([inputs.text(text) for text in _SAMPLE_TEXTS[part]])
    return {"text": texts, "vision": pictures, "merged": pictures}


def _save(module: Any, example: Any, path: Path) -> None:
    import torch

    with torch.no_grad():
        exported = torch.export.export(module.eval(), (example,))
        converted = openvino.convert_model(exported, input=list(example.shape))
    openvino.save_model(converted, path, compress_to_fp16=False)
