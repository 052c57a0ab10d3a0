"""An endless stream of batches. No rank ever runs out, so uneven shards cannot stall the others."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from vidloci.core import VidlociError
from vidloci.data import Sample, read_shard

_BUFFER_FRAMES = 16384


def batches(shards: Sequence[Path], size: int, seed: str) -> Iterator[list[Sample]]:
    rng = random.Random(seed)
    samples = _shuffled(shards, rng)
    while True:
        yield list(islice(samples, size))


def _shuffled(shards: Sequence[Path], rng: random.Random) -> Iterator[Sample]:
    """Pass after pass over the shards in a new order, mixed through a buffer of bounded size."""
    held: list[Sample] = []
    while True:
        frames = count = 0
        for shard in rng.sample(shards, len(shards)):
            for sample in read_shard(shard):
                held.append(sample)
                frames, count = frames + len(sample.cells), count + 1
                while frames > _BUFFER_FRAMES:
                    chosen = held.pop(rng.randrange(len(held)))
                    frames -= len(chosen.cells)
                    yield chosen
        if not count:
            raise VidlociError(f"{shards[0].parent}: the shards hold no grids; the videos may be too short")
        rng.shuffle(held)
        while held:
            yield held.pop()
