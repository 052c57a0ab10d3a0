# checkpoints/zones. Each kitchen is one video, with its labelled visits beside it.
data: {source: kitchens}
train: {out: runs/zones}
