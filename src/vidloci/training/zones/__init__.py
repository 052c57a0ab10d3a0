"""Train the embedding that groups frames into a palace's zones."""

from vidloci.training.zones._train import make_zone_shards, train_zones

__all__ = ["make_zone_shards", "train_zones"]
