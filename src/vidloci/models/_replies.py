"""Find the option that a reply chose. A stated answer outranks a mention, and doubt means no choice."""

import re
import unicodedata
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

_THOUGHTS = re.compile(r"^.*</(?:think|thinking|reasoning)>|<(?:think|thinking|reasoning)>.*$", re.S | re.I)
_MARKUP = re.compile(r"[*_`$]|\\(?:text|textbf|mathrm|mathbf)\b")
# A lone letter. "A" and "I" are also words, so they count before another word only if it is a link.
_LINKS = r"is|was|because|since|as|or|and|seems|fits|matches|would|best"
_LETTER = rf"(?<![A-Za-z0-9'-])(?![AI] +(?!(?:{_LINKS})\b)[a-z])([A-Z])(?![A-Za-z0-9'-])"
_OPENING = r"""[\s:="'(\[{>-]*"""
_ANSWER = r"answer|respuesta|réponse|antwort|resposta|risposta|ответ|答案|答え|正解|정답"
_FILLER = r"(?:\s*(?:is|was|would|should|must|will|be|therefore|most|likely|clearly|probably|option|choice|letter|es|est|ist|é|è|correcta|correcte|是|为|は|은)\b|是|为|は|은|[\s:,])*"  # noqa: E501
_STATEMENTS = [
    re.compile(pattern)
    for pattern in (
        rf"(?i:final\s+answer{_FILLER}|\\boxed|<answer>){_OPENING}{_LETTER}",
        rf"(?i:(?:{_ANSWER}|(?:correct|best|right) (?:option|choice)|\"(?:choice|option)\"){_FILLER})"
        rf"{_OPENING}{_LETTER}",
        rf"(?i:\b(?:it is|it's|choose|pick|select|go with)(?: option)?){_OPENING}{_LETTER}",
        rf"{_LETTER}\)? (?i:is (?:the )?(?:correct|right|best|answer))",
    )
]
_ALTERNATIVE = re.compile(r"[)\]]?\s*(?:or|and|/|,)\s*\(?[A-Z](?:\)|\s*(?:$|[.,;]|or\b|and\b))")
_DENIED = re.compile(
    r"(?i:\b(?:not|isn't|neither|nor)\s+(?:option\s+)?)\(?[A-Z]\b\)?"
    r"|\b[A-Z]\)? (?i:is (?:not|wrong|incorrect|a distractor)|isn't)"
)


def parse_choice(reply: str, options: Sequence[str]) -> int | None:
    text = _MARKUP.sub("", _THOUGHTS.sub("", unicodedata.normalize("NFKC", reply))).strip()
    offered = LETTERS[: len(options)]
    if lone := re.fullmatch(r"(?:answer(?: is)?)?\W*([a-z])\W*", text, re.I):
        return _index(lone[1].upper(), offered)
    if len(same := [n for n, option in enumerate(options) if _words(option) == _words(text)]) == 1:
        return same[0]

    text = _DENIED.sub(" ", text)
    for statement in _STATEMENTS:
        if stated := list(statement.finditer(text)):
            last = stated[-1]  # models correct themselves
            return None if _ALTERNATIVE.match(text, last.end()) else _index(last[1], offered)
    if len(labels := set(re.findall(r"^\(?([A-Z])[.):]", text, re.M))) == 1 and re.match(
        r"\(?[A-Z][.):]", text
    ):
        return None if _ALTERNATIVE.match(text, 1 + text.startswith("(")) else _index(labels.pop(), offered)
    if mentioned := set(re.findall(_LETTER, text)) & set(offered):
        return _index(mentioned.pop(), offered) if len(mentioned) == 1 else None
    return _quoted_option(text, options)


def _index(letter: str, offered: str) -> int | None:
    return offered.index(letter) if letter in offered else None


def _words(text: str) -> str:
    words = re.findall(r"\w+", text.casefold())
    return " ".join(["", *(word for word in words if word not in ("a", "an", "the")), ""])


def _quoted_option(text: str, options: Sequence[str]) -> int | None:
    """The one option whose words are in the reply, unless the reply denies something."""
    said, wordings = _words(text), [_words(option) for option in options]
    quoted = [n for n, words in enumerate(wordings) if words.strip() and words in said]
    quoted = [n for n in quoted if not any(n != other and wordings[n] in wordings[other] for other in quoted)]
    if len(quoted) != 1:
        return None
    denies = re.search(r" (?:not|no|cannot|t|unable|never) ", said.replace(wordings[quoted[0]], " "))
    return None if denies else quoted[0]
