"""Train the head that names a palace's verbs and things."""

from vidloci.training.actions._train import train_actions

__all__ = ["train_actions"]
