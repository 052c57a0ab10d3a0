"""Train the weights that put matches of speech and of text on screen on the pictures' scale."""

from vidloci.training.words._train import train_words

__all__ = ["train_words"]
