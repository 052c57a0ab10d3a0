"""Turn a checkpoint into a folder that anyone can load: safetensors, a config and a model card."""

import shlex
from os import PathLike
from pathlib import Path
from typing import Any

from vidloci.core._errors import VidlociError
from vidloci.core._files import read_json, write_text
from vidloci.core._load_config import changed_settings
from vidloci.search._head import Head, save_head

_CARD = """\
---
library_name: vidloci
tags: [video, keyframe-search, reinforcement-learning]
---

# A T* head for vidloci

It scores frames for a question, from {kind} features. To use it, set `search.checkpoint` to this folder.

| | |
|---|---|
{facts}

## Reproduce it

```
vidloci train tstar {settings}
```

Put your own paths in place of the file names.

## Limits

It has seen only the data above, and has learnt what helps that reader. vidloci refuses it if the
features are computed in another way. {calibration}
"""
# Where things were, and who was let in, say nothing about the head and may be private.
_LEFT_OUT = (
    "base_url",
    "api_key_env",
    "extra_body",
    "train.out",
    "data.shards",
    "wandb",
    "device",
    "checkpoint",
)
_REWARDED = {"single": "single frames", "set": "sets of frames"}
_PATHS = ("data.source", "data.validation", "data.videos", "data.id_map")


def export_head(checkpoint: str | PathLike[str], folder: str | PathLike[str]) -> Path:
    """`checkpoint` is a .ckpt file, or the folder of a training run. Returns `folder`."""
    from vidloci.training._checkpoint import LAST, latest_checkpoint, read_checkpoint

    source, target = Path(checkpoint), Path(folder)
    head, record = read_checkpoint(
        (latest_checkpoint(source) or source / LAST) if source.is_dir() else source
    )
    _refuse_to_overwrite(target)
    training = {
        "step": record["step"],
        "validation": record["validation"]["metrics"],
        "settings": _settings(record),
    }
    save_head(head, target, training)
    write_text(target / "README.md", _card(head, record, training["settings"]))
    return target


def _refuse_to_overwrite(folder: Path) -> None:
    taken = [name for name in ("config.json", "README.md") if (folder / name).exists()]
    if taken and not ("config.json" in taken and "head" in read_json(folder / "config.json")):
        raise VidlociError(
            f"{folder}: its {taken[0]} is not a head's and would be lost; choose another folder"
        )


def _settings(record: dict[str, Any]) -> dict[str, Any]:
    """Those that differ from the defaults."""
    settings = {}
    for key in changed_settings({}, record["config"]):
        if not (key.startswith("grounder.") or any(part in key for part in _LEFT_OUT)):
            value = record["config"]
            for part in key.split("."):
                value = value[part]
            is_path = key in _PATHS or (key.endswith("model") and Path(value).is_absolute())
            settings[key] = Path(value).name if is_path else value
    return settings


def _card(head: Head, record: dict[str, Any], settings: dict[str, Any]) -> str:
    config, validation = record["config"], record["validation"]
    train, measured = (
        config["train"],
        ", ".join(f"{name} {round(v, 1):g}" for name, v in validation["metrics"].items()),
    )
    facts = {
        "Features": ", ".join(f"`{key}={value}`" for key, value in head.trained_on.items()),
        "Data": f"`{settings.get('data.source', 'existing shards')}`",
        "Reader": f"`{settings.get('reader.model', config['reader']['model'])}`",
        "Reward": f"{train['signal']}, from {_REWARDED[train['reward']]}"
        + (", shuffled as a control" if train["shuffle_rewards"] else ""),
        "Training": f"{train['loss']} loss, {record['step']} steps, seed {config['seed']}",
        "Held-out videos": f"{measured}, at step {validation['step']}" if measured else "not measured",
    }
    return _CARD.format(
        kind={"both": "index and detector"}.get(head.kind, head.kind),
        facts="\n".join(f"| {name} | {value} |" for name, value in facts.items()),
        settings=shlex.join(f"{key}={value}" for key, value in settings.items()),
        calibration="Its confidence was fitted on the held-out videos, and may be off elsewhere."
        if head.confidence
        else "It gives no confidence, which needs index features and held-out questions with spans.",
    )
