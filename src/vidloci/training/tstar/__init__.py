"""Train T*'s head by reinforcement learning, or from labelled spans. Start reading at `reinforce.py`."""

from vidloci.training.tstar._demo import CAVEAT, prepare_demo, with_demo_data
from vidloci.training.tstar._estimate import TrainingEstimate, estimate_training
from vidloci.training.tstar._sharding import make_shards
from vidloci.training.tstar._train import train_tstar

__all__ = [
    "CAVEAT", "TrainingEstimate", "estimate_training", "make_shards", "prepare_demo", "train_tstar",
    "with_demo_data",
]  # fmt: skip
