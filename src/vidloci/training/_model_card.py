"""The README of an exported model."""

import shlex
from typing import Any

from vidloci.training._checkpoint import Trained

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

Put your own paths in place of the file names.

## Limits

It has seen only the data above. vidloci refuses it if the features are computed in another way.
{limits}
"""
_REWARDED = {"single": "single frames", "set": "sets of frames"}


def model_card(trained: Trained, settings: dict[str, Any]) -> str:
    measured = ", ".join(f"{name} {value:.3g}" for name, value in trained.validation["metrics"].items())
    facts = {
        "Features": ", ".join(f"`{key}={value}`" for key, value in trained.described["trained_on"].items()),
        "Data": f"`{settings['data.source']}`" if "data.source" in settings else "shards made beforehand",
        "Training": f"{trained.step} steps, seed {trained.config['seed']}",
        "Held-out videos": f"{measured}, at step {trained.validation['step']}"
        if measured
        else "not measured",
    }
    if trained.kind == "head":
        train = trained.config["train"]
        facts["Reader"] = f"`{settings.get('reader.model', trained.config['reader']['model'])}`"
        facts["Reward"] = (
            f"{train['signal']}, from {_REWARDED[train['reward']]}, with the {train['loss']} loss"
        )
        facts["Reward"] += ", shuffled as a control" * train["shuffle_rewards"]
    return _CARD.format(
        facts="\n".join(f"| {name} | {value} |" for name, value in facts.items()),
        settings=shlex.join(f"{key}={value}" for key, value in settings.items()),
        **_wording(trained),
    )


def _wording(trained: Trained) -> dict[str, str]:
    if trained.kind == "projection":
        return {
            "title": "A zone embedding for vidloci",
            "purpose": "It brings frames of the same place together.",
            "setting": "palace.checkpoint",
            "task": "zones",
            "limits": "A lower loss need not mean better zones: compare the graphs on footage of your own.",
        }
    return {
        "title": "A T* head for vidloci",
        "purpose": "It scores frames for a question, as helps the reader below.",
        "setting": "search.checkpoint",
        "task": "tstar",
        "limits": "Its confidence was fitted on the held-out videos, and may be off elsewhere."
        if trained.described["confidence"]
        else "It gives no confidence, which needs index features and held-out questions with spans.",
    }
