# checkpoints/distillation. The folder holds the spliced videos that benchmarks/heads.py makes.
data: {source: episodes}
train: {out: runs/distillation}
