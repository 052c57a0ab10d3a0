"""Find the option that a reply chose. A stated answer outranks a mention, and doubt means no choice."""

import re
import unicodedata
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

from vidloci.core import object_in

_TAGS = "think|thinking|thought|reasoning|analysis|scratchpad|seed:think"
_THOUGHTS = re.compile(
    rf"^.*(?:</(?:{_TAGS})>|\[/think\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>|assistantfinal)"
    rf"|(?:<(?:{_TAGS})>|\[think\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis).*$",
    re.S | re.I,
)
_MARKUP = re.compile(r"<\|\w+\|>|</?(?:b|strong|em|i|p)>|[*_`$]|\\(?:text|textbf|mathrm|mathbf)\b")
# Russian and Greek replies often spell a Latin letter with its look-alike.
_LOOK_ALIKE = re.compile(r"(?<![^\W\d_])[АВСЕΑΒΕ](?![^\W\d_]| +[^\W\d_])")  # noqa: RUF001
_LATIN = str.maketrans("АВСЕΑΒΕ", "ABCEABE")  # noqa: RUF001
# A lone letter. "A" and "I" are also words, so they count before another word only if it is a link.
_LINKS = (
    "is|was|because|since|as|or|and|seems|fits|matches|would|best (?:describes|fits|matches|answers|explains)"
    "|based|which|that|here|given|due|according|appears|correctly|accurately|describes|shows|the|in|with|for"
    "|porque|car (?:il|elle|on|le|la|les|l|c)|weil|es|est|ist"
)
_ARTICLE = rf"(?<![Oo]ption )(?<![Cc]hoice )[AI] +(?!(?:{_LINKS})\b)(?:[a-z\d]|[A-Z][A-Z-])"
_LETTER = rf"(?<![A-Za-zÀ-ɏ0-9-])(?<!\w')(?!{_ARTICLE})([A-Z])(?![A-Za-zÀ-ɏ0-9-]|'\w)"
_CLAUSE_END = r"(?=[)\]\"']?(?:\s*(?:$|[.,;:!(\n])| (?:because|since|as)\b))"
_OPENING = r"""[\s:="'(\[{>「【«“—–-]*"""  # noqa: RUF001
_ANSWER = (
    "answer|respuesta|réponse|antwort|resposta|risposta|antwoord|odpowiedź|svar|cevap|jawaban|đáp án"
    "|ответ|відповідь|απάντηση|答案|选择|选|選|答え|正解|回答|정답|답|उत्तर|الإجابة|الجواب"
)
_FILLER_WORDS = (
    "is|was|would|should|must|will|be|therefore|most|likely|clearly|probably|option|choice|letter|here"
    "|to (?:the|this) question|es|est|ist|é|è|lautet|la|die|correcta|correcte|correta|corretta|finale?"
    "|opción|opção|вариант|adalah|là|to"
)
_FILLER = rf"(?:\s*(?:{_FILLER_WORDS})\b|应该|选项|是|为|為|は|은|[\s:,])*"
# "Answer A is tempting" only names an option.
_NOT_NAMING = r"(?! \(?[A-Z]\)?:? [a-z])"
_FINAL = re.compile(rf"(?i:final\s*answer\"?{_FILLER}|\\boxed|<answer>){_OPENING}{_LETTER}")
_STATEMENTS = [
    _FINAL,
    re.compile(
        rf"(?i:(?<!wrong )(?<!incorrect )(?<!不)(?:{_ANSWER}"
        r"|(?:correct|best|right|likely|plausible) (?:option|choice)"
        rf"|\"(?:choice|option)\")){_NOT_NAMING}(?i:{_FILLER}){_OPENING}{_LETTER}"
    ),
    re.compile(rf"(?i:\b(?:choose|pick|select|go with)(?: option)?){_OPENING}{_LETTER}"),
    re.compile(rf"(?i:\bit(?: is|'s)(?: option)?){_OPENING}{_LETTER}{_CLAUSE_END}"),
    re.compile(
        rf"{_LETTER}\)? (?i:is (?:the )?(?:correct|best|answer|right (?:one|answer|option|choice)"
        rf"|right{_CLAUSE_END}))"
    ),
    re.compile(rf"(?i:\b(?:so|thus|hence|therefore|conclusion),?(?: option)?){_OPENING}{_LETTER}\W*$"),
]
# What is said of a runner-up, or of another world, counts only if nothing else is said.
_ASIDE = re.compile(
    r"\b(?:(?:second|next)[ -](?:best|most)|tempt(?:ing|ed) to|(?:might|could|may) (?:choose|pick|select)"
    r"|(?:if|had|otherwise)\b[^.\n]*\bwould\b)[^.\n]*",
    re.I,
)
_LABEL = re.compile(r"(?:^|(?<=[a-z][.;] ))\(?([A-Z])(?:[.):]|$)", re.M)
_REASONS = re.compile(r"[^\n]*\n\W*(?:explanation|reason|why|because)", re.I)
CUT_OFF = " [cut off]"
"""Ends a reply that ran out of tokens."""
# A small letter names an option where it ends a clause, or follows a word such as "option".
_LOWER_CASE = re.compile(
    r"(?<![\w'’./-])(?<!\w\()(?<!\d )[a-z](?=[)\]\"<]|['.,;:!]*(?:$|\n)|['.,;:!]+ | (?:because|since|is)\b)"  # noqa: RUF001
    r"|(?:(?<=[Oo]ption )|(?<=[Cc]hoice )|(?<=[Ll]etter ))[b-hj-z]\b|\b[a-z](?= or [a-z]\b(?! \w))"
)
_ALTERNATIVE = re.compile(
    r"[)\]]?,?\s*(?:or|o|ou|oder|или|或者?|还是|/)\s*(?:maybe |possibly |perhaps )?\(?[A-Z](?![A-Za-z])"
    r"|[)\]]?\s*(?:and|,|&)\s*(?:maybe |possibly |perhaps )?\(?[A-Z](?:\)|\s*(?:$|[.,;。]|or\b|and\b))"
)
_NAMED = r"(?i:(?:option|answer|choice)\s+)?\(?[A-Z](?![A-Za-z])\)?"
_DENIED = re.compile(
    r"(?i:(?:\bnot|n't|\bnever)\s+(?:be|choose|pick|select|go with|(?:think|believe|say)(?: that)?"
    r"(?: the answer is| it is| it's)?)\s+|\b(?:not|isn't|neither|nor|nicht|pas|no es|não é|не|cannot be"
    rf"|rules? out|eliminate|rather than|instead of)\s+|不是|不选){_NAMED}(?:(?:, {_NAMED})*,? or {_NAMED})?"
    r"|\b(?:[A-Z]\)?(?:, \(?[A-Z]\)?)*,? (?:and|or) \(?)?[A-Z]\)? ?"
    r"(?i:(?:is|are|seems?|looks?) (?:both |all )?(?:not|wrong|incorrect|unlikely|less likely|a distractor)"
    r"|do(?:es)?(?: not|n't) (?:appear|fit|match)|aren't|isn't"
    r"|ist (?:falsch|nicht)|no es|es incorrect|n'est pas|est (?:fau|incorrect)|не ?верн|不对|不正确|错)"
    r"|\bN/A\b"
)
# A letter that does something is a person, as EgoSchema's "C" is.
_SUBJECT = re.compile(
    r"(?:^|(?<=[.!?,;:] )|\b(?i:because|while|when|after|before|that|then|as|where|shows?|see) )"
    r"[A-Z] (?=[a-z])"
    r"(?!(?:or|and|because|since|as|seems|fits|matches|best|would|could|might|may|porque|car|weil|es|est|ist"
    r"|(?:is|was) (?:the |more |most )*(?:likely|plausible|possible|tempting|close|closest|better))\b)"
)
_JSON_KEYS = re.compile(
    rf"(?:final|correct|best|selected|predicted)?[ _]?(?:{_ANSWER}|choice|option|letter|prediction)", re.I
)


def without_thoughts(reply: str) -> str:
    """Return what a reasoning model said once it had finished thinking, which is nothing if it never did."""
    return _THOUGHTS.sub("", reply).strip()


def parse_choice(reply: str, options: Sequence[str]) -> int | None:
    text = without_thoughts(unicodedata.normalize("NFKC", reply.removesuffix(CUT_OFF)))
    if (fields := _json_answers(text)) is not None and not _FINAL.search(text.rpartition("}")[2]):
        choices = {parse_choice(field, options) for field in fields} - {None}
        return choices.pop() if len(choices) == 1 else None
    text = _LOOK_ALIKE.sub(lambda found: found[0].translate(_LATIN), _MARKUP.sub("", text).strip())
    if lone := re.fullmatch(r"(?:answer(?: is)?|option)?\W*([a-z])\W*", text, re.I):
        return _index(lone[1].upper(), options)
    if len(same := [n for n, option in enumerate(options) if _words(option) == _words(text)]) == 1:
        return same[0]
    text = _LOWER_CASE.sub(lambda found: _as_letter(found, options), text)
    if found := _statement(_ASIDE.sub("", text)) or _statement(text):
        return _read_letter(found, options)
    return None if reply.endswith(CUT_OFF) else _mentioned(_DENIED.sub(" ", text), options)


def _as_letter(found: re.Match[str], options: Sequence[str]) -> str:
    """Return the letter in capitals, unless it is a word of an option, as in "vitamin c"."""
    ending = " ".join(found.string[: found.end()].casefold().split()[-2:])
    is_word = " " in ending and any(f" {ending} " in _words(option) for option in options)
    return found[0] if is_word else found[0].upper()


def _statement(text: str) -> re.Match[str] | None:
    """Return a pattern for where a reply states its answer, with the letter as group 1."""
    text = _DENIED.sub(" ", text).rstrip()
    for statement in _STATEMENTS:
        if stated := list(statement.finditer(text)):
            return stated[-1]  # models correct themselves
    labels = list(_LABEL.finditer(text))
    letters = [each[1] for each in labels]
    goes_through_options = letters[:2] == ["A", "B"] and not _REASONS.match(text)
    if labels and labels[0].start() == 0 and not goes_through_options:
        return labels[0]
    closing = re.search(r"\n\s*\(?([A-Z])(?:[.)]?|([.)] .*))$", text)
    ends_a_list = closing and closing[2] and letters.count(closing[1]) < 2
    return None if ends_a_list else closing


def _read_letter(found: re.Match[str], options: Sequence[str]) -> int | None:
    """It may be the first word of an option, as in "Answer: C is cooking"."""
    rest = found.string[found.start(1) :].casefold()
    wordings = [option.casefold().strip(" .") for option in options]
    if begun := [each for each in wordings if " " in each and rest.startswith(each)]:
        return wordings.index(max(begun, key=len))
    return None if _ALTERNATIVE.match(found.string, found.end(1)) else _index(found[1], options)


def _mentioned(text: str, options: Sequence[str]) -> int | None:
    if letters := set(re.findall(_LETTER, _without_words(text, options))) & set(LETTERS[: len(options)]):
        return _index(letters.pop(), options) if len(letters) == 1 else None
    return _quoted_option(text, options)


def _json_answers(text: str) -> list[str] | None:
    """Return the answer fields of a JSON object in the reply. Its other fields are the model's reasons."""
    if (content := object_in(text)) is None:
        return None
    fields = {key: value for key, value in content.items() if _JSON_KEYS.fullmatch(str(key))}
    final = [value for key, value in fields.items() if key.lower().startswith("final")]
    # Text only: a number could count from 0 or from 1.
    texts = [str(each) if isinstance(each, list | dict) else each for each in final or fields.values()]
    return [each for each in texts if isinstance(each, str)] if fields else None


def _without_words(text: str, options: Sequence[str]) -> str:
    """Drops letters that are words: the "C" of "vitamin C", or of someone whom the options call that."""
    for option in (each for each in options if len(each) > 1):
        text = text.replace(option, "it")  # still a word, so that an "A" before it is still an article
        for name in re.findall(_LETTER, option):
            text = re.sub(rf"(?<!\()(?<![Oo]ption )\b{name}\b", " ", text)
    return _SUBJECT.sub(" ", text)


def _index(letter: str, options: Sequence[str]) -> int | None:
    return LETTERS.index(letter) if letter in LETTERS[: len(options)] else None


def _words(text: str) -> str:
    words = re.findall(r"\w+", text.casefold())
    return " ".join(["", *(word for word in words if word not in ("a", "an", "the")), ""])


def _quoted_option(text: str, options: Sequence[str]) -> int | None:
    """Return the one option whose words are in the reply, unless the reply denies something."""
    said, wordings = _words(text), [_words(option) for option in options]
    quoted = [n for n, words in enumerate(wordings) if words.strip() and words in said]
    quoted = [n for n in quoted if not any(n != other and wordings[n] in wordings[other] for other in quoted)]
    if len(quoted) != 1:
        return None
    denies = re.search(r" (?:not|no|cannot|t|unable|never) ", said.replace(wordings[quoted[0]], " "))
    return None if denies else quoted[0]
