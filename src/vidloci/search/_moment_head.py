"""The heads that read a video's whole timeline: the small policy, and the moment head.

Both score every frame. The moment head adds an adapter between query and frames, and says which neighbours
belong to the same moment. Search runs them on NumPy arrays and training on torch tensors, through
one function.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from vidloci.core import Floats, Indices, Query, Span
from vidloci.models import Encoder
from vidloci.recording import Index
from vidloci.search._background import Background

MOMENT_RECIPE = 2
REACH = 8  # the neighbours that the network sees on each side of a frame
FRAME_FEATURES = 5
PAIR_FEATURES = 10
_USUAL_SPREAD = 0.3  # between that of one kitchen and that of spliced clips
_SIDES = np.array([[-1], [1]])  # earlier, then later


class HeadInputs(NamedTuple):
    """What a head reads, for B questions of T frames each. A cell head reads only `features`."""

    features: Any
    """B x T x features. The first is the encoder's own logit, which is very low for padding."""
    query: Any = None
    """B x width: the query's embedding."""
    embeddings: Any = None
    """B x T x width: each frame's embedding, less the mean of its video's."""
    spread: Any = None
    """B x 1: the mean squared length of those, which is small in a video whose frames all look alike."""
    neighbours: Any = None
    """B x T x 2 x REACH: the earlier and the later frames, nearest first, as places among all B x T."""
    exists: Any = None
    """Like `neighbours`: false past either end of the video."""
    pairs: Any = None
    """B x T x 2 x REACH x features: how alike and how far apart a frame and each neighbour are."""


Network: TypeAlias = Callable[[HeadInputs], tuple[Any, Any]]
"""Gives each frame's logit, and either None or the log-odds that each neighbour is of the same moment."""


def moment_network(weights: Mapping[str, Any], inputs: HeadInputs, xp: Any = np) -> tuple[Any, Any]:
    """Run a head, given its weights, as a `Network`. `xp` is numpy or torch.

    The small policy has no adapter and no hidden layer. Heads of 0.2.0 have none of the `policy` weights.
    """
    features = inputs.features
    matches = features[..., 0] * xp.exp(weights["log_gain"]) + features[..., 1:] @ weights["correction"]
    if "policy.variety" in weights:
        # Whitening and hubness help among varied scenes, and mislead where all frames look alike.
        variety = xp.tanh((inputs.spread - _USUAL_SPREAD) * 5)
        matches = matches + variety * (features[..., 1:3] @ weights["policy.variety"])
    if "up" in weights:
        adapted_query = (inputs.query - weights["query_mean"]) @ weights["down"] @ weights["up"]
        adapted_query = adapted_query / (1 + (inputs.spread * weights["damping"]) ** 4)
        matches = matches + (inputs.embeddings @ adapted_query[..., None])[..., 0]
    leads = matches.reshape(-1)[inputs.neighbours] - matches[..., None, None]
    if "hidden.weight" in weights:
        return _attend(weights, inputs, matches, leads, xp)

    # A frame's score moves towards those of alike neighbours, and by another amount if it is only a cell.
    likeness = ((inputs.pairs[..., 1] + 1) / 3).clip(min=0)
    attention = likeness**2 * xp.exp(-xp.exp(inputs.pairs[..., 6])) * inputs.exists
    lead = (attention * leads).sum((-2, -1)) / (1 + attention.sum((-2, -1)))
    return matches + lead * (weights["pooling"][0] + weights["pooling"][1] * (1 - features[..., 3])), None


def _attend(
    weights: Mapping[str, Any], inputs: HeadInputs, matches: Any, leads: Any, xp: Any
) -> tuple[Any, Any]:
    """Compare each frame with its neighbours in a hidden layer, which also says where moments end."""
    standing = xp.tanh((matches - xp.amax(matches, axis=-1, keepdims=True)) / 3)
    standing = xp.broadcast_to(standing[..., None, None], leads.shape)
    about_the_query = xp.stack([leads / 2, abs(leads) / 2, standing], axis=-1)
    pairs = xp.concatenate([inputs.pairs, about_the_query], axis=-1)
    hidden = (pairs @ weights["hidden.weight"].T + weights["hidden.bias"]).clip(min=0)
    outputs = hidden @ weights["output.weight"].T + weights["output.bias"]

    # A frame's score moves towards those of the neighbours that it attends to. Its own weight is 1.
    attention = xp.exp(outputs[..., 0].clip(max=10)) * inputs.exists
    pooled = matches + (attention * leads).sum((-2, -1)) / (1 + attention.sum((-2, -1)))
    return pooled, outputs[..., 1]


def untrained_network(inputs: HeadInputs) -> tuple[Any, None]:
    return inputs.features[..., 0], None


def through_torch(module: Any) -> Network:
    """Run a torch module on NumPy arrays."""
    import torch

    def network(inputs: HeadInputs) -> tuple[Any, Any]:
        device = next(module.parameters()).device
        tensors = (None if each is None else torch.as_tensor(each, device=device) for each in inputs)
        was_training = module.training
        with torch.no_grad():
            logits, together = module.eval()(HeadInputs(*tensors))
        module.train(was_training)
        return logits.cpu().numpy(), None if together is None else together.cpu().numpy()

    return network


@dataclass(frozen=True, eq=False)
class Timeline:
    """A query, and every frame that has been embedded for it, in order. Shards store these."""

    query: Floats
    whitened_query: Floats
    times_s: Floats
    duration_s: float
    embeddings: Floats
    exact: np.ndarray
    """False where the index has only a cell of a grid, and no round has looked closely."""
    hubness: Floats
    likeness: Floats
    """Frames x REACH x 2: the cosine with each later neighbour, plain and after centring on the video."""
    logit_scale: float
    logit_bias: float

    def neighbours(self) -> tuple[Indices, np.ndarray]:
        """Return their places, and which of them exist."""
        places = np.arange(len(self.times_s))[:, None, None] + _SIDES * np.arange(1, REACH + 1)
        within = places.clip(0, len(self.times_s) - 1)
        return within, within == places

    def inputs(self) -> HeadInputs:
        """Return the head's inputs as a batch of one."""
        embeddings = np.asarray(self.embeddings, np.float32)
        neighbours, exists = self.neighbours()
        centred = embeddings - embeddings.mean(0)
        spread = np.vecdot(centred, centred).mean(keepdims=True)
        parts = self._features(embeddings), self.query, centred, spread, neighbours, exists, self._pairs()
        return HeadInputs(*(part[None] for part in parts))

    def signs_of_presence(self, hints: Floats | float = 0.0) -> tuple[float, ...]:
        """Return what says that the video shows the query at all. `hints` are log-odds from speech.

        No trained weight takes part, so the confidence can be fitted on the questions that trained the head.
        """
        embeddings = np.asarray(self.embeddings, np.float32)
        plain = embeddings @ self.query * self.logit_scale + self.logit_bias + hints
        specific = (embeddings @ self.whitened_query - self.hubness) * self.logit_scale + hints
        # The best of many frames is high by chance, so more frames count against it.
        return plain.max(), specific.max(), specific.max() - specific.mean(), -np.log(len(plain))

    def _features(self, embeddings: Floats) -> Floats:
        plain = embeddings @ self.query * self.logit_scale
        columns = [
            plain + self.logit_bias,
            embeddings @ self.whitened_query * self.logit_scale - plain,
            (self.hubness - self.hubness.mean()) * self.logit_scale,
            self.exact,
            self.exact * (plain - plain.mean()),
        ]
        return np.stack(columns, axis=-1, dtype=np.float32)

    def _pairs(self) -> Floats:
        # Each is shifted and scaled to lie roughly between -2 and 2.
        neighbours, exists = self.neighbours()
        steps = np.arange(REACH)
        earlier = self.likeness[neighbours[:, 0], steps]
        likeness = np.stack([earlier, self.likeness], axis=1, dtype=np.float32) * exists[..., None]
        plain = (likeness[..., 0] - 0.8) * 5
        centred = likeness[..., 1] * 3 - 1
        outwards = np.array([[0], [1]])
        inwards = 1 - outwards
        best_within = np.maximum.accumulate(centred, axis=2)
        apart_s = np.abs(self.times_s[neighbours] - self.times_s[:, None, None])
        columns = [
            plain,
            centred,
            np.minimum.accumulate(plain[neighbours, inwards, 0], axis=2),  # the sharpest cut on the way
            # A scene that cuts away and back is still one moment, so what else does the neighbour resemble?
            best_within[neighbours, inwards, np.minimum(steps + 1, REACH - 1)],
            best_within[neighbours, outwards, REACH // 2],
            np.median(plain[:, 1, 0]),
            np.log1p(apart_s) - 2,
            apart_s / self.duration_s * 4,
            self.exact[neighbours],
            self.exact[:, None, None],
        ]
        return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


class Timelines:
    """The one place where frames become a timeline, for shards and for search alike."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._of_index: WeakKeyDictionary[Index, tuple[Floats, Floats]] = WeakKeyDictionary()

    def of_index(self, query: Query, index: Index) -> Timeline:
        if index not in self._of_index:
            self._of_index[index] = self._background.hubness(index.embeddings), _likeness(index.embeddings)
        hubness, likeness = self._of_index[index]
        text = self._encoder.embed_query(query.text)
        return Timeline(
            query=text,
            whitened_query=self._background.whiten(text),
            times_s=index.times_s,
            duration_s=index.duration_s,
            embeddings=index.embeddings,
            exact=np.full(len(index.times_s), index.is_exact),
            hubness=hubness,
            likeness=likeness,
            logit_scale=self._encoder.inputs.logit_scale,
            logit_bias=self._encoder.inputs.logit_bias,
        )

    def with_frames(self, timeline: Timeline, times_s: Floats, embeddings: Floats) -> Timeline:
        """Add frames that were looked at closely. They replace any at the same times."""
        all_times_s, kept = np.unique(np.append(times_s, timeline.times_s), return_index=True)
        joined = np.concatenate([embeddings, timeline.embeddings])[kept]
        return replace(
            timeline,
            times_s=all_times_s,
            embeddings=joined,
            exact=np.append(np.ones(len(times_s), bool), timeline.exact)[kept],
            hubness=np.append(self._background.hubness(embeddings), timeline.hubness)[kept],
            likeness=_likeness(joined),
        )

    @cached_property
    def _background(self) -> Background:
        return Background(self._encoder)


def _likeness(embeddings: Floats) -> Floats:
    centred = embeddings - embeddings.mean(0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6
    likeness = np.zeros((len(embeddings), REACH, 2), np.float16)
    for step in range(1, REACH + 1):
        for kind, vectors in enumerate([embeddings, centred]):
            likeness[:-step, step - 1, kind] = np.vecdot(vectors[:-step], vectors[step:])
    return likeness


@dataclass(frozen=True, eq=False)
class HeadOutput:
    """What a network made of a timeline."""

    timeline: Timeline
    logits: Floats
    together: Floats | None
    """Frames x 2 x REACH, in log-odds. None if the head has not learned where moments end."""
    crowding: Floats | None = None
    """How much each kind of overlap with a selected frame lowers a logit. None if that was not learned."""

    def bounds(self, time_s: float) -> Span:
        """Return the moment around a time. It ends halfway to the first frame that is not of it."""
        times_s = self.timeline.times_s
        edges_s = np.concatenate([[0], (times_s[:-1] + times_s[1:]) / 2, [self.timeline.duration_s]])
        place = int(np.abs(times_s - time_s).argmin())
        return float(edges_s[self._furthest(place, -1)]), float(edges_s[self._furthest(place, 1) + 1])

    def _furthest(self, place: int, direction: int) -> int:
        """Return the likeliest last frame. From the edge of what the network sees, it looks further."""
        assert self.together is not None
        count = REACH
        while count == REACH:
            room = place if direction < 0 else len(self.logits) - 1 - place
            log_odds = self.together[place, int(direction > 0), :room]
            count = int(np.append(0, log_odds.cumsum()).argmax())
            place += direction * count
        return place
