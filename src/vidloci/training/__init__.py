"""A subpackage for each trained part, over shared sharding, fitting and export.

Torch is imported only once training starts.
"""

from vidloci.training._export import export_checkpoint
from vidloci.training.actions import train_actions
from vidloci.training.distillation import train_distillation
from vidloci.training.tstar import (
    CAVEAT,
    TrainingEstimate,
    estimate_training,
    make_shards,
    prepare_demo,
    train_tstar,
    with_demo_data,
)
from vidloci.training.words import train_words
from vidloci.training.zones import make_zone_shards, train_zones

__all__ = [
    "CAVEAT", "TrainingEstimate", "estimate_training", "export_checkpoint", "make_shards", "make_zone_shards",
    "prepare_demo", "train_actions", "train_distillation", "train_tstar", "train_words", "train_zones",
    "with_demo_data",
]  # fmt: skip
