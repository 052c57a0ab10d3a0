"""The two limits on a first search of a long video: decoding alone, and the encoder's arithmetic alone.

python benchmarks/limits.py VIDEO

It prints JSON, which `search.py` puts in its table.
"""

import json
import math
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

import vidloci
from vidloci.core import Cost, usable_cores
from vidloci.models._encoder_openvino import _options
from vidloci.models._encoder_torch import Int8Linear
from vidloci.models._openvino import Compiled, save_exported
from vidloci.recording import index_times_s
from vidloci.recording._index import FRAME_SIDE

OPERATIONS_A_PASS = 35e9  # of SigLIP 2's picture tower
CLOSE_LOOKS = 18
TOKENS, WIDTH = 784, 3072


def float32_peak() -> float:
    tokens, weights = np.ones((TOKENS, WIDTH), np.float32), np.ones((WIDTH, WIDTH), np.float32)
    return 2 * TOKENS * WIDTH**2 / min(timeit.repeat(lambda: tokens @ weights, number=1, repeat=10))


@torch.no_grad()
def int8_peak() -> float:
    """One very wide layer on each core, in which all but the products is negligible."""
    tokens = torch.randn(1, TOKENS, WIDTH)
    layer = Int8Linear(torch.nn.Linear(WIDTH, WIDTH), tokens)
    options = _options("vision", "int8")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(usable_cores()) as pool:
        save_exported(torch.export.export(layer, (tokens,)), Path(folder, "layer.bin"), options)
        compiled = Compiled(Path(folder, "layer.bin"), options)
        requests = [compiled.request() for _ in range(options["NUM_STREAMS"])]
        seconds = timeit.repeat(
            lambda: list(pool.map(lambda each: each.infer([tokens.numpy()]), requests)), number=1, repeat=10
        )
    return len(requests) * 2 * TOKENS * WIDTH**2 / min(seconds)


def main(path: str) -> None:
    config = vidloci.Config()
    started = time.perf_counter()
    video = vidloci.Video(path)
    frames = sum(1 for _ in video.stream(index_times_s(video, config.index, 1), FRAME_SIDE, Cost()))
    decoding_s = time.perf_counter() - started
    peaks = {"float32": float32_peak(), "int8": int8_peak()}
    passes = math.ceil(frames / config.index.grid**2) + CLOSE_LOOKS
    pass_s = OPERATIONS_A_PASS / max(peaks.values())
    limits = {"decoding_s": decoding_s, "first_s": passes * pass_s, "later_s": CLOSE_LOOKS * pass_s}
    print(json.dumps(limits | peaks))


if __name__ == "__main__":
    main(sys.argv[1])
