"""Published selection rules, written from their papers. docs/departures.md says what differs."""

import math
from dataclasses import dataclass

import numpy as np

from vidloci.core import Floats, Indices
from vidloci.search._selecting import VideoScores


class TopK:
    """The best K frames by their scores alone, even if all of them show one moment."""

    def __call__(self, video: VideoScores, k: int) -> Floats:
        return video.times_s[_best_first(np.arange(len(video.logits)), video.logits)[:k]]


@dataclass(frozen=True)
class AKS:
    """Adaptive Keyframe Sampling (Tang et al., 2025).

    A stretch whose best frames stand out keeps them. Any other is halved, and so is its share of the frames.
    """

    threshold: float = 0.8
    """How far the best frames' mean must lie above the stretch's, with all scores scaled from 0 to 1."""
    depth: int = 5
    """The most halvings."""

    def __call__(self, video: VideoScores, k: int) -> Floats:
        relevance = _from_0_to_1(video.logits)

        def best_of(places: Indices, count: int, depth: int) -> Indices:
            best = _best_first(places, relevance)[:count]
            stands_out = relevance[best].mean() - relevance[places].mean() > self.threshold
            if stands_out or depth == self.depth or count == 1 or len(places) <= count:
                return best
            early, late = np.array_split(places, 2)
            halves = best_of(early, count - count // 2, depth + 1), best_of(late, count // 2, depth + 1)
            return np.concatenate(halves)

        return video.times_s[_best_first(best_of(np.arange(len(relevance)), k, 0), relevance)]


@dataclass(frozen=True)
class BOLT:
    """BOLT's inverse transform sampling (Liu et al., 2025): K even quantiles of the scores, as a density."""

    power: float = 3.0
    """It sharpens the scores, once they are scaled from 0 to 1."""

    def __call__(self, video: VideoScores, k: int) -> Floats:
        density = _from_0_to_1(video.logits) ** self.power
        quantiles = (np.arange(k) + 0.5) / k
        places = np.searchsorted(density.cumsum() / density.sum(), quantiles)
        return video.times_s[_best_first(np.unique(places), density)]


@dataclass(frozen=True)
class FOCUS:
    """FOCUS (Zhu et al., 2025): clips are a bandit's arms, and a frame's score is the reward of a pull.

    The frames that are already scored are the first pulls. The arms with the highest Bernstein bounds are
    pulled again, and the frames are drawn from the arms with the best means.
    """

    clip_s: float = 16.0
    explored_share: float = 0.25
    """Of the arms, those that are pulled again."""
    pulls: int = 3
    """The further frames of each."""
    frames_an_arm: int = 2
    temperature: float = 0.06
    """Of the draw within an arm, on scores scaled from 0 to 1."""

    def __call__(self, video: VideoScores, k: int) -> Floats:
        arms = self._arms(video.times_s)
        rewards = _from_0_to_1(video.logits)
        bounds = {arm: _bernstein_bound(rewards[places], len(rewards)) for arm, places in arms.items()}
        explored = sorted(arms, key=bounds.__getitem__, reverse=True)[
            : math.ceil(self.explored_share * len(arms))
        ]
        pulls_s = (np.array(explored)[:, None] + (np.arange(self.pulls) + 0.5) / self.pulls) * self.clip_s
        further_s, further_logits = video.look(pulls_s.ravel())

        times_s, first = np.unique(np.append(further_s, video.times_s), return_index=True)
        rewards = _from_0_to_1(np.append(further_logits, video.logits)[first])
        ranked = sorted(self._arms(times_s).values(), key=lambda places: -rewards[places].mean())
        # Sorting by the logits plus Gumbel noise draws from their softmax without replacement.
        keys = rewards / self.temperature + video.rng.gumbel(size=len(rewards))
        count = max(self.frames_an_arm, math.ceil(k / len(ranked)))
        drawn = np.concatenate([_best_first(places, keys)[:count] for places in ranked])[:k]
        return times_s[_best_first(drawn, rewards)]

    def _arms(self, times_s: Floats) -> dict[int, Indices]:
        clips = (times_s // self.clip_s).astype(int)
        return {int(clip): np.flatnonzero(clips == clip) for clip in np.unique(clips)}


def _bernstein_bound(rewards: Floats, all_pulls: int) -> float:
    doubt = math.log(all_pulls) / len(rewards)
    return float(rewards.mean() + math.sqrt(2 * rewards.var() * doubt) + 3 * doubt)


def _from_0_to_1(values: Floats) -> Floats:
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread else np.ones_like(values)


def _best_first(places: Indices, values: Floats) -> Indices:
    return places[np.argsort(-values[places], kind="stable")]


SELECTORS = {"aks": AKS, "bolt": BOLT, "focus": FOCUS, "topk": TopK}
