"""The action head: from a few seconds of embeddings, the chance of each verb and of each thing in hand.

It has two parts. The general one only compares pictures with words, so it works anywhere. The specialist adds
linear maps that were learned from narrated video, and has a say in the kinds of room that it was shot in.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, log_softmax, softmax

from vidloci.core import Floats, VidlociError, read_export, shipped, warn_once
from vidloci.models import Encoder
from vidloci.palace.build._sampling import FramePairs, shipped_words, verb_forms

RECIPE = 1  # heads and shards record it. A change to any feature needs a new one
IN_HAND = "a photo of a hand holding a {}."
DOING = "a photo of hands {} something."
ALONE = "a photo of a {}."
IN_A_ROOM = "a photo taken in a {}."
_RARE = 0.01  # keeps the logarithm of a share finite
SMOOTHING = {"near_s": 4.0, "around_s": 20.0, "alike": 0.93, "alike_scale": 0.03}
"""The spreads in time of two averages, and the cosine below which a neighbour counts less, and how fast.

They were chosen on the kitchens. A head records them, and is always run with its own.
"""


@dataclass(frozen=True, eq=False)
class Context:
    """Pairs of frames x 2 x width: the whole frame and the crop, each averaged over time."""

    near: Floats
    around: Floats

    @classmethod
    def of(cls, glances: FramePairs, smoothing: Mapping[str, float]) -> "Context":
        return cls(*(_smoothed(glances, smoothing[spread], smoothing) for spread in ("near_s", "around_s")))

    @property
    def flat(self) -> Floats:
        return self.near.reshape(len(self.near), -1)

    def room_chances(self, rooms: "Lexicon") -> Floats:
        """Give pairs of frames x kinds of room."""
        return softmax(rooms.logits(self.around[:, 0]), axis=1)


@dataclass(frozen=True, eq=False)
class Lexicon:
    """Words, and their text embeddings."""

    words: Sequence[str]
    vectors: Floats
    logit_scale: float

    @classmethod
    def of_things(cls, words: Sequence[str], encoder: Encoder) -> "Lexicon":
        return cls._embedded(words, IN_HAND, encoder)

    @classmethod
    def of_things_alone(cls, words: Sequence[str], encoder: Encoder) -> "Lexicon":
        return cls._embedded(words, ALONE, encoder)

    @classmethod
    def of_verbs(cls, encoder: Encoder) -> "Lexicon":
        return cls._embedded(tuple(verb_forms()), DOING, encoder)

    @classmethod
    def of_places(cls, encoder: Encoder, *more: str) -> "Lexicon":
        return cls._embedded(tuple(dict.fromkeys([*shipped_words("places"), *more])), ALONE, encoder)

    @classmethod
    def of_rooms(cls, encoder: Encoder, *more: str) -> "Lexicon":
        return cls._embedded(tuple(dict.fromkeys([*shipped_words("rooms"), *more])), IN_A_ROOM, encoder)

    @classmethod
    def _embedded(cls, words: Sequence[str], template: str, encoder: Encoder) -> "Lexicon":
        vectors = encoder.embed_vocabulary([template.format(word) for word in words])
        return cls(words, vectors, encoder.inputs.logit_scale)

    def logits(self, embeddings: Floats) -> Floats:
        return embeddings @ self.vectors.T * self.logit_scale

    def kinship(self) -> Floats:
        """Words x words: 1 for a word and itself, much for "cloth" and "fabric", and 0 for most."""
        centred = self.vectors - self.vectors.mean(0)
        units = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)
        return np.square((units @ units.T).clip(0))


def general_features(context: Context, lexicon: Lexicon) -> Floats:
    """Give pairs of frames x words x features. None depends on which word it is."""
    logits = lexicon.logits(context.near)
    whole, crop = log_softmax(logits, axis=2).swapaxes(0, 1)
    both = softmax(logits.mean(1), axis=1)
    with_kin = np.log(both @ lexicon.kinship() + 1e-4)  # near synonyms would otherwise split their chance
    around = log_softmax(lexicon.logits(context.around.mean(1)), axis=1)
    return np.stack([whole, crop, both, with_kin, around, np.ones_like(whole)], axis=2)


def specialist_features(general: Floats, scores: Floats, shares: Floats) -> Floats:
    """`scores` are the linear map's, and `shares` how often each word was true in training."""
    learned = [scores, np.log(scores.clip(0) + _RARE), np.log(shares.clip(0) + _RARE) + 0 * scores]
    return np.concatenate([general, np.stack(learned, axis=2)], axis=2)


@dataclass(frozen=True, eq=False)
class Chances:
    things: Floats
    """Pairs of frames x things. Several may be in hand at once."""
    verbs: Floats
    """Pairs of frames x verbs, which sum to one."""


@dataclass(frozen=True, eq=False)
class ActionHead:
    trained_on: dict[str, Any]
    weights: dict[str, Floats] = field(repr=False)
    smoothing: dict[str, Any]
    familiar: tuple[float, float] | None = None
    """How like those of training a room must be for the specialist to count at all, and in full."""

    def chances(self, context: Context, things: Lexicon, verbs: Lexicon, rooms: Lexicon) -> Chances:
        share = np.zeros((len(context.near), 1))
        if self.familiar:
            share[:, 0] = np.interp(
                context.room_chances(rooms) @ self.weights["rooms"], self.familiar, (0, 1)
            )
        general, specialist = self._logits("thing", context, things)
        in_hand = (1 - share) * _cautious(general, context, things) + share * expit(specialist)
        general, specialist = self._logits("verb", context, verbs)
        return Chances(in_hand, (1 - share) * softmax(general, axis=1) + share * softmax(specialist, axis=1))

    def _logits(self, kind: str, context: Context, lexicon: Lexicon) -> tuple[Floats, Floats]:
        weights = _part(self.weights, kind)
        features = general_features(context, lexicon)
        general = features @ weights["general"]
        if not self.familiar:
            return general, general
        texts = lexicon.vectors - weights["text_centre"]
        shares = texts @ weights["shares"]
        scores = (context.flat - self.weights["centre"]) @ weights["down"] @ weights["up"] @ texts.T + shares
        return general, specialist_features(features, scores, shares) @ weights["specialist"]


def load_action_head(checkpoint: str | None, encoder: Encoder) -> ActionHead:
    """Load the head. With another encoder than its own, the shipped head keeps its general part."""

    def build(described: dict[str, Any], weights: dict[str, Floats]) -> ActionHead:
        head = ActionHead(
            **described, weights={name: each.astype(np.float32) for name, each in weights.items()}
        )
        if head.trained_on["feature_recipe"] != RECIPE:
            raise ValueError("its feature_recipe needs a later vidloci")
        blank = np.ones((1, 2, len(weights["centre"]) // 2), np.float32)
        words = shipped_words("rooms")
        lexicon = Lexicon(words, blank[0, :1].repeat(len(words), 0), 1)
        glances = FramePairs(np.zeros(1, int), np.zeros(1), blank)
        head.chances(
            Context.of(glances, head.smoothing), lexicon, lexicon, lexicon
        )  # raises if shapes disagree
        return head

    folder = Path(checkpoint or shipped("checkpoints") / "actions")
    head = read_export(folder, "actions", "palace.actions", build)
    trained = head.trained_on["encoder.model"]
    if trained == encoder.model:
        return head
    if checkpoint:
        raise VidlociError(f"palace.actions={folder} was trained on other features (encoder.model={trained})")
    warn_once(f"The action head was trained with {trained}, so with this encoder its confidence is rough")
    return replace(head, familiar=None)


def _cautious(logits: Floats, context: Context, things: Lexicon) -> Floats:
    """The general part's chances, where nothing is known of the place.

    It learned where something was always in hand, so it is never surer than the encoder is in either view.
    """
    by_view = softmax(things.logits(context.near), axis=2) @ things.kinship()
    return np.minimum(expit(logits), by_view.min(1))


def _part(weights: Mapping[str, Floats], kind: str) -> dict[str, Floats]:
    return {name.removeprefix(f"{kind}_"): each for name, each in weights.items() if name.startswith(kind)}


def _smoothed(glances: FramePairs, spread_s: float, smoothing: Mapping[str, float]) -> Floats:
    # A neighbour in time counts for less if it looks unlike, so that little leaks across a cut.
    times_s = glances.times_s
    flat = glances.views.reshape(len(times_s), -1)
    smoothed = np.empty_like(flat)
    for n, time_s in enumerate(times_s):
        nearby = slice(*np.searchsorted(times_s, [time_s - 3 * spread_s, time_s + 3 * spread_s]))
        cosines = flat[nearby] @ flat[n] / 2
        unlike = (smoothing["alike"] - cosines).clip(0) / smoothing["alike_scale"]
        weights = np.exp(-np.square((times_s[nearby] - time_s) / spread_s) / 2 - unlike)
        smoothed[n] = weights @ flat[nearby] / weights.sum()
    return smoothed.reshape(glances.views.shape)
