# checkpoints/actions. docs/palace.md describes the file of narrations.
data: {source: kitchens.csv, videos: data}
train: {out: runs/actions, save_every: 300}
