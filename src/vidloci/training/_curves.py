"""A run's figures, which are printed, kept in one CSV and sent to one W&B run, however often it resumes."""

import csv
import os
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

import wandb
from pytorch_lightning.utilities import rank_zero_only

from vidloci.core import Config, VidlociError, log, read_text, wandb_options, write_text
from vidloci.training._export import in_words
from vidloci.training._plot import plot_curves

_HEADER = "step,name,value"
_LINES = 20  # of progress, over a whole run
_MOST_STEPS_A_LINE = 25
_WANDB_STEP = "trainer/global_step"


class Curves:
    """Only the first process of a job writes them."""

    @rank_zero_only
    def __init__(self, config: Config, out: Path, first_step: int) -> None:
        self._path = out / "metrics.csv"
        self._steps = config.train.steps
        self._steps_a_line = min(_MOST_STEPS_A_LINE, max(1, self._steps // _LINES))
        self._unprinted: dict[str, list[float]] = defaultdict(list)
        earlier = self._keep_until(first_step)
        self._run = _start_wandb(config, out, first_step)
        self._run.define_metric("*", step_metric=_WANDB_STEP)
        # An offline run cannot be continued, so it starts again with all the earlier figures.
        known_step = self._run.summary.get(_WANDB_STEP, -1)
        for step, rows in groupby(earlier, lambda row: int(row[0])):
            if step > known_step:
                self._run.log({name: float(value) for _, name, value in rows} | {_WANDB_STEP: step})

    @rank_zero_only
    def add(self, stage: str, figures: dict[str, float], step: int) -> None:
        """Record a step's figures. The stage is "train" or "validation"."""
        if not figures:
            return
        named = {f"{stage}/{name}": value for name, value in figures.items()}
        with self._path.open("a", newline="") as file:
            csv.writer(file).writerows((step, name, value) for name, value in named.items())
        self._run.log(named | {_WANDB_STEP: step})
        for name, value in named.items():
            self._unprinted[name].append(value)
        if stage == "validation" or step % self._steps_a_line == 0:
            means = {name: fmean(self._unprinted.pop(f"{stage}/{name}")) for name in figures}
            shown = in_words({name: mean for name, mean in means.items() if mean or "fail" not in name})
            held_out = ", held out" if stage == "validation" else ""
            log.info("Step %d of %d%s: %s", step, self._steps, held_out, shown)

    @rank_zero_only
    def publish(self, export: Callable[[Path], Path]) -> None:
        """Plot a finished run's curves, and give W&B the model that `export` writes to a folder."""
        plot_curves(self._path, self._path.with_name("curves.png"))
        if not self._run.disabled:
            artifact = wandb.Artifact(f"model-{self._run.id}", type="model")
            # W&B would otherwise keep copies in the user's home folder.
            artifact.add_dir(
                str(export(Path(self._run.dir).parent / "export")), skip_cache=True, policy="immutable"
            )
            self._run.log_artifact(artifact)

    @rank_zero_only
    def close(self) -> None:
        self._run.finish()

    def _keep_until(self, step: int) -> list[list[str]]:
        """Drop the rows that a killed run wrote after its checkpoint, and return the others."""
        header, *lines = (self._path.exists() and read_text(self._path).splitlines()) or [_HEADER]
        if header != _HEADER:
            raise VidlociError(f"{self._path}: it would be lost; choose another train.out")
        kept = [line for line in lines if step and line.count(",") == 2 and int(line.split(",")[0]) <= step]
        write_text(self._path, "".join(f"{line}\n" for line in [_HEADER, *kept]))
        return list(csv.reader(kept))


def _start_wandb(config: Config, out: Path, step: int) -> wandb.Run:
    # The run's id is kept in its folder, so that a resumed job is the same W&B run.
    file = out / "wandb-id.txt"
    run_id = file.read_text().strip() if step and file.exists() else uuid.uuid4().hex[:12]
    write_text(file, f"{run_id}\n")
    options = wandb_options(config, out)
    if options["mode"] != "disabled":
        # On `wandb sync`, an earlier part could replace the whole run that this one will hold.
        for part in out.glob(f"wandb/offline-run-*-{run_id}"):
            os.renames(part, out / "wandb-superseded" / part.name)
    resume: Any = "allow" if options["mode"] == "online" else None
    return wandb.init(name=out.name, id=run_id, resume=resume, config=asdict(config), **options)
