"""Turn shards of narrated video into labelled examples, in folds by participant."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import Floats, VidlociError, bare, stem, words_of
from vidloci.data import Narration, from_npy, read_tar
from vidloci.palace.build import SMOOTHING, Context, FramePairs, verb_forms, verb_numbers

_MOST_FOLDS = 5
_LEAST_GLANCES = 10


@dataclass(frozen=True, eq=False)
class Narrated:
    """The glances that a narration covers. A label is 1 or 0, or NaN where the narration leaves it open."""

    context: Context
    things: Floats
    verbs: Floats
    folds: np.ndarray


def read_narrated(shards: Sequence[Path], words: Sequence[str]) -> Narrated:
    def parse(members: dict[str, Any]) -> tuple[FramePairs, list[Narration]]:
        glances = FramePairs(*(from_npy(members[f"{name}.npy"]) for name in ("frames", "times_s", "views")))
        return glances, [Narration(**each) for each in json.loads(members["json"])]

    rows = []
    for glances, narrations in (sample for shard in shards for sample in read_tar(shard, parse)):
        context = Context.of(glances, SMOOTHING)
        for each in narrations:
            labels = things_named(each, words), verb_named(each), each.participant
            during = np.flatnonzero((each.start_s <= glances.times_s) & (glances.times_s < each.end_s))
            rows += [(context.near[n], context.around[n], *labels) for n in during]
    if len(rows) < _LEAST_GLANCES:
        raise VidlociError(f"the narrations cover {len(rows)} glances, and training needs {_LEAST_GLANCES}")
    near, around, things, verbs, participants = map(np.array, zip(*rows, strict=True))
    if not np.nansum(things) or not np.nansum(verbs):
        raise VidlociError("the narrations name no known verb, or no known thing; see palace.vocabulary")
    return Narrated(Context(near, around), things.astype("f"), verbs.astype("f"), _folds(participants))


def _folds(participants: np.ndarray) -> np.ndarray:
    """Keep each participant in one fold. If there is only one, cut their time up."""
    numbers = np.unique(participants, return_inverse=True)[1]
    return numbers % _MOST_FOLDS if numbers.max() else np.arange(len(numbers)) * _MOST_FOLDS // len(numbers)


def things_named(narration: Narration, words: Sequence[str]) -> Floats:
    """Label each word. One that only shares its noun with a named thing, as "frying pan" may, is NaN."""
    parts = [part for thing in narration.things for part in (thing, *thing.lower().split(" and "))]
    listed = {_stems(bare(part)) for part in parts}
    said = _stems(narration.sentence)
    phrases = listed or {
        said[start : start + length] for start in range(1, len(said)) for length in (1, 2, 3)
    }
    nouns = {phrase[-1:] for phrase in phrases}
    return np.array(
        [1 if each in phrases else np.nan if each[-1:] in nouns else 0 for each in map(_stems, words)]
    )


def verb_named(narration: Narration) -> Floats:
    """Label the first verb that is known, in any regular form."""
    numbers = verb_numbers()
    labels = np.eye(len(verb_forms()))
    for word in _stems(narration.verb or narration.sentence):
        if word in numbers:
            return labels[numbers[word]]
    return np.full(len(labels), np.nan)


def _stems(text: str) -> tuple[str, ...]:
    return tuple(map(stem, words_of(text)))
