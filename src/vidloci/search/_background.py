"""What a frame has in common with queries in general, measured on a bank of everyday ones."""

from functools import cache
from importlib.resources import files

import numpy as np

from vidloci.core import Floats
from vidloci.models import Encoder

_CLOSEST = 20
_WHITENING_FLOOR = 10.0  # times the mean variance: only the strongest directions are damped


@cache
def background_queries() -> list[str]:
    return files("vidloci.search").joinpath("background_queries.txt").read_text("utf-8").splitlines()


class Background:
    """Some frames are near every text, and some ways in which texts differ say little about pictures."""

    def __init__(self, encoder: Encoder) -> None:
        bank = encoder.embed_vocabulary(background_queries())
        self._centre = bank.mean(0)
        _, spreads, self._directions = np.linalg.svd(bank - self._centre, full_matrices=False)
        variances = spreads**2 / (spreads**2).sum() * bank.shape[1]
        self._damping = 1 - (1 + variances / _WHITENING_FLOOR) ** -0.5
        self._bank = self.whiten(bank)

    def whiten(self, texts: Floats) -> Floats:
        return texts - ((texts - self._centre) @ self._directions.T * self._damping) @ self._directions

    def hubness(self, pictures: Floats) -> Floats:
        """Return each picture's mean cosine with the bank's queries that are closest to it."""
        return np.partition(pictures @ self._bank.T, -_CLOSEST, axis=1)[:, -_CLOSEST:].mean(1)
