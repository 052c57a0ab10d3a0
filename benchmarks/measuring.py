"""What the benchmarks share: timed processes, a cold cache and a Markdown table. Linux and macOS only."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vidloci.core import cache_folder


@dataclass(frozen=True)
class Process:
    output: str
    seconds: float
    peak_mb: float


def run_python(*words: object) -> Process:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: python {' '.join(map(str, words))}")
    return Process(
        output, time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    )


def run_vidloci(*words: object) -> Process:
    return run_python("-m", "vidloci", *words)


@contextmanager
def cold_cache() -> Iterator[Path]:
    """A cache that knows no video. It keeps the converted models, which are made once per machine."""
    models, before = cache_folder("models"), dict(os.environ)
    models.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["VIDLOCI_CACHE"] = folder
        cache_folder("models").parent.mkdir(exist_ok=True)
        cache_folder("models").symlink_to(models)
        try:
            yield Path(folder)
        finally:
            os.environ.clear()
            os.environ.update(before)


def copy_with_padding(video: Path, copy: Path, number: int) -> None:
    """A plain copy would be searched only once."""
    copy.write_bytes(video.read_bytes() + b"\0\0\0\x0cfree" + number.to_bytes(4))


def warm_up() -> None:
    """Do the once-per-machine work, so that no measurement includes it."""
    run_python("-c", _WARM_UP)


def print_row(cells: Sequence[object], header: bool = False) -> None:
    print(
        "|",
        " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )
    if header:
        print("|" + "---|" * len(cells))


_WARM_UP = """
import vidloci
from vidloci.models import Models
from vidloci.search._background import Background
Background(Models(vidloci.Config()).encoder)
"""
