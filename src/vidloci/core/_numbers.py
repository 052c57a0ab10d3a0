"""Between probabilities and log-odds. SciPy has both, but importing it would slow every search."""

import numpy as np

from vidloci.core._types import Floats


def sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


def logit(probabilities: Floats) -> Floats:
    clipped = np.clip(probabilities, 1e-300, 1 - 1e-15)
    return np.log(clipped) - np.log1p(-clipped)
