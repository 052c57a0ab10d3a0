"""A head trained by a new reward, beside a control with that reward shuffled, over three seeds.

python examples/reward.py TRAINING.jsonl TEST.jsonl OUT [KEY=VALUE]...
"""

import sys

import numpy as np

import vidloci


def nearness(samples: list, picks: list[np.ndarray]) -> list[np.ndarray]:
    """A frame earns more the nearer it lies to the middle of the question's first span."""
    away_s = [np.abs(np.array(sample.times_s) - np.mean(sample.spans[0])) for sample in samples]
    return [np.exp(-each[draws] / 10).mean(1) for each, draws in zip(away_s, picks, strict=True)]


training, test, out, *overrides = sys.argv[1:]
rewarded = {"train": "tstar", "reward": nearness}
design = {
    "questions": {"test": {"file": test, "search_only": True}},
    "seeds": [0, 1, 2],
    "settings": {"data.source": training, "data.validation_share": 0, "train.teacher": "reader"},
    "columns": ["hit@1", "hit@8"],
    "arms": {"shuffled": rewarded | {"settings": {"train.shuffle_rewards": True}}, "nearness": rewarded},
}
print(vidloci.experiment(design, out, *overrides).to_markdown())
