# `make demo`, and `python train/tstar.py` with no data: small enough for two cores.
index: {min_step_s: 5}
search: {rounds: 1, k: 1}
reader: {max_side: 384}
data: {validation_share: 0.5}
# Only the reader's rewards teach. New names need the moment head's adapter.
train: {out: runs/demo, teacher: reader, head: moment, steps: 40, batch_size: 8, learning_rate: 0.05, validate_every: 10}
