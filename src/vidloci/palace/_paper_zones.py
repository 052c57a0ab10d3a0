"""The paper's online clustering of frames into zones, and its ablation that splits by time."""

from dataclasses import dataclass, field

import numpy as np

from vidloci.core import Floats, Indices


@dataclass
class _Node:
    visits: list[list[int]] = field(default_factory=list)
    """The first and last frame of each."""
    position_sum: Floats = field(default_factory=lambda: np.zeros(3))
    positioned: int = 0


def cluster_online(features: Floats, positions: Floats | None, similarity: float, distance: float) -> Indices:
    """A frame joins the most similar node that is both alike and near enough, or else starts one.

    A node's similarity is the mean over the central frames of its visits. Distance counts only where both the
    frame and the node have a position, and is in the poses' own units.
    """
    nodes: list[_Node] = []
    labels = np.zeros(len(features), int)
    for frame, feature in enumerate(features):
        position = None if positions is None or np.isnan(positions[frame, 0]) else positions[frame]
        scores = np.array(
            [np.mean(features[[sum(each) // 2 for each in node.visits]] @ feature) for node in nodes]
        )
        for number, node in enumerate(nodes):
            if position is not None and node.positioned:
                far = np.linalg.norm(position - node.position_sum / node.positioned) >= distance
                scores[number] = -np.inf if far else scores[number]
        labels[frame] = scores.argmax() if (scores > similarity).any() else len(nodes)
        if labels[frame] == len(nodes):
            nodes.append(_Node())
        node = nodes[labels[frame]]
        if node.visits and node.visits[-1][1] == frame - 1:
            node.visits[-1][1] = frame
        else:
            node.visits.append([frame, frame])
        if position is not None:
            node.position_sum, node.positioned = node.position_sum + position, node.positioned + 1
    return labels


def split_by_time(frames: int, count: int) -> Indices:
    return np.arange(frames) * count // frames
