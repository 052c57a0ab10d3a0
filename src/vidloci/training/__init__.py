"""Shards, rewards, Lightning modules and export. Torch is imported only once training starts."""

from vidloci.training._actions import train_actions
from vidloci.training._demo import CAVEAT, prepare_demo, with_demo_data
from vidloci.training._estimate import Estimate, estimate_training
from vidloci.training._export import export_checkpoint
from vidloci.training._sharding import make_shards
from vidloci.training._train import train_tstar
from vidloci.training._zones import make_zone_shards, train_zones

__all__ = [
    "CAVEAT", "Estimate", "estimate_training", "export_checkpoint", "make_shards", "make_zone_shards",
    "prepare_demo", "train_actions", "train_tstar", "train_zones", "with_demo_data",
]  # fmt: skip
