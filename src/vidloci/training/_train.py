"""Train the head: from shards to a checkpoint. The same call resumes."""

from functools import partial
from itertools import islice
from pathlib import Path

from vidloci.core import Config, DataConfig, VidlociError, changed_settings, log
from vidloci.data import Manifest, check_files_exist, read_manifest, read_questions
from vidloci.engine import Engine
from vidloci.search import Head, feature_settings
from vidloci.training._folders import run_folder, shards_folder
from vidloci.training._make_shards import head_search_config, make_shards
from vidloci.training._rewards import Rewards
from vidloci.training._stream import batches

_EXAMPLES = 512


def train_tstar(config: Config) -> Path:
    """Shard `data.source` if that is still to do, train, and return the last checkpoint."""
    if config.train.lora_rank and config.data.features == "index":
        raise VidlociError("train.lora_rank adapts the detector, so it needs data.features=detector or both")
    folder = make_shards(config) if config.data.source else shards_folder(config, "tstar")
    manifest = _finished_manifest(folder, config)

    from pytorch_lightning import seed_everything

    from vidloci.training._checkpoint import Checkpoints
    from vidloci.training._fit import fit
    from vidloci.training._module import HeadModule
    from vidloci.training._validation import Validation

    train = config.train
    seed_everything(config.seed, verbose=False)
    engine = Engine(head_search_config(config))
    models, shards = engine.models, [folder / f"{name}.tar" for name in manifest.train]
    drawn = islice(batches(shards, 1, "examples"), _EXAMPLES)
    examples = list({(each.id, each.times_s): each for (each,) in drawn}.values())
    rewards = Rewards(lambda: models.reader, config.reader, train)
    module = HeadModule(examples, rewards, train, config.seed, models.detector if train.lora_rank else None)

    def current_head() -> Head:
        return Head(
            config.data.features, manifest.trained_on, module.exported_weights(), lora_rank=train.lora_rank
        )

    # The last training episode is there to be "another video" when only one is held out.
    names = manifest.validation + manifest.train[-1:] * (len(manifest.validation) == 1)
    episodes = [read_questions(folder / f"{name}.jsonl", DataConfig()) for name in names]
    check_files_exist(question for episode in episodes for question in episode)
    held_out = [question for episode in episodes[: len(manifest.validation)] for question in episode]
    validation = Validation(
        engine, held_out, [each[0].request.video for each in episodes], examples, current_head
    )
    callbacks = [
        validation,
        Checkpoints("head", validation.calibrated_head, validation, config, manifest.settings),
    ]
    stream = partial(batches, shards, train.batch_size)
    checkpoint = fit(module, stream, callbacks, config, manifest.settings, run_folder(config, "tstar"))
    log.info("%d new reader calls, of which %d failed", rewards.calls, rewards.failures)
    return checkpoint


def _finished_manifest(folder: Path, config: Config) -> Manifest:
    if (manifest := read_manifest(folder)) is None:
        raise VidlociError(f"{folder}: no shards here; set data.source to make them")
    needed = [f"{name}.jsonl" for name in manifest.train + manifest.validation]
    if missing := [
        name for name in needed + [f"{n}.tar" for n in manifest.train] if not (folder / name).exists()
    ]:
        raise VidlociError(f"{folder}: {missing[0]} is missing; run the unfinished sharding jobs again")
    made = manifest.trained_on | {key: manifest.settings[key] for key in ("data.features", "train.picks")}
    wanted = {"data.features": config.data.features, "train.picks": config.train.picks}
    if changed := changed_settings(made, feature_settings(config.data.features, config) | wanted):
        raise VidlociError(f"{folder}: its shards were made with a different {', '.join(changed)}")
    return manifest
