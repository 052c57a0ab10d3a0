# The small policy, taught by the reader's rewards alone, on captioned clips that are spliced into long videos.
# Add data.source=captions.csv.
search: {rounds: 1}
data: {split: train, episode_s: 2600, validation_share: 0.25, candidates: 20}
train: {out: runs/tstar_captions, teacher: reader, signal: likelihood, steps: 150, validate_every: 50}
