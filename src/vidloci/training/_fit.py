"""Run Lightning so that the same command starts a run, resumes it, or finds it finished."""

import logging
import warnings
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningDataModule, LightningModule, Trainer
from pytorch_lightning.plugins.io import TorchCheckpointIO

from vidloci.core import (
    CHECKPOINT_VERSION,
    FREE_TRAIN_SETTINGS,
    LAST_CHECKPOINT,
    Config,
    VidlociError,
    atomic_path,
    changed_settings,
    latest_checkpoint,
    log,
    pick_device,
)
from vidloci.evaluation import bootstrap_interval
from vidloci.training._curves import Curves
from vidloci.training._export import (
    BEST,
    Trained,
    export_checkpoint,
    read_checkpoint,
)
from vidloci.training._shards import Task, run_folder
from vidloci.training._slurm import may_requeue, time_is_up


class ExportableModule(LightningModule):
    """A module whose checkpoints also hold the model ready for export, and how it was made."""

    kind: str
    curves: Curves

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.shards: dict[str, Any] = {}
        self.findings: dict[str, float] = {}
        """What was measured before the first step."""
        self.is_at_its_best = False
        self._validation: dict[str, Any] = {"metrics": {}, "step": 0}
        self._figures: dict[str, float] = {}

    def exported(self) -> Any:
        """Give the model as it stands, as a dataclass with `weights`."""
        raise NotImplementedError

    def gathered(self, share: Any) -> list[Any]:
        """Collect every process's share."""
        shares = [share] * self.trainer.world_size
        if len(shares) > 1:
            torch.distributed.all_gather_object(shares, share)
        return shares

    def report_training(self, figures: dict[str, torch.Tensor]) -> None:
        self._figures = {name: value.item() for name, value in figures.items()}

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        """Record a step's figures now. Lightning's `log` would do so only after that step's checkpoint."""
        gradients = [each.grad for each in self.parameters() if each.grad is not None]
        own = {
            "gradient_norm": torch.nn.utils.get_total_norm(gradients).item(),
            "learning_rate": optimizer.param_groups[0]["lr"],
        }
        self.curves.add("train", self._figures | own, self.global_step + 1)

    def report_validation(self, metrics: dict[str, float], scores: dict[str, float] | None = None) -> None:
        """Record held-out figures. The questions' scores, if given, show the gain and the best step."""
        self._validation = self._validation | {"metrics": metrics, "step": self.global_step}
        self.curves.add("validation", metrics, self.global_step)
        if not scores:
            return
        if self.global_step == 0:
            self._validation["start"] = scores
            return
        score = fmean(scores.values())
        self.is_at_its_best = score > self._validation.get("best", -1)
        self._validation["best"] = max(score, self._validation.get("best", -1))
        if start := self._validation.get("start"):
            self._validation["gain"] = _gain(start, scores)

    def on_train_batch_end(self, *_: Any) -> None:
        if self.global_step >= self.config.train.steps:
            self.trainer.should_stop = True  # which makes Lightning validate once more

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        validation = self._validation | {"before": self.findings}
        checkpoint["vidloci"] = _record(
            self.kind, self.exported(), self.config, self.shards, self.global_step, validation
        )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._validation = checkpoint["vidloci"]["validation"]


def _gain(start: dict[str, float], scores: dict[str, float]) -> dict[str, float]:
    """Pair each question's score with its score before training."""
    pairs = np.array([(start[key], score) for key, score in scores.items() if key in start])
    low, high = bootstrap_interval(pairs[:, 1] - pairs[:, 0])
    before, after = pairs.mean(0).tolist()
    return {"before": before, "after": after, "low": low, "high": high, "questions": len(pairs)}


class _Checkpoints(Callback):
    """Saves only once a step and its validation are in the curves, since a resumed run repeats neither."""

    def __init__(self, path: Path, every: int, saved_step: int) -> None:
        self._path = path
        self._every = every
        self._saved_step = saved_step

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        will_validate = any(trainer.num_val_batches) and trainer.global_step % trainer.val_check_interval == 0
        if not will_validate:
            self._save_if_due(trainer)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if module.is_at_its_best and not trainer.strategy.reduce_boolean_decision(
            may_requeue.is_set(), all=False
        ):
            trainer.save_checkpoint(self._path.with_name(BEST))
        self._save_if_due(trainer)

    def _save_if_due(self, trainer: Trainer) -> None:
        is_leaving = trainer.strategy.reduce_boolean_decision(time_is_up.is_set(), all=False)
        # A job that is being requeued loses its reader, so its later steps are not worth keeping.
        has_left = trainer.strategy.reduce_boolean_decision(may_requeue.is_set(), all=False)
        is_due = is_leaving or trainer.global_step >= self._saved_step + self._every
        if is_due and not has_left and 0 < trainer.global_step < trainer.max_steps:  # `fit` saves the last
            trainer.save_checkpoint(self._path)
            self._saved_step = trainer.global_step
        if is_leaving:
            may_requeue.set()


class _AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own copies the file from the temporary folder, if that is on another disk."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic_path(Path(path)) as unfinished:
            torch.save(checkpoint, unfinished)


def fit(
    module: ExportableModule,
    data: LightningDataModule,
    shards: dict[str, Any],
    task: Task,
    epoch_steps: int = 0,
) -> Path:
    """Train to `train.steps`. `shards` describes the data, which is loaded anew every `epoch_steps`."""
    config = module.config
    module.shards = shards
    out = run_folder(config, task)
    resumed = latest_checkpoint(out)
    step = _resumable_step(resumed, config, shards) if resumed else 0
    if resumed and step >= config.train.steps:
        log.info("%s has already been trained for %d steps", out, step)
        return resumed
    if resumed:
        log.info("Resuming from step %d", step)
    trainer = _trainer(config, out, step, epoch_steps)
    module.curves = Curves(config, out, step)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")  # advice that does not fit a stream
        may_requeue.clear()
        try:
            trainer.fit(module, datamodule=data, ckpt_path=resumed, weights_only=True)
            trainer.save_checkpoint(out / LAST_CHECKPOINT)
            module.curves.publish(partial(export_checkpoint, out / LAST_CHECKPOINT, overwrite=True))
        finally:
            may_requeue.set()
            module.curves.close()
    return out / LAST_CHECKPOINT


def save_solved(
    kind: str, model: Any, figures: dict[str, float], shards: dict[str, Any], config: Config, out: Path
) -> Path:
    """Record a model that was solved exactly, as a run of one step."""
    out.mkdir(parents=True, exist_ok=True)
    validation = {"metrics": figures, "step": 1}
    with atomic_path(out / LAST_CHECKPOINT) as unfinished:
        torch.save({"vidloci": _record(kind, model, config, shards, 1, validation)}, unfinished)
    curves = Curves(replace(config, train=replace(config.train, steps=1)), out, 0)
    try:
        curves.add("validation", figures, 1)
        curves.publish(partial(export_checkpoint, out / LAST_CHECKPOINT, overwrite=True))
    finally:
        curves.close()
    return out / LAST_CHECKPOINT


def _record(
    kind: str, model: Any, config: Config, shards: dict[str, Any], step: int, validation: dict[str, Any]
) -> dict[str, Any]:
    """Give our part of a checkpoint."""
    described = asdict(model)
    weights = {name: torch.from_numpy(weight) for name, weight in described.pop("weights").items()}
    trained = Trained(kind, described, weights, asdict(config), shards, step, validation, version("vidloci"))
    return {"format_version": CHECKPOINT_VERSION, **vars(trained)}


def _resumable_step(checkpoint: Path, config: Config, shards: dict[str, Any]) -> int:
    before = read_checkpoint(checkpoint)
    changed = [
        key
        for key in changed_settings(before.config, asdict(config))
        if key in ("seed", "reader.model")
        or (key.startswith("train.") and not key.endswith(FREE_TRAIN_SETTINGS))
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
        logger=False,
        callbacks=[_Checkpoints(out / LAST_CHECKPOINT, train.save_every, step)],
        plugins=[_AtomicCheckpointIO()],
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
