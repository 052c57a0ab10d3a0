"""A new way to select frames, beside top K, over three seeds.

python examples/selection_rule.py QUESTIONS.jsonl OUT [KEY=VALUE]...
"""

import sys

import numpy as np

import vidloci


def gumbel_top_k(video: vidloci.VideoScores, k: int) -> np.ndarray:
    """Draw frames in proportion to their odds, without replacement."""
    noisy = video.logits + video.rng.gumbel(size=len(video.logits))
    return video.times_s[np.argsort(-noisy)[:k]]


questions, out, *overrides = sys.argv[1:]
design = {
    "questions": questions,
    "search_only": True,
    "seeds": [0, 1, 2],
    "settings": {"search.method": "topk"},
    "columns": ["hit@1", "hit@8", "seconds"],
    "arms": {"top K": {}, "Gumbel": {"selector": gumbel_top_k}},
}
print(vidloci.experiment(design, out, *overrides).to_markdown())
