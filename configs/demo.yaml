# `make demo`, and `python train/tstar.py` with no data: small enough for two cores.
search: {rounds: 1, k: 1}
reader: {max_side: 384}
data: {reward_share: 0.5}
train: {out: runs/demo, steps: 20, batch_size: 8, learning_rate: 0.05, validate_every: 5}
