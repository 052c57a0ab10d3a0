"""Train the projection of place embeddings: from shards to a checkpoint. The same call resumes."""

import random
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from vidloci.core import Config, VidlociError, digest
from vidloci.data import describe_frame_shards, read_places
from vidloci.palace.build import Projection
from vidloci.training._folders import run_folder, shards_folder
from vidloci.training._zone_shards import ensure_zone_shards

_STRETCH_FRAMES = 192
_VIDEOS_IN_MEMORY = 256


def train_zones(config: Config) -> Path:
    """Shard `data.source` if that is still to do, train, and return the last checkpoint."""
    wanted = ensure_zone_shards(config) if config.data.source else []
    described = describe_frame_shards(folder := shards_folder(config, "zones"))
    shards, share = sorted(wanted or described), config.data.validation_share
    if not shards:
        raise VidlociError(f"{folder}: no shards here; set data.source to a folder of videos")
    if missing := [path for path in shards if path not in described or not path.exists()]:
        raise VidlociError(f"{missing[0]} is missing; run the unfinished sharding jobs again")
    held_out = min(len(shards) - 1, max(1, round(len(shards) * share))) if share else 0

    from pytorch_lightning import seed_everything

    from vidloci.training._checkpoint import Checkpoints
    from vidloci.training._fit import fit
    from vidloci.training._zone_module import Stretch, ZoneModule, ZoneValidation

    read = lru_cache(_VIDEOS_IN_MEMORY)(read_places)

    def stretch(shard: Path, rng: random.Random) -> Stretch:
        columns = read(shard)
        start = rng.randrange(max(1, len(columns[0]) - _STRETCH_FRAMES + 1))
        return Stretch(*(column[start : start + _STRETCH_FRAMES] for column in columns))

    def stream(seed: str) -> Iterator[list[Stretch]]:
        rng = random.Random(seed)
        while True:
            yield [stretch(shard, rng) for shard in rng.choices(shards[held_out:], k=config.train.batch_size)]

    seed_everything(config.seed, verbose=False)
    module, settings = ZoneModule(read(shards[0])[1].shape[1], config.train), described[shards[0]]["settings"]

    def current() -> Projection:
        weights = {name: each.detach().cpu().numpy().copy() for name, each in module.weights.items()}
        return Projection({"palace.place_model": settings["palace.place_model"]}, weights)

    made = settings | {
        "data.source": digest(
            [(described[path]["content"], described[path]["poses"]) for path in shards], held_out
        )
    }
    validation = ZoneValidation(
        [stretch(shard, random.Random(0)) for shard in shards[:held_out]], config.train
    )
    callbacks = [validation, Checkpoints("projection", current, validation, config, made)]
    return fit(module, stream, callbacks, config, made, run_folder(config, "zones"))
