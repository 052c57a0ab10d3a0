# `make demo`, and `python train/tstar.py` with no data: small enough for two cores.
search: {rounds: 1}
reader: {max_side: 384}
train: {out: runs/demo, steps: 40, batch_size: 6, validate_every: 20}
