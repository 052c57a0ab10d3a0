"""Give a head's scores their meaning as probabilities."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from vidloci.core import Floats, sigmoid
from vidloci.data import Sample
from vidloci.search import Head

_LEAST_SLOPE = 0.01  # calibration may flatten a head's order, and never reverse it
_RIDGE = 0.01  # keeps the fit finite when the classes separate


def fit_logistic(inputs: Floats, labels: Sequence[bool]) -> tuple[float, ...] | None:
    """Non-negative slopes, then the intercept. None unless both labels occur."""
    if len(set(labels)) < 2:
        return None
    truth, mean = np.array(labels, float), inputs.mean(0)
    design = np.column_stack([inputs - mean, np.ones(len(truth))])

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = design @ weights
        value = (np.logaddexp(0, logits) - truth * logits).sum() + _RIDGE * weights @ weights
        return float(value), design.T @ (sigmoid(logits) - truth) + 2 * _RIDGE * weights

    bounds = [(_LEAST_SLOPE, None)] * inputs.shape[1] + [(None, None)]
    *slopes, intercept = minimize(loss, np.full(len(bounds), 0.1), jac=True, bounds=bounds).x.tolist()
    return (*slopes, intercept - float(mean @ slopes))


def calibrate_cells(head: Head, samples: Sequence[Sample]) -> tuple[float, float] | None:
    """The slope and offset for a head that has none yet. None when the questions have no spans."""
    labelled = [sample for sample in samples if sample.evidence]
    if not labelled:
        return None
    logits = np.concatenate([head.logits(sample.features[0]) for sample in labelled])
    fitted = fit_logistic(logits[:, None], [label for sample in labelled for label in sample.evidence or ()])
    return None if fitted is None else (fitted[0], fitted[1])
