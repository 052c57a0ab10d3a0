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

from vidloci.core import Floats, TuningConfig, VidlociError, read_export, shipped, warn_once
from vidloci.models import Encoder
from vidloci.palace.build._objects import WORKED_AT
from vidloci.palace.build._sampling import FramePairs, shipped_words, verb_forms

RECIPE = 1  # heads and shards record it. A change to any feature needs a new one
IN_HAND = "a photo of a hand holding a {}."
_DOING = "a photo of hands {} something."
_RARE = 0.01  # keeps the logarithm of a share finite


def smoothing_of(tuning: TuningConfig) -> dict[str, float]:
    """Return the settings that shape the features. A head records them, and is always run with its own."""
    return {name: getattr(tuning, name) for name in ("near_s", "around_s", "alike", "alike_scale")}


@dataclass(frozen=True, eq=False)
class Context:
    """Pairs of frames x 2 x width: the whole frame and the crop, each averaged over time."""

    near: Floats
    around: Floats

    @classmethod
    def of(cls, glances: FramePairs, tuning: TuningConfig) -> "Context":
        return cls(_smoothed(glances, tuning.near_s, tuning), _smoothed(glances, tuning.around_s, tuning))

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
    def of_verbs(cls, encoder: Encoder) -> "Lexicon":
        return cls._embedded(tuple(verb_forms()), _DOING, encoder)

    @classmethod
    def of_rooms(cls, encoder: Encoder) -> "Lexicon":
        return cls._embedded(shipped_words("rooms"), "a photo taken in a {}.", encoder)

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
    uncontested: Floats
    """As `things`, before rival names were ruled out. It does not fall when only the best name changes."""


@dataclass(frozen=True, eq=False)
class ActionHead:
    trained_on: dict[str, Any]
    weights: dict[str, Floats] = field(repr=False)
    smoothing: dict[str, Any]
    familiar: tuple[float, float] | None = None
    """How like those of training a room must be for the specialist to count at all, and in full."""

    def chances(
        self, glances: FramePairs, things: Lexicon, verbs: Lexicon, rooms: Lexicon, tuning: TuningConfig
    ) -> Chances:
        context = Context.of(glances, TuningConfig(**self.smoothing))
        share = np.zeros((len(context.near), 1))
        if self.familiar:
            share[:, 0] = np.interp(
                context.room_chances(rooms) @ self.weights["rooms"], self.familiar, (0, 1)
            )
        general, specialist = self._logits("thing", context, things)
        by_general = (1 - share) * _cautious(general, context, things)
        by_specialist = share * expit(specialist)
        in_hand = by_general * _is_best(general, things) + by_specialist
        general, specialist = self._logits("verb", context, verbs)
        return Chances(
            _one_name_each(in_hand, things.kinship() >= tuning.synonyms),
            (1 - share) * softmax(general, axis=1) + share * softmax(specialist, axis=1),
            by_general + by_specialist,
        )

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
        head.chances(glances, lexicon, lexicon, lexicon, TuningConfig())  # raises if the shapes disagree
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


def _is_best(logits: Floats, things: Lexicon) -> np.ndarray:
    # The general part cannot tell two things from two names for one, so only its best word counts.
    loose = np.where([word in WORKED_AT for word in things.words], -np.inf, logits)
    return loose == loose.max(1, keepdims=True)


def _one_name_each(chances: Floats, are_synonyms: np.ndarray) -> Floats:
    # A frying pan is not also a wok: of near synonyms, only the likeliest keeps its chance.
    rivals = np.column_stack([chances[:, own].max(1, initial=0) for own in are_synonyms])
    return chances * (chances >= rivals)


def _part(weights: Mapping[str, Floats], kind: str) -> dict[str, Floats]:
    return {name.removeprefix(f"{kind}_"): each for name, each in weights.items() if name.startswith(kind)}


def _smoothed(glances: FramePairs, spread_s: float, tuning: TuningConfig) -> Floats:
    # A neighbour in time counts for less if it looks unlike, so that little leaks across a cut.
    times_s = glances.times_s
    flat = glances.views.reshape(len(times_s), -1)
    smoothed = np.empty_like(flat)
    for n, time_s in enumerate(times_s):
        nearby = slice(*np.searchsorted(times_s, [time_s - 3 * spread_s, time_s + 3 * spread_s]))
        cosines = flat[nearby] @ flat[n] / 2
        unlike = (tuning.alike - cosines).clip(0) / tuning.alike_scale
        weights = np.exp(-np.square((times_s[nearby] - time_s) / spread_s) / 2 - unlike)
        smoothed[n] = weights @ flat[nearby] / weights.sum()
    return smoothed.reshape(glances.views.shape)
