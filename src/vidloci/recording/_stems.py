"""The stems by which a query's word finds a track's, in whatever language the track is.

A track's words are stemmed in the language whose alphabet fits its letters best. A query is too short to
tell its language, so its words are stemmed in every language that can spell them. A stem is hashed together
with its language, so that German's stem of "corner" does not find the English "corn".
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import icu
import numpy as np
import xxhash

from vidloci.core import FUNCTION_WORDS, Indices, fold, pairs_in, stem, words_of

# Of two languages that fit equally well, the earlier is taken.
_LANGUAGES = "en de es it fr pt tr pl sv da fi ro hu cs lt vi ru sr el ar fa hi ta hy".split()
_ACCENTS_IN_ENGLISH = 0.003  # This share of letters is below Italian's, and allows for a name or a café.
_JOIN = re.compile(r"(?<=[a-z\d])(?=[A-Z])")
# Snowball knows neither Korean nor Hebrew, and leaves Arabic's "and" on a word with an article.
_KOREAN_PARTICLE = "(?:에서|에게|으로|부터|까지|[이가은는을를에의도와과로만])$"
_ASKED_AFFIX = re.compile(rf"(?<=..){_KOREAN_PARTICLE}|^ה(?=...)")
_INDEXED_AFFIXES = [
    re.compile(pattern)
    for pattern in (rf"(?<=.){_KOREAN_PARTICLE}", "^[והבכלמש](?=...)", "^[וש][הבכלמ](?=...)|^و(?=ال|لل)")
]


def stems(text: str) -> set[str]:
    """Return the English stems of its words, for comparing two short texts."""
    return set(map(stem, _pieces(text)))


def query_stems(text: str) -> list[Indices]:
    """Return for each word the hashes of its stems, of which a cue needs only one."""
    return [np.array(sorted(_hashed(_asked(word))), np.uint32) for word in _pieces(text)]


def indexed_stems(texts: Sequence[str]) -> list[set[int]]:
    """Return for each cue of a track the hashes by which it is found."""
    by_text = {text: _pieces(text) for text in set(texts)}
    words = [word for text in texts for word in by_text[text]]
    languages = _likeliest_first(Counter("".join(words)))
    by_word = {word: _hashed(_indexed(word, languages)) for word in set(words)}
    return [{hashed for word in by_text[text] for hashed in by_word[word]} for text in texts]


def _pieces(text: str) -> list[str]:
    """Return the words to match. A name such as `fontSize` counts whole and in parts."""
    words = dict.fromkeys(words_of(f"{text} {_JOIN.sub(' ', text)}"))
    return [piece for word in words if word not in FUNCTION_WORDS for piece in pairs_in(word) or [word]]


def _asked(word: str) -> set[str]:
    found = set()
    for form in {word, _ASKED_AFFIX.sub("", word)}:
        found.add(f"en {stem(form)}")
        for language in _spelling(form, _LANGUAGES):
            found.add(f"{language} {_stem_in(language, form)}")
            if language == "tr":  # Its stemmer cuts a bare noun further than an inflected one.
                found.add(f"tr {fold(form)}")
        # Accents that were typed count, since in Vietnamese they make another word.
        if fold(form) == form or not _alphabet("vi").issuperset(form):
            found.add(stem(form))
    return found


def _indexed(word: str, languages: Sequence[str]) -> set[str]:
    folded = fold(word)
    forms = {word, *(affix.sub("", folded) for affix in _INDEXED_AFFIXES if affix.search(folded))}
    if pairs_in(word):
        forms.update(word)  # A single character may be a word.
    elif re.match("[가-힣]", word):
        forms.update(word[:end] for end in range(2, len(word)))  # Any endings may follow a Korean noun.
    found = set(map(stem, forms))
    for form in forms:
        language = next(_spelling(form, languages), "en")
        found.add(f"{language} {_stem_in(language, form)}")
    return found


def _likeliest_first(letters: Counter[str]) -> list[str]:
    fits = {
        language: sum(letters[letter] for letter in _alphabet(language) if not letter.isascii())
        for language in _LANGUAGES
    }
    fits["en"] = round(_ACCENTS_IN_ENGLISH * letters.total())
    return sorted(_LANGUAGES, key=lambda language: -fits[language])


def _spelling(word: str, languages: Sequence[str]) -> Iterator[str]:
    """Yield those of the languages whose alphabets can spell the word."""
    return (language for language in languages if _alphabet(language).issuperset(word))


def _stem_in(language: str, word: str) -> str:
    """Stem a word in a language. Vietnamese has no inflection, so its words stay as they are."""
    return word if language == "vi" else stem(word, _english_name(language))


@cache
def _english_name(language: str) -> str:
    return icu.Locale(language).getDisplayLanguage(icu.Locale.getEnglish()).lower()


@cache
def _alphabet(language: str) -> frozenset[str]:
    return frozenset(icu.LocaleData(language).getExemplarSet())


def _hashed(stems: Iterable[str]) -> set[int]:
    return {xxhash.xxh32_intdigest(text.encode()) for text in stems}
