# checkpoints/moments: the moment head, taught by spans. benchmarks/heads.py makes its data.
search: {rounds: 1}
data: {source: captions-kitchens-moments.jsonl, validation_share: 0, reward_share: 0}
# Chosen on three of the six kitchens, and on the training clips.
train: {out: runs/moments, teacher: spans, steps: 200, weight_decay: 0.5, damping: 4}
