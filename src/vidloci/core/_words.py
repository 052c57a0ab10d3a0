"""Words in any script, the English ones that name something to be seen, and times in writing."""

import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import groupby, pairwise

import icu
import snowballstemmer

from vidloci.core._messages import VidlociError

MOST_QUESTION_CHARACTERS = 20_000
_MOST_OPTIONS = 26  # one for each letter
MOST_OBJECTS = 4
AUXILIARIES = "is are was were am be been being do does did has have had can could will would should"
DETERMINER = r"(?:the|an?|my|our|your|his|her|their)"
QUESTION_WORDS = "what which who whom whose where when why how"
FUNCTION_WORDS = frozenset(
    f"""{AUXILIARIES} {QUESTION_WORDS} a an the this that these those some any each other another i me
    my we our you your he him his she her it its they them their there here of in on at to from with
    without by for as into onto out off up down over under above below behind beside between near next
    around through across along about against and or but if while before after during then than not no
    just right immediately many much very also first last time times s t""".split()
)
# Words that name the kind of answer or the medium, and nothing to be seen.
_ABSTRACT_WORDS = frozenset(
    """colour color colours colors kind type sort number happen happens happened happening doing done
    thing things something anything video clip scene frame frames image picture shown show shows seen see
    visible appear appears appeared object objects answer question likely probably""".split()
)
_FEW_TEXTS = 20  # A few texts say little about which words are rare, so they count as this many more.
# Thai and Lao dictionaries spell their vowel "am" whole, and a trade mark is no part of its word.
_NORMALIZER = icu.FilteredNormalizer2(
    icu.Normalizer2.getNFKCCasefoldInstance(), icu.UnicodeSet(r"[^\u0e33\u0eb3™]")
)
_HAN_AND_KANA = r"\u3005\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\U00020000-\U0003ffff"
_MARKS = "".join(f"{first}-{last}" for first, last in icu.UnicodeSet("[:Mark:]").ranges())
_LETTER = rf"[^\W_{_HAN_AND_KANA}]"
_WORD = rf"[{_HAN_AND_KANA}]+|{_LETTER}(?:{_LETTER}|[{_MARKS}])*"
_UNSPACED = icu.UnicodeSet("[:Line_Break=Complex_Context:]")  # Thai, Lao, Khmer and Burmese are among these.
# The marks of Indic scripts and of Thai are vowels, so they stay.
_FOLDING = """
    :: NFD; [[:Latin:][:Greek:][:Hebrew:][:Arabic:]е] { [:Mn:]+ > ; \\u0640 > ;
    :: NFC; :: Latin-ASCII; :: Hant-Hans;
"""  # noqa: RUF001
_PLURAL_IN_VES = re.compile(r"(?<=kni|lea|loa|hal|hel|car|wol)(?:ve?|fe)$")  # Snowball misses these.


def check_question(text: str, options: Sequence[str]) -> None:
    if not text.strip():
        raise VidlociError("the question is empty")
    if isinstance(options, str) or len(options) == 1 or len(options) > _MOST_OPTIONS:
        raise VidlociError(f"give 2 to {_MOST_OPTIONS} options, or none for an open question")
    length = len(text) + sum(map(len, options))
    if re.search("[\ud800-\udfff]", "".join([text, *options])):
        raise VidlociError("the question is not Unicode text; check the encoding of its terminal or its file")
    if length > MOST_QUESTION_CHARACTERS:
        raise VidlociError(
            f"the question and its options have {length:,} characters, "
            f"and the limit is {MOST_QUESTION_CHARACTERS:,}"
        )


def terms(text: str) -> set[str]:
    """Return the content words, in a form for matching."""
    return {stem(piece) for word in content_words(text) for piece in pairs_in(word) or [word]}


def pairs_in(word: str) -> list[str]:
    """Return the pairs of characters that stand for words in Chinese and Japanese, which have no spaces."""
    return list(map("".join, pairwise(word))) if re.match(f"[{_HAN_AND_KANA}]", word) else []


@lru_cache(100_000)
def stem(word: str, language: str = "english") -> str:
    """Return a folded form that a word in lower case shares with its inflections. It need not be a word."""
    if language == "english":
        return _PLURAL_IN_VES.sub("f", snowballstemmer.stemmer(language).stemWord(fold(word)))
    return fold(snowballstemmer.stemmer(language).stemWord(word))


def fold(word: str) -> str:
    """Remove accents and optional vowel signs, and simplify Chinese characters. No word changes script."""
    return word if word.isascii() else _transliterator().transliterate(word)


def rarity(count: int, total: int) -> float:
    """Return the inverse document frequency of a word in `count` of `total` texts. It is 1 for the rarest."""
    return 1 - math.log(max(1, count)) / math.log(total + _FEW_TEXTS)


def bare(name: str) -> str:
    """Return the text in lower case, and without "the" or "my"."""
    return re.sub(rf"^{DETERMINER} ", "", " ".join(name.lower().split()))


def tokens_of(text: str) -> list[str]:
    """Return the words and the punctuation, in lower case. A run of Chinese or Japanese counts as a word."""
    runs = re.findall(rf"{_WORD}|\S", _NORMALIZER.normalize(text))
    return [token for run in runs for token in _split_unspaced(run)]


def words_of(text: str) -> list[str]:
    return [token for token in tokens_of(text) if token[0].isalnum()]


def content_words(text: str) -> list[str]:
    return list(filter(_is_content, words_of(text)))


def object_phrases(text: str) -> tuple[str, ...]:
    """Runs of words between function words and punctuation: near enough to noun phrases for a detector."""
    words = re.findall(rf"(?:{_WORD})(?:-?(?:{_WORD}))*|[^\w\s]|\n", _NORMALIZER.normalize(text))
    runs = [list(run) for content, run in groupby(words, _is_content) if content]
    nouns = [run for run in runs if len(run) > 1 or not run[0].endswith(("ing", "ed"))] or runs
    return tuple(dict.fromkeys(" ".join(run[-3:]) for run in nouns))[:MOST_OBJECTS]


def clock(time_s: float) -> str:
    """Format a time as people write it."""
    # As in the pages, a time that falls short of a second by a rounding error is that second.
    minutes, seconds = divmod(int(max(time_s, 0) + 1e-6), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _split_unspaced(run: str) -> list[str]:
    if run.isascii() or _UNSPACED.containsNone(run):
        return [run]
    text = icu.UnicodeString(run)  # ICU counts places in UTF-16.
    breaks = icu.BreakIterator.createWordInstance(icu.Locale.getRoot())
    breaks.setText(text)
    return [str(text[start:end]) for start, end in pairwise([0, *breaks])]


@cache
def _transliterator() -> icu.Transliterator:
    return icu.Transliterator.createFromRules("folding", _FOLDING)


def _is_content(word: str) -> bool:
    return word[0].isalnum() and word not in FUNCTION_WORDS and word not in _ABSTRACT_WORDS
