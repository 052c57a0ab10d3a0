"""The default encoder's vectors for the texts that everyone needs. Embedding them takes minutes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from vidloci.core import Floats

TEXTS_FOLDER = Path(__file__).with_name("texts")


def save_texts(file: Path, model: str, texts: Sequence[str], vectors: Floats) -> None:
    """Keep a byte for each number. Each dimension has its own range, since a few are far larger."""
    low = vectors.min(0)
    step = np.ptp(vectors, axis=0) / 255
    codes = np.round((vectors - low) / step).astype(np.uint8)
    np.savez_compressed(file, model=model, texts=texts, low=low, step=step, codes=codes)


@cache
def shipped_vectors(model: str) -> dict[str, Floats]:
    """Give the vectors by their texts. Any other model has none."""
    vectors: dict[str, Floats] = {}
    for file in TEXTS_FOLDER.glob("*.npz"):
        with np.load(file) as saved:
            if saved["model"] == model:
                rows = saved["low"] + saved["step"] * saved["codes"]
                vectors |= zip(saved["texts"].tolist(), rows, strict=True)
    return vectors
