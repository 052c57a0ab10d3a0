"""Run Lightning so that the same command starts a run, resumes it, or finds it finished."""

import csv
import logging
import uuid
import warnings
from collections import defaultdict
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from pytorch_lightning import LightningDataModule, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import Logger, WandbLogger
from pytorch_lightning.utilities import rank_zero_only

from vidloci.core import Config, VidlociError, changed_settings, log, pick_device, wandb_options, write_text
from vidloci.training._export import CHECKPOINT_VERSION, LAST, Trained, latest_checkpoint, read_checkpoint

# What may change when a run is resumed.
_FREE = ("steps", "out", "validate_every", "save_every", "workers", "devices", "nodes", "wandb")
_LINES = 20  # of progress, over a whole run
_MOST_STEPS_A_LINE = 25


class ExportableModule(LightningModule):
    """Its checkpoints also hold the model ready for export, and how it was made."""

    kind: str

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.shards: dict[str, Any] = {}
        self._validation: dict[str, Any] = {"metrics": {}, "step": 0}

    def exported(self) -> Any:
        """The model as it stands, as a dataclass with `weights`."""
        raise NotImplementedError

    def gathered(self, share: Any) -> list[Any]:
        """Every process's share."""
        shares = [share] * self.trainer.world_size
        if len(shares) > 1:
            torch.distributed.all_gather_object(shares, share)
        return shares

    def report_validation(self, metrics: dict[str, float]) -> None:
        """Unlike `log`, it also works before the first step."""
        self._validation = {"metrics": metrics, "step": self.global_step}
        for logger in self.loggers:
            logger.log_metrics(
                {f"validation/{name}": each for name, each in metrics.items()}, self.global_step
            )

    def on_train_batch_end(self, *_: Any) -> None:
        if self.global_step >= self.config.train.steps:
            self.trainer.should_stop = True  # which makes Lightning validate once more

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        described = asdict(self.exported())
        weights = {name: torch.from_numpy(weight) for name, weight in described.pop("weights").items()}
        trained = Trained(
            self.kind,
            described,
            weights,
            asdict(self.config),
            self.shards,
            self.global_step,
            self._validation,
            version("vidloci"),
        )
        checkpoint["vidloci"] = {"format_version": CHECKPOINT_VERSION, **vars(trained)}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._validation = checkpoint["vidloci"]["validation"]


class _Checkpoints(ModelCheckpoint):
    def on_train_batch_end(self, trainer: Trainer, *others: Any) -> None:
        # The last is saved after its validation, since it marks the run finished.
        if trainer.global_step < trainer.max_steps:
            super().on_train_batch_end(trainer, *others)


class _PlainLogger(Logger):
    """Prints the figures, and keeps them in one CSV. Lightning's own starts its file afresh on resuming."""

    name = "plain"
    version = 0

    def __init__(self, path: Path, first_step: int, steps: int) -> None:
        super().__init__()
        self._path = path
        self._steps = steps
        self._steps_a_line = min(_MOST_STEPS_A_LINE, max(1, steps // _LINES))
        self._unprinted: dict[str, list[float]] = defaultdict(list)
        self._forget_after(first_step)

    def log_hyperparams(self, *_: Any) -> None:
        """The checkpoint holds them."""

    @rank_zero_only
    def log_metrics(self, metrics: dict[str, float], step: int) -> None:
        metrics = {name: value for name, value in metrics.items() if "/" in name}
        is_training = "train/loss" in metrics
        step += is_training  # Lightning counts the steps before this one
        with self._path.open("a", newline="") as file:
            csv.writer(file).writerows((step, name, value) for name, value in metrics.items())
        for name, value in metrics.items():
            self._unprinted[name].append(value)
        if metrics and (not is_training or step % self._steps_a_line == 0):
            means = {name: fmean(self._unprinted.pop(name)) for name in metrics}
            shown = [
                f"{name.partition('/')[2]} {mean:.3g}"
                for name, mean in means.items()
                if mean or "fail" not in name
            ]
            log.info(
                "Step %d of %d%s: %s",
                step,
                self._steps,
                "" if is_training else ", held out",
                ", ".join(shown),
            )

    @rank_zero_only
    def _forget_after(self, step: int) -> None:
        """A killed run went further than its checkpoint."""
        lines = self._path.read_text().splitlines()[1:] if step and self._path.exists() else []
        kept = [line for line in lines if line.count(",") == 2 and int(line.partition(",")[0]) <= step]
        write_text(self._path, "".join(f"{line}\n" for line in ["step,name,value", *kept]))


def fit(
    module: ExportableModule,
    data: LightningDataModule,
    shards: dict[str, Any],
    out: Path,
    epoch_steps: int = 0,
) -> Path:
    """`shards` is what the data was made with. The loader is made again every `epoch_steps`, if ever."""
    config = module.config
    module.shards = shards
    resumed = latest_checkpoint(out)
    step = _resumable_step(resumed, config, shards) if resumed else 0
    if resumed and step >= config.train.steps:
        log.info("%s has already been trained for %d steps", out, step)
        return resumed
    if resumed:
        log.info("Resuming from step %d", step)
    trainer = _trainer(config, out, step, epoch_steps)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")  # advice that does not fit a stream
        try:
            trainer.fit(module, datamodule=data, ckpt_path=resumed, weights_only=True)
            trainer.save_checkpoint(out / LAST)
        finally:
            if trainer.is_global_zero:
                trainer.logger.experiment.finish()
    return out / LAST


def _resumable_step(checkpoint: Path, config: Config, shards: dict[str, Any]) -> int:
    before = read_checkpoint(checkpoint)
    changed = [
        key
        for key in changed_settings(before.config, asdict(config))
        if key in ("seed", "reader.model") or (key.startswith("train.") and not key.endswith(_FREE))
    ]
    changed += changed_settings(before.shards, shards)
    if changed:
        raise VidlociError(
            f"{checkpoint.parent} holds a run with a different {', '.join(changed)}; set train.out"
        )
    return before.step


def _trainer(config: Config, out: Path, step: int, epoch_steps: int) -> Trainer:
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    out.mkdir(parents=True, exist_ok=True)
    train = config.train
    accelerator, _, number = pick_device(config.device).partition(":")
    saving = _Checkpoints(out, "last", every_n_train_steps=train.save_every, enable_version_counter=False)
    return Trainer(
        accelerator=accelerator,
        devices=[int(number)] if number else train.devices,
        num_nodes=train.nodes,
        strategy="ddp" if train.devices * train.nodes > 1 else "auto",
        max_steps=train.steps,
        limit_train_batches=epoch_steps or None,
        reload_dataloaders_every_n_epochs=1,
        num_sanity_val_steps=-1,  # all of it, so that every curve starts from the untrained model
        val_check_interval=train.validate_every,
        check_val_every_n_epoch=None,
        default_root_dir=out,
        logger=[_wandb_logger(config, out, step), _PlainLogger(out / "metrics.csv", step, train.steps)],
        log_every_n_steps=1,
        callbacks=[saving],
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def _wandb_logger(config: Config, out: Path, step: int) -> WandbLogger:
    """The run's id is kept in its folder, so that a resumed job continues the same W&B run."""
    file = out / "wandb-id.txt"
    run_id = file.read_text().strip() if step and file.exists() else uuid.uuid4().hex[:12]
    rank_zero_only(write_text)(file, f"{run_id}\n")
    options = wandb_options(config)
    resume = "allow" if options["mode"] == "online" else None  # offline, `wandb sync` joins the parts by id
    return WandbLogger(
        name=out.name, save_dir=out, id=run_id, resume=resume, config=asdict(config), **options
    )
