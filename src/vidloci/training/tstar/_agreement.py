"""Before training: does the reward prefer a labelled frame to its rivals more often than chance would?"""

from collections.abc import Iterable, Sequence

import numpy as np

from vidloci.core import Floats, log
from vidloci.evaluation import bootstrap_interval
from vidloci.training.tstar._rewards import Reward
from vidloci.training.tstar._samples import Sample

_CHANCE = 50


def measure_agreement(videos: Iterable[Sequence[Sample]], reward: Reward) -> dict[str, float]:
    """Reward every cell alone, a video at a time, and report the share of pairs in the right order."""
    shares = []
    for samples in filter(None, videos):
        earned = reward(samples, [np.arange(len(each.cells))[:, None] for each in samples])
        shares += [
            _in_order(np.array(rewards), np.array(sample.evidence))
            for sample, rewards in zip(samples, earned, strict=True)
            if sample.evidence
        ]
    known = 100 * np.array([share for share in shares if share is not None])
    if not len(known):
        log.info("No question has both a labelled frame and a rival, so the reward's worth is not measured")
        return {}
    low, high = bootstrap_interval(known)
    figures = known.mean(), low, high, len(known)
    log.info(
        "The reward prefers a labelled frame to a rival %.0f%% of the time (%.0f to %.0f, on %d questions)",
        *figures,
    )
    if low <= _CHANCE:
        log.warning("That may be chance, so expect the head to learn little from it; try a larger reader")
    return {"agreement": float(known.mean()), "agreement_low": low, "agreement_high": high}


def _in_order(rewards: Floats, is_labelled: np.ndarray) -> float | None:
    """A tie counts as half."""
    leads = (rewards[is_labelled, None] - rewards[~is_labelled]).ravel()
    leads = leads[~np.isnan(leads)]
    return float((np.sign(leads).mean() + 1) / 2) if len(leads) else None
