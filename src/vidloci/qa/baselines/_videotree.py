"""VideoTree: cluster the frames, and look deeper into the clusters that bear on the question."""

import warnings
from functools import cache

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from vidloci.core import Floats, Indices
from vidloci.qa._answer import Answer
from vidloci.qa._asking import Asking
from vidloci.qa._narration import Narration

_RATE = "Someone asks about a video: {question}\nOne frame shows {caption}.\nHow much does that frame help?"
_RELEVANCE = ("Not at all", "Somewhat", "Very much")  # a cluster grows by as many levels as its place here
_BRANCHES = 2


def videotree(asking: Asking) -> Answer:
    narration, k = Narration(asking), asking.config.search.k
    embeddings, seed = narration.embeddings, asking.config.seed

    @cache
    def relevance(caption: str) -> int:
        return asking.pick(_RATE.format(question=asking.question.question, caption=caption), _RELEVANCE) or 0

    for breadth in (max(1, k // 2), k, 2 * k):
        clusters = _clusters(embeddings, np.array(narration.everything), breadth, seed)
        captions = narration.captions(clusters)
        depths = {centre: relevance(captions[centre]) if centre in captions else 0 for centre in clusters}
        if sum(depth == len(_RELEVANCE) - 1 for depth in depths.values()) >= max(1, k // 4):
            break
    frames = set(clusters)
    for centre, members in clusters.items():
        level = [members]
        for _ in range(depths[centre]):
            children = {
                c: m for each in level for c, m in _clusters(embeddings, each, _BRANCHES, seed).items()
            }
            frames, level = frames | set(children), list(children.values())
    return narration.answer(narration.lines(frames), frames)


def _clusters(embeddings: Floats, members: Indices, count: int, seed: int) -> dict[int, Indices]:
    """Each cluster's members, by the one nearest its centre."""
    points = embeddings[members]
    count = min(count, len(np.unique(points.round(3), axis=0)))
    with warnings.catch_warnings(action="ignore"):  # of a cluster left empty, which is simply not used
        labels, distances = vq(points, kmeans2(points, count, minit="++", rng=seed)[0])
    groups = (labels == label for label in np.unique(labels))
    return {int(members[group][distances[group].argmin()]): members[group] for group in groups}
