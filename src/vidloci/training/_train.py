"""Train the head: from shards to a checkpoint. The same call resumes."""

import logging
import warnings
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from vidloci.core._config import Config, DataConfig
from vidloci.core._errors import VidlociError
from vidloci.core._hardware import pick_device
from vidloci.core._load_config import changed_settings
from vidloci.core._progress import log
from vidloci.data._questions import check_files_exist, read_questions
from vidloci.data._shards import Manifest, read_manifest
from vidloci.models._models import Models
from vidloci.search._features import feature_settings
from vidloci.search._head import Head
from vidloci.training._make_shards import make_shards, shards_folder
from vidloci.training._rewards import Rewards
from vidloci.training._stream import batches

_EXAMPLES = 512
# What may change when a run is resumed.
_FREE = ("steps", "out", "validate_every", "save_every", "devices", "nodes", "wandb")


def train_tstar(config: Config) -> Path:
    """Shard `data.source` if that is still to do, train, and return the last checkpoint."""
    if config.train.lora_rank and config.data.features == "index":
        raise VidlociError("train.lora_rank adapts the detector, so it needs data.features=detector or both")
    folder = make_shards(config) if config.data.source else shards_folder(config)
    manifest = _finished_manifest(folder, config)

    from pytorch_lightning import seed_everything

    from vidloci.training._checkpoint import LAST, Checkpoints, latest_checkpoint, read_checkpoint
    from vidloci.training._module import HeadModule
    from vidloci.training._validation import Validation

    out, train, step = Path(config.train.out), config.train, 0
    if resumed := latest_checkpoint(out):
        record = read_checkpoint(resumed)[1]
        _check_same_run(record, config, manifest)
        if (step := record["step"]) >= train.steps:
            log.info("%s has already been trained for %d steps", out, step)
            return resumed
        log.info("Resuming from step %d", step)

    seed_everything(config.seed, verbose=False)
    models, shards = Models(config), [folder / f"{name}.tar" for name in manifest.train]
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
        config, models, held_out, [each[0].video for each in episodes], examples, current_head
    )
    trainer = _trainer(config, [validation, Checkpoints(config, manifest.settings, validation)])
    stream = batches(shards, train.batch_size, f"{config.seed} {trainer.global_rank} {step}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")  # advice on loaders that we do not use
        try:
            trainer.fit(module, stream, ckpt_path=resumed, weights_only=True)
            trainer.save_checkpoint(out / LAST)
        finally:
            if trainer.is_global_zero:
                trainer.logger.experiment.finish()
    log.info("Trained with %d new reader calls, of which %d failed", rewards.calls, rewards.failures)
    return out / LAST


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


def _check_same_run(record: dict[str, Any], config: Config, manifest: Manifest) -> None:
    changed = changed_settings(record["config"], asdict(config))
    changed = [key for key in changed if key in ("seed", "reader.model") or key.startswith("train.")]
    changed = [key for key in changed if not key.endswith(_FREE)] + changed_settings(
        record["shards"], manifest.settings
    )
    if changed:
        raise VidlociError(
            f"{config.train.out} holds a run with a different {', '.join(changed)}; set train.out"
        )


def _trainer(config: Config, callbacks: list[Any]) -> Any:
    from pytorch_lightning import Trainer
    from pytorch_lightning.callbacks import ModelCheckpoint

    from vidloci.training._tracking import Progress, wandb_logger

    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    train, (accelerator, _, number) = config.train, pick_device(config.device).partition(":")
    saving = ModelCheckpoint(
        train.out, "last", every_n_train_steps=train.save_every, enable_version_counter=False
    )
    return Trainer(
        accelerator=accelerator,
        devices=[int(number)] if number else train.devices,
        num_nodes=train.nodes,
        strategy="ddp" if train.devices * train.nodes > 1 else "auto",
        max_steps=train.steps,
        default_root_dir=train.out,
        logger=wandb_logger(config),
        log_every_n_steps=1,
        callbacks=[*callbacks, Progress(), saving],
        enable_progress_bar=False,
        enable_model_summary=False,
    )
