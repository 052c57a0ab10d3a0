# Train from captioned clips, spliced into long videos. Add data.source=captions.csv.
index: {min_step_s: 5}  # as sparse as the index of an hour
search: {rounds: 1}
reader: {max_side: 384}
data: {split: train, episode_s: 2100, validation_share: 0.25}
train: {out: runs/tstar_captions, steps: 150, batch_size: 32, weight_decay: 0.3, validate_every: 150}
