"""Read our part of a Lightning checkpoint, and write it as a folder that anyone can load."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vidloci.core import (
    LAST_CHECKPOINT,
    ROLES,
    AnyPath,
    Config,
    Floats,
    TrainConfig,
    VidlociError,
    changed_settings,
    counted,
    latest_checkpoint,
    log,
    push_export,
    read_record,
    recipe_of,
    setting_in,
    write_export,
)
from vidloci.training._shards import Task, run_folder

BEST = "best.ckpt"
# Where things were, and who was let in, say nothing about the model and may be private.
_LEFT_OUT = (
    "tracks.",
    "base_url",
    "api_key_env",
    "extra_body",
    "train.out",
    "data.shards",
    "wandb",
    "device",
    "checkpoint",
    "palace.actions",
)
_PATHS = ("data.source", "data.validation", "data.videos", "data.id_map")
_MEASURES = {"ari": ["ARI"], "f1": ["precision", "recall", "F1"]}
_REWARDED = {"single": "single frames", "set": "sets of frames"}
_NEEDS_OWN_PARTS = (
    " That command alone does not make this model: it was trained from Python, by `train_tstar` with these "
    "settings and its author's own parts, whose code is not in this folder."
)
_CARD = """\
---
library_name: vidloci
tags: [video]
---

# {title}

{purpose} To use it, set `{setting}` to this folder.

| | |
|---|---|
{facts}

## Reproduce it

```
vidloci train {task} {settings}
```

Put your own paths in place of the file names.{own_parts}

## Limits

It has seen only the data above. vidloci refuses it if the features are computed in another way.
{limits}
"""


@dataclass(frozen=True)
class Trained:
    kind: str
    """head, projection or actions."""
    described: dict[str, Any]
    weights: dict[str, Floats]
    config: dict[str, Any]
    shards: dict[str, Any]
    step: int
    validation: dict[str, Any]
    vidloci_version: str = "0.1.0"  # which did not record it

    @property
    def predates_sections(self) -> bool:
        return self.vidloci_version in ("0.1.0", "0.2.0")


def export_checkpoint(
    checkpoint: AnyPath, folder: AnyPath, *, push: str | None = None, overwrite: bool = False
) -> Path:
    """Write a trained model as safetensors, with its config and its model card.

    Args:
        checkpoint: A .ckpt file, or the folder of a training run. Only tensors and plain values are read.
        folder: Where to write. It is returned.
        push: A repository on the Hugging Face Hub, as `owner/name`, to upload it to. A new one is private.
        overwrite: Whether to replace files that are not an unedited export's, and a model in the repository.

    Raises:
        VidlociError: If it is not a checkpoint of vidloci's, files would be lost, or the upload fails.

    Example:
        >>> sorted(file.name for file in vidloci.export_checkpoint("trained", "my-head").iterdir())
        ['README.md', 'config.json', 'head.safetensors']
    """
    source = Path(checkpoint)
    target = Path(folder)
    trained = read_checkpoint(
        (latest_checkpoint(source) or source / LAST_CHECKPOINT) if source.is_dir() else source
    )
    settings = _changed_from_defaults(trained.config)
    training = {
        "vidloci_version": trained.vidloci_version,
        "step": trained.step,
        "validation": trained.validation["metrics"],
        "settings": settings,
        "own_parts": _own_parts(trained),
        "seed": trained.config["seed"],
        "recipe": recipe_of(vars(trained)),
    }
    card = _model_card(trained, settings)
    write_export(target, trained.kind, trained.described, trained.weights, training, card, overwrite)
    if push:
        push_export(target, trained.kind, push, overwrite)
    return target


def gain_in_words(trained: Trained) -> str | None:
    """Say what training gained on the held-out questions, if they were scored at its start and its end."""
    if not (gain := trained.validation.get("gain")):
        return None
    verdict = "a gain" if gain["low"] > 0 else "a loss" if gain["high"] < 0 else "which may be chance"
    change = f"{gain['after'] - gain['before']:+.1f} (95% interval {gain['low']:+.1f} to {gain['high']:+.1f})"
    went = f"went from {gain['before']:.1f} to {gain['after']:.1f}"
    return f"The score on {gain['questions']} held-out questions {went}: {change}, {verdict}"


def verdict_in_words(figures: dict[str, float]) -> str | None:
    """Compare a palace's trained model with the untrained and the shipped one, if it was measured."""
    measure = next((name for name in _MEASURES if f"trained_{name}" in figures), None)
    if measure is None:
        return None
    models = [model for model in ("trained", "untrained", "shipped") if f"{model}_{measure}" in figures]
    shown = _MEASURES[measure]
    each = (
        ", ".join(f"{name} {figures[f'{model}_{name.lower()}']:.2f}" for name in shown) for model in models
    )
    listed = "; ".join(f"{model} {words}" for model, words in zip(models, each, strict=True))
    as_good = [
        model for model in models[1:] if figures[f"{model}_{measure}"] >= figures[f"trained_{measure}"]
    ]
    verdict = f"no better than the {' or the '.join(as_good)} one" if as_good else "the best of these"
    return f"On held-out video: {listed}. The trained model is {verdict}"


def settings_to_resume(config: Config, task: Task) -> Config:
    """Give the settings for a task's run. One that began before the task had a section keeps its values."""
    train = config.train
    checkpoint = latest_checkpoint(run_folder(config, task))
    before = read_checkpoint(checkpoint) if checkpoint else None
    if before and before.predates_sections:
        stored = before.config["train"]
        sections = {name: replace(getattr(train, name), **stored[name]) for name in ("zones", "actions")}
        kept = {name: stored[name] for name in ("lora_learning_rate", "head", "kl")}
        loss = stored["loss"] if train.loss == "auto" else train.loss
        return replace(config, train=replace(train, **sections, **kept, loss=loss))
    if task != "tstar" and (train.learning_rate, train.hidden) != (
        TrainConfig.learning_rate,
        TrainConfig.hidden,
    ):
        log.warning("train.learning_rate and train.hidden are for T*'s head; this task reads train.%s", task)
    return config


def read_checkpoint(path: Path) -> Trained:
    try:
        trained = Trained(**read_record(path))
        if trained.predates_sections:
            trained.config["train"] |= _sections_from(trained.config["train"])
        return trained
    except (LookupError, TypeError) as error:
        raise VidlociError(f"{path}: not a checkpoint of `vidloci train`, or a damaged one") from error


def _sections_from(train: dict[str, Any]) -> dict[str, Any]:
    """Give the values that a run used before they were settings. All tasks derived theirs from T*'s."""
    rate = train["learning_rate"]
    return {
        "head": "moment",
        "kl": 0.0,
        "lora_learning_rate": round(rate / 100, 12),
        "zones": {"rank": train["hidden"] or 32},
        "actions": {
            "learning_rate": round(rate * 15, 12),
            "batch_size": train["batch_size"] * 8,
            "rank": train.get("rank", 96),
        },
    }


def _changed_from_defaults(config: dict[str, Any]) -> dict[str, Any]:
    settings = {}
    for key in changed_settings({}, config):
        if not (key.startswith(ROLES) or any(part in key for part in _LEFT_OUT)):
            value = setting_in(config, key)
            is_path = key in _PATHS or (key.endswith("model") and Path(value or "").is_absolute())
            settings[key] = Path(value).name if is_path else value
    return settings


def in_words(figures: dict[str, float]) -> str:
    """List figures. One that has an interval is followed by it."""
    parts = []
    for name, value in figures.items():
        if f"{name}_low" in figures:
            parts.append(
                f"{name} {value:.3g} ({figures[f'{name}_low']:.3g} to {figures[f'{name}_high']:.3g})"
            )
        elif not name.endswith(("_low", "_high")):
            parts.append(f"{name} {value:.3g}")
    return ", ".join(parts)


def _model_card(trained: Trained, settings: dict[str, Any]) -> str:
    validation = trained.validation
    measured = in_words(validation["metrics"])
    steps = counted(trained.step, "step")
    facts = {
        "Features": ", ".join(f"`{key}={value}`" for key, value in trained.described["trained_on"].items()),
        "Data": f"`{settings['data.source']}`" if "data.source" in settings else "shards made beforehand",
        "Training": f"{steps}, seed {trained.config['seed']}, vidloci {trained.vidloci_version}",
        "Held-out videos": f"{measured}, at step {validation['step']}" if measured else "not measured",
    }
    if gain := gain_in_words(trained) or verdict_in_words(validation["metrics"]):
        facts["Gain"] = gain
    if trained.kind == "head":
        facts |= _teachers(trained, settings)
    return _CARD.format(
        facts="\n".join(f"| {name} | {value} |" for name, value in facts.items()),
        settings=shlex.join(f"{key}={value}" for key, value in settings.items()),
        own_parts=_NEEDS_OWN_PARTS if _own_parts(trained) else "",
        **_wording(trained),
    )


def _own_parts(trained: Trained) -> dict[str, str]:
    return {key.removeprefix("own "): name for key, name in trained.shards.items() if key.startswith("own ")}


def _teachers(trained: Trained, settings: dict[str, Any]) -> dict[str, str]:
    train = trained.config["train"]
    taught_by = trained.shards.get("taught_by", "reader")
    own = _own_parts(trained)
    facts = {"Taught by": taught_by.replace("your own", "its author's own")}
    facts |= {f"Its own {part}": f"`{name}`" for part, name in own.items()}
    form = "its own loss" if "loss" in own else f"`train.loss={train['loss']}`"
    if "reader" in taught_by:
        facts["Reader"] = f"`{settings.get('reader.model', trained.config['reader']['model'])}`"
        facts["Reward"] = f"{train['signal']}, from {_REWARDED[train['reward']]}, with {form}"
    elif "own reward" in taught_by:
        facts["Reward"] = f"`{own['reward']}`, from {_REWARDED[train['reward']]}, with {form}"
    if "Reward" in facts:
        facts["Reward"] += ", shuffled as a control" * train["shuffle_rewards"]
    if agreement := trained.validation.get("before", {}).get("agreement"):
        facts["Its worth"] = f"The reward preferred a labelled frame to a rival {agreement:.0f}% of the time"
    return facts


def _wording(trained: Trained) -> dict[str, str]:
    if trained.kind == "actions":
        return {
            "title": "An action head for vidloci",
            "purpose": "It tells the verb, and the things in hand.",
            "setting": "palace.actions",
            "task": "actions",
            "limits": "Its confidence was fitted on videos like those, and may be off elsewhere.",
        }
    if trained.kind == "projection":
        return {
            "title": "A zone embedding for vidloci",
            "purpose": "It brings frames of the same place together.",
            "setting": "palace.checkpoint",
            "task": "zones",
            "limits": "Places of another kind may need another `palace.same_place`.",
        }
    return {
        "title": "A T* head for vidloci",
        "purpose": "It scores a video's frames for a query.",
        "setting": "search.checkpoint",
        "task": "tstar",
        "limits": "Its confidence was fitted on videos like those, and may be off elsewhere."
        if trained.described["confidence"]
        else "It gives no confidence, which needs a moment head, spans, and 200 questions about four videos.",
    }
