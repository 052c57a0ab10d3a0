"""Show a training run: in W&B, and as a progress bar."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import WandbLogger

from vidloci.core import Config, TrainConfig, log, track, wandb_options


def wandb_logger(config: Config, out: Path) -> WandbLogger:
    out.mkdir(parents=True, exist_ok=True)
    return WandbLogger(name=out.name, save_dir=out, config=asdict(config), **wandb_options(config))


def is_validation_step(trainer: Trainer, config: TrainConfig) -> bool:
    return bool(trainer.global_step % config.validate_every == 0 or trainer.global_step == config.steps)


def report_validation(trainer: Trainer, metrics: dict[str, float]) -> None:
    if trainer.is_global_zero:
        log.info(
            "Step %d: %s", trainer.global_step, ", ".join(f"{k} {value:.3g}" for k, value in metrics.items())
        )
        trainer.logger.log_metrics(
            {f"validation/{k}": value for k, value in metrics.items()}, trainer.global_step
        )


class Progress(Callback):
    """Lightning's own bars write to standard output."""

    _steps: Iterator[int] = iter(())

    def on_train_start(self, trainer: Trainer, _: Any) -> None:
        if trainer.is_global_zero:
            left = trainer.max_steps - trainer.global_step
            self._steps = track(range(left), "Training", left)
            next(self._steps, None)

    def on_train_batch_end(self, *_: Any) -> None:
        next(self._steps, None)
