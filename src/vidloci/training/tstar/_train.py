"""Train a head: from shards to a checkpoint. The same call resumes."""

import random
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from vidloci.core import Config, TrainConfig, VidlociError, changed_settings, log, name_of
from vidloci.data import Example, check_files_exist
from vidloci.training._export import gain_in_words, read_checkpoint, settings_to_resume
from vidloci.training._shards import run_folder, shards_folder
from vidloci.training._slurm import requeuing
from vidloci.training.tstar._agreement import measure_agreement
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
from vidloci.training.tstar._sharding import HeadSearches, captions_setting, earns_reward, make_shards
from vidloci.training.tstar._validation import Validation

if TYPE_CHECKING:
    from vidloci.training.tstar._module import HeadModule

# Of the samples that set a head's scales and fit its confidence, and of those among them that calibrate it.
_MOST_SURVEYED = 4096
_MOST_CALIBRATING = 256
CHECKED_QUESTIONS = 32  # on which a reward that is sampled is checked before training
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
    if train.lora_rank and config.search.scan:
        raise VidlociError(
            "train.lora_rank changes the detector, whose boxes search.scan keeps; use one of them"
        )
    form = loss_form(train, bool(loss))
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
    from vidloci.training.tstar._module import HeadModule, Objective

    seed_everything(config.seed, verbose=False)
    shards = [folder / f"{name}.tar" for name in manifest.train]
    videos = _survey(shards)
    samples = [sample for video in videos for sample in video]
    uses_rewards, uses_spans = _teachers(config, architecture, samples)
    before_any_round = [
        [each.timeline for each in _first_of_each(video) if each.timeline] for video in videos
    ]
    described = replace(
        searches.untrained,
        confidence=fit_confidence(before_any_round),
        lora_rank=train.lora_rank,
        finds_bounds=uses_spans and architecture.sees_timeline and train.head != "policy",
        own_class=type(head).__name__ if head else None,
    )
    reader = ReaderReward(lambda: searches.models.reader, config.reader, train)
    objective = Objective((reward or reader) if uses_rewards else None, form, uses_spans, loss)
    episodes = {name: read_episode(folder, name) for name in manifest.train + manifest.validation}
    held_out = [example for name in manifest.validation for example in episodes[name]]
    check_files_exist(held_out)
    posed = _posed(searches, episodes, manifest.validation) if uses_rewards else {}
    labelled = [each for each in samples if each.evidence]
    module = HeadModule(
        head or architecture.network(samples, uses_spans),
        described,
        objective,
        Validation(searches, objective.reward, posed, described.finds_bounds),
        searches,
        random.Random(0).sample(labelled, min(len(labelled), _MOST_CALIBRATING)),
    )

    if objective.reward:
        module.findings = measure_agreement(
            _checked(shards, config, objective.form == "exact"), objective.reward
        )

    data = ShardData(
        partial(_shards_at, folder=folder, manifest=manifest, searches=searches, module=module),
        # LoRA layers need the frames, whichever the teacher.
        partial(
            _teaches,
            by_frames=uses_rewards or bool(train.lora_rank),
            by_spans=uses_spans and not train.lora_rank,
        ),
        held_out,
        max(searches.preset.grid**2, config.data.candidates),
        config,
    )
    taught_by = ["your own reward" if reward else "reader"] * uses_rewards + ["labelled spans"] * uses_spans
    made_with = dict(manifest.settings)
    if taught_by != ["reader"]:  # which goes unsaid, as in version 0.1
        made_with["taught_by"] = " and ".join(taught_by)
    for name, part in {"reward": reward, "loss": loss, "head": head}.items():
        if part:
            made_with[f"own {name}"] = name_of(part)
    checkpoint = fit(module, data, made_with, "tstar", train.redraw_every)
    if reader.calls:
        log.info("%d new reader calls, of which %d failed", reader.calls, reader.failures)
    if gain := gain_in_words(read_checkpoint(checkpoint)):
        log.info("%s", gain)
    return checkpoint


def loss_form(train: TrainConfig, has_own_loss: bool = False) -> Literal["paper", "group", "exact"]:
    """Use the exact expectation where each frame has a reward of its own, which is then cached."""
    if train.loss == "exact" and train.reward == "set":
        raise VidlociError("train.loss=exact needs a reward for each frame, which is train.reward=single")
    if train.loss == "auto":
        return "group" if train.reward == "set" or has_own_loss else "exact"
    return train.loss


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


def _first_of_each(samples: Iterable[Sample]) -> list[Sample]:
    """Keep each question's first sample."""
    return [next(stages) for _, stages in groupby(samples, lambda each: each.id)]


def _checked(shards: list[Path], config: Config, is_exact: bool) -> Iterator[list[Sample]]:
    """Give the questions on which to check the reward, by video.

    The exact expectation needs the rewards of all that it reaches, which cost less when asked together.
    """
    left = config.train.steps * config.train.batch_size if is_exact else CHECKED_QUESTIONS
    for shard in shards:
        rewarded = (each for each in read_shard(shard) if each.cells and (is_exact or each.evidence))
        samples = _first_of_each(rewarded)[:left]
        yield samples
        if not (left := left - len(samples)):
            return


def _posed(
    searches: HeadSearches, episodes: dict[str, list[Example]], names: list[str]
) -> dict[str, Example]:
    """Give the named episodes' questions that earn rewards, as the reader is asked them."""
    quiz = searches.quiz([example for examples in episodes.values() for example in examples])
    share = searches.config.data.reward_share
    return {
        example.id: searches.posed(example, episodes[name], quiz)
        for name in names
        for example in episodes[name]
        if earns_reward(example, share)
    }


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
    wanted |= captions_setting(config)
    made = manifest.trained_on | {key: manifest.settings.get(key) for key in wanted}
    changed = changed_settings(made, searches.untrained.trained_on | wanted)
    if changed:
        raise VidlociError(f"{folder}: its shards were made with a different {', '.join(changed)}")
    return manifest
