# The small policy, taught by the reader's rewards alone, on captioned clips that are spliced into long videos.
# Add data.source=captions.csv.
search: {rounds: 1}
data: {split: train, episode_s: 2600, validation_share: 0.25, candidates: 20}
# The KL weight was chosen on training clips that the reader was not asked about, and on two kitchens.
train: {out: runs/tstar_captions, teacher: reader, signal: likelihood, kl: 0.1, steps: 100, learning_rate: 0.03, validate_every: 50}
