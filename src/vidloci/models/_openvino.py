"""Compile, save and load graphs with this process's one OpenVINO core."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import openvino

# Make no other. Each core sets a signal stack, and when two are freed out of order, Ctrl-C then crashes.
CORE = openvino.Core()


def save_exported(exported: Any, path: Path, options: dict[str, Any]) -> None:
    """Compile a program that torch exported."""
    shapes = [list(example.shape) for example in exported.example_inputs[0]]
    # Compiled straight from memory, the graph would round differently from that of earlier versions.
    with TemporaryDirectory(dir=path.parent, prefix=".", ignore_cleanup_errors=True) as scratch:
        graph = Path(scratch, "graph.xml")
        openvino.save_model(openvino.convert_model(exported, input=shapes), graph, compress_to_fp16=False)
        save_compiled(graph, path, options)


def save_compiled(graph: Any, path: Path, options: dict[str, Any]) -> None:
    path.write_bytes(CORE.compile_model(graph, "CPU", options).export_model().getbuffer())


class Compiled:
    """A compiled graph, whose file is mapped into memory and not read."""

    def __init__(self, path: Path, options: dict[str, Any]) -> None:
        self._file = openvino.Tensor(np.memmap(path, mode="c"), shared_memory=True)
        self._model = CORE.import_model(self._file, "CPU", options)

    def request(self) -> Any:
        """It reads the file, so keep this object for as long as the request."""
        return self._model.create_infer_request()
