"""Train a head: from shards to a checkpoint. The same call resumes."""

import random
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidloci.core import Config, VidlociError, changed_settings, log
from vidloci.data import check_files_exist
from vidloci.training._export import settings_to_resume
from vidloci.training._shards import run_folder, shards_folder
from vidloci.training._slurm import requeuing
from vidloci.training.tstar._architectures import Architecture
from vidloci.training.tstar._rewards import ReaderReward, Reward
from vidloci.training.tstar._samples import (
    Manifest,
    Sample,
    read_episode,
    read_manifest,
    read_shard,
    write_shard,
)
from vidloci.training.tstar._sharding import HeadSearches, make_shards

if TYPE_CHECKING:
    from vidloci.training.tstar._module import HeadModule

# Of the samples that set a head's scales and fit its confidence, and of those among them that calibrate it.
_MOST_SURVEYED = 4096
_MOST_CALIBRATING = 256
_REDRAWN = "shards-from-step-"


@requeuing()
def train_tstar(
    config: Config,
    *,
    reward: Reward | None = None,
    loss: Callable[[Any], Any] | None = None,
    head: Any = None,
) -> Path:
    """Shard `data.source` if that is still to do, and train a head on the shards.

    docs/training.md describes what each of your own parts is given.

    Args:
        config: The `data` and `train` settings say what to train on, and how.
        reward: Your own function of samples and the cells drawn from each, in place of the reader.
        loss: Your own function of a prediction, in place of the standard loss.
        head: Your own torch module, in place of the moment head.

    Returns:
        The last checkpoint. Calling again resumes from it.

    Raises:
        VidlociError: If the shards are unfinished or teach nothing, `train.out` holds a run with other
            settings, or the reader keeps failing.

    Example:
        >>> from dataclasses import replace
        >>> data = replace(config.data, source="questions.jsonl", validation_share=0)
        >>> train = replace(config.train, out="mine", steps=2, teacher="spans")
        >>> vidloci.train_tstar(replace(config, data=data, train=train)).name
        'last.ckpt'
    """
    config = settings_to_resume(config, "tstar")
    train = config.train
    if train.lora_rank and config.data.features == "index":
        raise VidlociError("train.lora_rank adapts the detector, so it needs data.features=detector or both")
    folder = make_shards(config) if config.data.source else shards_folder(config, "tstar")
    searches = HeadSearches(config)
    manifest = _finished_manifest(folder, searches)
    architecture = searches.architecture
    if head and not architecture.sees_timeline:
        raise VidlociError(f"{folder}: a head of your own needs new shards, with data.features=index")

    from pytorch_lightning import seed_everything

    from vidloci.training._fit import fit
    from vidloci.training.tstar._calibration import fit_confidence
    from vidloci.training.tstar._data import ShardData
    from vidloci.training.tstar._losses import standard_loss
    from vidloci.training.tstar._module import HeadModule

    seed_everything(config.seed, verbose=False)
    videos = _survey([folder / f"{name}.tar" for name in manifest.train])
    samples = [sample for video in videos for sample in video]
    uses_rewards, uses_spans = _teachers(config, architecture, samples)
    before_any_round = [
        [each.timeline for each in video if each.timeline and not each.times_s] for video in videos
    ]
    described = replace(
        searches.untrained,
        confidence=fit_confidence(before_any_round),
        lora_rank=train.lora_rank,
        finds_bounds=uses_spans and architecture.sees_timeline,
        own_class=type(head).__name__ if head else None,
    )
    reader = ReaderReward(lambda: searches.models.reader, config.reader, train)
    labelled = [each for each in samples if each.evidence]
    module = HeadModule(
        head or architecture.network(samples),
        described,
        (reward or reader) if uses_rewards else None,
        loss or partial(standard_loss, group_relative=train.loss == "group", uses_spans=uses_spans),
        searches,
        random.Random(0).sample(labelled, min(len(labelled), _MOST_CALIBRATING)),
    )

    held_out = [example for name in manifest.validation for example in read_episode(folder, name)]
    check_files_exist(held_out)
    data = ShardData(
        partial(_shards_at, folder=folder, manifest=manifest, searches=searches, module=module),
        # LoRA layers need the frames, whichever the teacher.
        partial(
            _teaches,
            by_frames=uses_rewards or bool(train.lora_rank),
            by_spans=uses_spans and not train.lora_rank,
        ),
        held_out,
        searches.preset.grid**2,
        config,
    )
    taught_by = ["your own reward" if reward else "reader"] * uses_rewards + ["labelled spans"] * uses_spans
    made_with = dict(manifest.settings)
    if taught_by != ["reader"]:  # which goes unsaid, as in version 0.1
        made_with["taught_by"] = " and ".join(taught_by)
    for name, part in {"reward": reward, "loss": loss, "head": head}.items():
        if part:
            made_with[f"own {name}"] = getattr(part, "__name__", type(part).__name__)
    checkpoint = fit(module, data, made_with, "tstar", train.redraw_every)
    if reader.calls:
        log.info("%d new reader calls, of which %d failed", reader.calls, reader.failures)
    return checkpoint


def wanted_teachers(config: Config, architecture: Architecture) -> tuple[bool, bool]:
    """Tell whether rewards are to teach, and whether spans are."""
    teacher = config.train.teacher
    # The paper's head learns from rewards alone, and spans would spoil a shuffled control.
    if teacher == "auto" and (not architecture.sees_timeline or config.train.shuffle_rewards):
        teacher = "reader"
    return teacher != "spans", teacher != "reader"


def _teachers(config: Config, architecture: Architecture, samples: list[Sample]) -> tuple[bool, bool]:
    """Keep those of the wanted teachers that the shards allow. Only `auto` may do without one."""
    wants_rewards, wants_spans = wanted_teachers(config, architecture)
    uses_rewards = wants_rewards and any(each.cells for each in samples)
    uses_spans = wants_spans and any(each.span_numbers.any() for each in samples)
    teacher = config.train.teacher
    if teacher != "auto" and uses_spans != wants_spans:
        raise VidlociError(
            f"train.teacher={teacher}: no question in the shards has a span that holds a frame"
        )
    if (teacher != "auto" and uses_rewards != wants_rewards) or not (uses_rewards or uses_spans):
        raise VidlociError(
            f"train.teacher={teacher}: the shards hold no grid to reward; "
            "the videos may be too short, or data.reward_share too low"
        )
    return uses_rewards, uses_spans


def _teaches(sample: Sample, by_frames: bool, by_spans: bool) -> bool:
    return bool((by_frames and sample.cells) or (by_spans and sample.span_numbers.any()))


def _survey(shards: list[Path]) -> list[list[Sample]]:
    """Read the samples of the first shards, whose videos are in random order. Pictures are dropped."""
    videos: list[list[Sample]] = []
    for shard in shards:
        samples = islice(read_shard(shard), _MOST_SURVEYED // 8)
        videos.append([replace(each, cells=each.cells[:1], uniform=()) for each in samples])
        if sum(map(len, videos)) >= _MOST_SURVEYED:
            break
    return videos


def _shards_at(
    step: int, folder: Path, manifest: Manifest, searches: HeadSearches, module: "HeadModule"
) -> list[Path]:
    """List the untrained search's shards at first, and the head's own every `train.redraw_every` steps."""
    every = searches.config.train.redraw_every
    out = run_folder(searches.config, "tstar")
    if step == 0 and module.trainer.is_global_zero:
        for earlier_runs in out.glob(f"{_REDRAWN}*"):
            shutil.rmtree(earlier_runs)
    if not every or step < every:
        return [folder / f"{name}.tar" for name in manifest.train]
    redrawn = out / f"{_REDRAWN}{step - step % every}"
    episodes = {name: read_episode(folder, name) for name in manifest.train + manifest.validation}
    quiz = searches.quiz([example for examples in episodes.values() for example in examples])
    scorer = module.current_scorer()
    log.info("Drawing the grids again, with the head of step %d", step)
    for name in manifest.train[module.global_rank :: module.trainer.world_size]:
        if not (redrawn / f"{name}.tar").exists():
            write_shard(redrawn / f"{name}.tar", searches.record(episodes[name], quiz, scorer))
    module.trainer.strategy.barrier()
    return [redrawn / f"{name}.tar" for name in manifest.train]


def _finished_manifest(folder: Path, searches: HeadSearches) -> Manifest:
    manifest = read_manifest(folder)
    if manifest is None:
        raise VidlociError(f"{folder}: no shards here; set data.source to make them")
    needed = [f"{name}.jsonl" for name in manifest.train + manifest.validation]
    needed += [f"{name}.tar" for name in manifest.train]
    for name in needed:
        if not (folder / name).exists():
            raise VidlociError(f"{folder}: {name} is missing; run the unfinished sharding jobs again")
    config = searches.config
    wanted = {"data.features": config.data.features, "train.picks": config.train.picks}
    made = manifest.trained_on | {key: manifest.settings[key] for key in wanted}
    changed = changed_settings(made, searches.untrained.trained_on | wanted)
    if changed:
        raise VidlociError(f"{folder}: its shards were made with a different {', '.join(changed)}")
    return manifest
