"""English text: the words that name something to be seen, and times in writing."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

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
_ENDINGS = [
    (re.compile(ending), shared)
    for ending, shared in [("(?<!s)s$", ""), ("(?<=[sxzhoifv])e$", ""), ("v$", "f"), ("(?<=[^aeou])y$", "i")]
]


def check_question(text: str, options: Sequence[str]) -> None:
    if not text.strip():
        raise VidlociError("the question is empty")
    if isinstance(options, str) or len(options) == 1 or len(options) > _MOST_OPTIONS:
        raise VidlociError(f"give 2 to {_MOST_OPTIONS} options, or none for an open question")
    length = len(text) + sum(map(len, options))
    if length > MOST_QUESTION_CHARACTERS:
        raise VidlociError(
            f"the question and its options have {length:,} characters, "
            f"and the limit is {MOST_QUESTION_CHARACTERS:,}"
        )


def terms(text: str) -> set[str]:
    """The content words, in a form for matching."""
    return {term for word in content_words(text) for term in pairs_in(word) or [singular(word)]}


def pairs_in(word: str) -> list[str]:
    """Chinese and Japanese put no spaces between words, so pairs of characters stand for them."""
    is_unspaced = "\u3040" <= max(word) <= "\u9fff"
    return [word[start : start + 2] for start in range(max(1, len(word) - 1))] if is_unspaced else []


def singular(word: str) -> str:
    """A form that a noun shares with its regular plural. It need not be a word."""
    if len(word) > 3:
        for ending, shared in _ENDINGS:
            word = ending.sub(shared, word)
    return word


def bare(name: str) -> str:
    """In lower case, and without "the" or "my"."""
    return re.sub(rf"^{DETERMINER} ", "", " ".join(name.lower().split()))


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", _folded(text))


def content_words(text: str) -> list[str]:
    return list(filter(_is_content, words_of(text)))


def object_phrases(text: str) -> tuple[str, ...]:
    """Runs of words between function words and punctuation: near enough to noun phrases for a detector."""
    words = re.findall(r"[^\W_]+(?:-[^\W_]+)*|[^\w\s]|\n", _folded(text))
    runs = [list(run) for content, run in groupby(words, _is_content) if content]
    nouns = [run for run in runs if len(run) > 1 or not run[0].endswith(("ing", "ed"))] or runs
    return tuple(dict.fromkeys(" ".join(run[-3:]) for run in nouns))[:MOST_OBJECTS]


def clock(time_s: float) -> str:
    """A time as people write it."""
    minutes, seconds = divmod(int(max(time_s, 0)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _folded(text: str) -> str:
    """An accent that is stored apart from its letter would split the word."""
    return unicodedata.normalize("NFC", text.casefold())


def _is_content(word: str) -> bool:
    return word[0].isalnum() and word not in FUNCTION_WORDS and word not in _ABSTRACT_WORDS
