"""Teach a grid cell's embedding to predict its frame's at full size. Any footage will do."""

from vidloci.training.distillation._train import train_distillation

__all__ = ["train_distillation"]
