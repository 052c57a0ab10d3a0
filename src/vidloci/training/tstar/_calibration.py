"""Give a head's scores their meaning as probabilities, and fit the confidence that a video shows a query."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from vidloci.core import Floats, sigmoid
from vidloci.search import Timeline
from vidloci.training.tstar._samples import Sample

_LEAST_SLOPE = 0.01  # calibration may flatten a head's order, and never reverse it
_RIDGE = 0.01  # keeps the fit finite when the classes separate
# With fewer, the fit says more about those examples than about videos in general.
_LEAST_QUERIES = 200
_LEAST_VIDEOS = 4
_RIVALS = 8  # a video's absent query is the one of this many others that is least like its own queries


def fit_logistic(
    inputs: Floats, labels: Sequence[bool], weights: Floats | float = 1.0
) -> tuple[float, ...] | None:
    """Non-negative slopes, then the intercept. None unless both labels occur."""
    if len(set(labels)) < 2:
        return None
    truth = np.array(labels, float)
    mean = inputs.mean(0)
    design = np.column_stack([inputs - mean, np.ones(len(truth))])

    def loss(model: Floats) -> tuple[float, Floats]:
        logits = design @ model
        value = (weights * (np.logaddexp(0, logits) - truth * logits)).sum() + _RIDGE * model @ model
        return float(value), design.T @ (weights * (sigmoid(logits) - truth)) + 2 * _RIDGE * model

    bounds = [(_LEAST_SLOPE, None)] * inputs.shape[1] + [(None, None)]
    *slopes, intercept = minimize(loss, np.full(len(bounds), 0.1), jac=True, bounds=bounds).x.tolist()
    return (*slopes, intercept - float(mean @ slopes))


def calibrate(logits_of: Callable[[Sample], Floats], samples: Sequence[Sample]) -> tuple[float, float] | None:
    """Return the slope and offset that fit the cells' labels. None when the questions have no spans."""
    labelled = [sample for sample in samples if sample.evidence]
    if not labelled:
        return None
    logits = np.concatenate([logits_of(sample)[sample.places] for sample in labelled]).astype(float)
    fitted = fit_logistic(logits[:, None], [label for sample in labelled for label in sample.evidence or ()])
    return None if fitted is None else (fitted[0], fitted[1])


def fit_confidence(videos: Sequence[Sequence[Timeline]]) -> tuple[float, ...] | None:
    """Fit on each video's timelines before any round, with their own queries and with others'."""
    videos = [each for each in videos if each]
    if len(videos) < _LEAST_VIDEOS or sum(map(len, videos)) < _LEAST_QUERIES:
        return None
    rng = random.Random(0)
    signs = []
    weights = []
    for timelines in videos:
        own_queries = np.stack([each.query for each in timelines])
        others = [each for video in videos if video is not timelines for each in video]
        for present in timelines:
            # Kitchens are all alike, so another video's query is often true of this one too.
            rival = min(rng.choices(others, k=_RIVALS), key=lambda each: (own_queries @ each.query).max())
            absent = replace(present, query=rival.query, whitened_query=rival.whitened_query)
            signs += [present.signs_of_presence(), absent.signs_of_presence()]
            weights += [len(timelines) ** -0.5] * 2  # or the longest videos would decide alone
    return fit_logistic(
        np.array(signs), [True, False] * (len(signs) // 2), np.array(weights) / np.mean(weights)
    )
