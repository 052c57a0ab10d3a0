"""A track of words made ready for matching, exactly and by meaning."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import xxhash

from vidloci.core import FUNCTION_WORDS, Floats, Indices, Subtitle, pairs_in, words_of

Embed = Callable[[Sequence[str]], Floats]

FEATURES = ("own words", "words around", "share of the query", "own meaning", "meaning around")
_RAREST = 7.0  # the weight of a word that is in one cue, however long the track
_FEW_CUES = 20  # a few cues say little about which words are rare, so they count as this many more
_PASSAGE_S = 3.0  # on each side of a sentence. Of a longer passage, an encoder heeds mostly the start.
_QUANTUM = 1 / 400  # no part of a unit vector in hundreds of dimensions comes near 127 of these
_COSINE_SCALE = 10  # so that all features have about the same range
_HAS_MEANING = re.compile(r"[^\W\d]{2}")  # unlike a line's number
_JOIN = re.compile(r"(?<=[a-z\d])(?=[A-Z])")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|(?<!s)s|e)$")


def stems(text: str) -> set[int]:
    """Hashes of its words without their endings. A name such as `fontSize` counts whole and in parts."""
    found = set()
    for word in {*words_of(text), *words_of(_JOIN.sub(" ", text))} - FUNCTION_WORDS:
        stem = re.sub(r"([^\W\d])\1$", r"\1", _ENDING.sub("", word)).replace("y", "i")
        found.update(pairs_in(word) or [stem])
    return {xxhash.xxh32_intdigest(stem.encode()) for stem in found}


@dataclass(frozen=True, eq=False)
class Words:
    """A cue is a sentence that was said, or a line that was shown."""

    spans_s: Floats
    """Cues x 2."""
    around_s: Floats
    """Cues x 2: the stretch whose words are each cue's context."""
    stems: Indices
    """Sorted, with one for each word of each cue."""
    owners: Indices
    """The cue of each stem."""
    meanings: Indices
    """Views x cues x width, in bytes: of each cue alone, and for speech in its context too."""

    @classmethod
    def of(cls, cues: Sequence[Subtitle], context_s: float, embed: Embed | None) -> Self:
        """With no `context_s`, a cue's meaning is its own, and its context is what is shown with it."""
        spans_s = np.array([(cue.start_s, cue.end_s) for cue in cues]).reshape(-1, 2)
        around_s = spans_s.mean(1, keepdims=True) + np.array([-context_s, context_s])
        pairs = sorted((stem, place) for place, cue in enumerate(cues) for stem in stems(cue.text))
        columns = np.array(pairs, np.uint32).reshape(-1, 2).T.copy()
        passages = [cue.text for cue in cues]
        if context_s:
            middles_s = spans_s.mean(1)
            firsts = np.searchsorted(np.maximum.accumulate(spans_s[:, 1]), middles_s - _PASSAGE_S)
            lasts = np.searchsorted(spans_s[:, 0], middles_s + _PASSAGE_S)
            passages += [" ".join(passages[first:last]) for first, last in zip(firsts, lasts, strict=True)]
        meanings = np.stack(np.split(_meanings(passages, embed), 2 if context_s else 1))
        return cls(spans_s, around_s, columns[0], columns[1], meanings)

    def features(self, asked: set[int], meaning: Callable[[], Floats]) -> Floats:
        """Cues x `FEATURES`, for a query's stems. Rare words count more, as does matching much of it."""
        count = len(self.spans_s)
        own = np.zeros(count)
        around = np.zeros(count)
        whole = 1e-9
        for stem in map(np.uint32, sorted(asked)):
            cues = self.owners[self.stems.searchsorted(stem) : self.stems.searchsorted(stem, "right")]
            rarity = _RAREST * (1 - np.log(max(1, len(cues))) / np.log(count + _FEW_CUES))
            whole += rarity
            if len(cues):
                starts_s, ends_s = np.sort(self.spans_s[cues], axis=0).T
                begun = starts_s.searchsorted(self.around_s[:, 1], "right")
                own[cues] += rarity
                around += rarity * (begun > ends_s.searchsorted(self.around_s[:, 0]))
        cosines = self.meanings @ meaning() * _QUANTUM if self.meanings.size else np.zeros((1, count))
        cosines = np.maximum(cosines, 0) * _COSINE_SCALE
        columns = [own * np.sqrt(own / whole), around * np.sqrt(around / whole)]
        return np.stack([*np.sqrt(columns), around / whole, cosines[0], cosines[-1]], axis=1)


def _meanings(passages: list[str], embed: Embed | None) -> Indices:
    distinct = [each for each in dict.fromkeys(passages) if _HAS_MEANING.search(each)]
    if not (embed and distinct):
        return np.zeros((len(passages), 0), np.int8)
    vectors = (embed(distinct) / _QUANTUM).round().clip(-127, 127).astype(np.int8)
    by_passage = dict(zip(distinct, vectors, strict=True))
    return np.stack([by_passage.get(each, np.zeros_like(vectors[0])) for each in passages])
