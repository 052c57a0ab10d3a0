"""A track of words made ready for matching, exactly and by meaning."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vidloci.core import FUNCTION_WORDS, Floats, Indices, Subtitle, rarity, words_of
from vidloci.recording._stems import indexed_stems

Embed = Callable[[Sequence[str]], Floats]

FEATURES = ("own words", "words around", "share of the query", "own meaning", "meaning around")
_RAREST = 7.0  # the weight of a word that is in one cue, however long the track
_PASSAGE_S = 3.0  # on each side of a sentence. Of a longer passage, an encoder heeds mostly the start.
_QUANTUM = 1 / 400  # no part of a unit vector in hundreds of dimensions comes near 127 of these
_COSINE_SCALE = 10  # so that all features have about the same range
_HAS_MEANING = re.compile(r"[^\W\d]{2}|[^\W\d\x00-\u02ff]")  # unlike a line's number
_SPOKEN_FUNCTION_WORDS = 0.2  # English speech has twice this share of them, and Dutch or Polish half of it.
_FEW_WORDS = 8  # So few may all be content words, even in English.


def is_english(text: str, is_speech: bool = False) -> bool:
    """Tell whether a text has as many English function words as it has words that English cannot spell.

    Speech must also be full of them, which a slide or a query need not be.
    """
    words = words_of(text)
    needed = sum(not word.isascii() for word in words)
    if is_speech and len(words) > _FEW_WORDS:
        needed = max(needed, round(_SPOKEN_FUNCTION_WORDS * len(words)))
    return sum(word in FUNCTION_WORDS for word in words) >= needed


@dataclass(frozen=True, eq=False)
class Words:
    """A cue is a sentence that was said, or a line that was shown."""

    spans_s: Floats
    """Cues x 2."""
    around_s: Floats
    """Cues x 2: the stretch whose words are each cue's context."""
    stems: Indices
    """Sorted, with several for each word of each cue."""
    owners: Indices
    """The cue of each stem."""
    meanings: Indices
    """Views x cues x width, in bytes: of each cue alone, and for speech in its context too."""
    is_multilingual: Indices
    """This one flag says whether the meanings are the multilingual encoder's, and not the English one's."""

    @classmethod
    def of(
        cls, cues: Sequence[Subtitle], context_s: float, embed: Embed | None, is_multilingual: bool
    ) -> Self:
        """Prepare cues.

        With no `context_s`, a cue's meaning is its own, and its context is what is shown with it.
        """
        spans_s = np.array([(cue.start_s, cue.end_s) for cue in cues]).reshape(-1, 2)
        around_s = spans_s.mean(1, keepdims=True) + np.array([-context_s, context_s])
        by_cue = indexed_stems([cue.text for cue in cues])
        pairs = sorted((stem, place) for place, stems in enumerate(by_cue) for stem in stems)
        columns = np.array(pairs, np.uint32).reshape(-1, 2).T.copy()
        passages = [cue.text for cue in cues]
        if context_s:
            middles_s = spans_s.mean(1)
            firsts = np.searchsorted(np.maximum.accumulate(spans_s[:, 1]), middles_s - _PASSAGE_S)
            lasts = np.searchsorted(spans_s[:, 0], middles_s + _PASSAGE_S)
            passages += [" ".join(passages[first:last]) for first, last in zip(firsts, lasts, strict=True)]
        meanings = np.stack(np.split(_meanings(passages, embed), 2 if context_s else 1))
        return cls(spans_s, around_s, columns[0], columns[1], meanings, np.array([is_multilingual]))

    def cues_with(self, stems: Indices) -> Indices:
        """Return the places of the cues that have a word, given its `query_stems`."""
        firsts = self.stems.searchsorted(stems)
        afters = self.stems.searchsorted(stems, "right")
        runs = [self.owners[firsts[place] : afters[place]] for place in np.flatnonzero(afters > firsts)]
        return np.unique(np.concatenate(runs)) if runs else self.owners[:0]

    def features(self, asked: Sequence[Indices], meaning: Floats | None) -> Floats:
        """Cues x `FEATURES`, for a query's stems. Rare words count more, as does matching much of it."""
        count = len(self.spans_s)
        own = np.zeros(count)
        around = np.zeros(count)
        whole = 1e-9
        for cues in map(self.cues_with, asked):
            weight = _RAREST * rarity(len(cues), count)
            whole += weight
            if len(cues):
                starts_s, ends_s = np.sort(self.spans_s[cues], axis=0).T
                begun = starts_s.searchsorted(self.around_s[:, 1], "right")
                own[cues] += weight
                around += weight * (begun > ends_s.searchsorted(self.around_s[:, 0]))
        cosines = np.zeros((1, count)) if meaning is None else self.meanings @ meaning * _QUANTUM
        if self.is_multilingual:
            # In a language that the encoder barely knows, every sentence is near every query.
            cosines -= np.median(np.pad(cosines, [(0, 0), (0, 1)]), axis=1, keepdims=True)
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
