"""Run Lightning so that the same command starts a run, resumes it, or finds it finished."""

import logging
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint

from vidloci.core import Config, VidlociError, changed_settings, log, pick_device
from vidloci.training._checkpoint import LAST, latest_checkpoint, read_checkpoint
from vidloci.training._tracking import Progress, wandb_logger

# What may change when a run is resumed.
_FREE = ("steps", "out", "validate_every", "save_every", "devices", "nodes", "wandb")


def fit(
    module: LightningModule,
    stream: Callable[[str], Iterator[Any]],
    callbacks: list[Callback],
    config: Config,
    shards: dict[str, Any],
    out: Path,
) -> Path:
    """`stream` makes endless batches from a seed. Returns the last checkpoint."""
    step = 0
    if resumed := latest_checkpoint(out):
        before = read_checkpoint(resumed)
        changed = changed_settings(before.config, asdict(config))
        changed = [key for key in changed if key in ("seed", "reader.model") or key.startswith("train.")]
        if changed := [key for key in changed if not key.endswith(_FREE)] + changed_settings(
            before.shards, shards
        ):
            raise VidlociError(f"{out} holds a run with a different {', '.join(changed)}; set train.out")
        if (step := before.step) >= config.train.steps:
            log.info("%s has already been trained for %d steps", out, step)
            return resumed
        log.info("Resuming from step %d", step)
    trainer = _trainer(config, callbacks, out)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")  # advice on loaders that we do not use
        try:
            trainer.fit(
                module,
                stream(f"{config.seed} {trainer.global_rank} {step}"),
                ckpt_path=resumed,
                weights_only=True,
            )
            trainer.save_checkpoint(out / LAST)
        finally:
            if trainer.is_global_zero:
                trainer.logger.experiment.finish()
    return out / LAST


def _trainer(config: Config, callbacks: list[Callback], out: Path) -> Trainer:
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    train, (accelerator, _, number) = config.train, pick_device(config.device).partition(":")
    saving = ModelCheckpoint(out, "last", every_n_train_steps=train.save_every, enable_version_counter=False)
    return Trainer(
        accelerator=accelerator,
        devices=[int(number)] if number else train.devices,
        num_nodes=train.nodes,
        strategy="ddp" if train.devices * train.nodes > 1 else "auto",
        max_steps=train.steps,
        default_root_dir=out,
        logger=wandb_logger(config, out),
        log_every_n_steps=1,
        callbacks=[*callbacks, Progress(), saving],
        enable_progress_bar=False,
        enable_model_summary=False,
    )
