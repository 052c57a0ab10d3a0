"""The things that an English sentence names, and the sentence as a description to search for."""

import re
from functools import cache
from importlib.resources import files

from vidloci.core import AUXILIARIES, FUNCTION_WORDS, Query, content_words, object_phrases, stem

AUXILIARY = rf"(?:{'|'.join(AUXILIARIES.split())})"
PERSON = r"(?:i|we|you|he|she|they|someone|somebody|anyone)"
A_PERSON = re.compile(
    r"\b(?:(?:wo)?m[ae]n|boy|girl|lady|guy|child|children|baby|kid|person|people|worker|player|astronaut"
    r"|receptionist|speaker|presenter|teacher|driver)s?$"
)
_MOST_WORDS = 45  # about as many as the encoder's 64 tokens hold
_DETERMINERS = frozenset(
    "the a an my our your his her their that this these those some any another many".split()
)
_SUBJECTS = frozenset("i we you he she they someone somebody anyone".split())
_PARTICLES = frozenset("up down out off on over away back".split())
_BEFORE_A_SUBJECT = frozenset("do does did when while as after before .".split())
_COLOURS = frozenset(
    "black white grey gray red orange yellow green blue purple pink brown gold silver".split()
)
# These end a name, though they are no function words.
_ADVERBS_AND_VERBS = frozenset(
    """again ago already altogether among anywhere away back because beneath beyond came closed earlier else
    ever exactly fell finally flat forward full gave got held herself himself hung inside itself kept later
    left like located made myself nearest now once open outside overall past ran sat shut since so somewhere
    still stood tell themselves throughout together too took toward towards twice underneath until via went
    wore""".split()
)
# Nouns that name no thing to look for.
_NOT_THINGS = frozenset(
    """action activity air area back background beginning bit bottom caption center centre change clip
    clothes color colour corner couple day direction edge end event footage foreground frame front glimpse
    half hand item kind left length location look lot material middle minute moment movement music name
    number object one order other outside pair part pattern person picture piece place point position
    reaction reason recording relationship response rest right room row scene screen second sequence shape
    side size sort spot start step subtitle thing time title top total type video view way word""".split()
)
_FILLER = re.compile(
    r"\b(?:(?:anywhere |somewhere |at any point )?(?:in|during|throughout|from) (?:the|this) (?:whole "
    r"|entire )?"
    r"(?:video(?! game)|recording|clip|footage|scene)|(?:on|in) (?:the |this )?(?:picture|frame)|in total"
    r"|altogether"
    r"|anywhere|at all|at any point|ever|exactly|roughly|(?:right )?now|again"
    r"|there(?: is|'s| are| was| were))\b",
    re.I,
)
_OPENER = re.compile(
    r"\b(?:(?:in |at |on )?(?:what|which)(?: (?:is|was|are|were) the)?"
    r"(?: of (?:the following|these)| colou?rs?(?: of)?| (?:kind|type|sort) of| location| time| point"
    r"| (?:video|recording|clip|file|day))?"
    r"|(?:for )?how (?:many (?:\w+ )?times|often|long|much time|many (?:seconds|minutes)|many|much)"
    rf"|how|who|where|when|why)(?: {AUXILIARY})?\b(?: there\b)?|^{AUXILIARY}(?: there)?\b",
    re.I,
)
_WHO_DID = re.compile(
    rf"^(?:it take(?: me| us| him| her| them)?(?: for| to)?|{PERSON})\b(?: {AUXILIARY}\b(?= \w))?"
    r"(?: (?:spend|spent|take to|start|started|begin|finish|finished|stop|stopped|keep)(?= \w+ing\b"
    r"| to )(?: to)?)?"
    r"(?: (?:see|saw|seen|notice|spot)\b)? ?",
    re.I,
)
_LEFT_HANGING = re.compile(
    r"(?:(?:^|\s+)(?:for|take|last|happen|appear|do|go on|cost|I))+$|\s+(?:on|in)$(?<!put on)", re.I
)
# These say where to look, and are not themselves said or written.
_FRAMING = re.compile(
    r"\b(?:(?:the )?(?:speaker|presenter|narrator|lecturer|teacher) )?"
    r"\b(?:says?|said|tells?|told|talk(?:s|ed|ing)? about|mention(?:s|ed)?|explain(?:s|ed)?|discuss(?:es|ed)?"
    r"|written|shown|visible|displayed|appears?|on (?:the )?screen|(?:in )?th(?:e|is) video"
    r"|(?:the|an?) (?:slide|sign|label|words?|text)(?: that| which)?)\b",
    re.I,
)


def query_for(text: str, quoted: str = "") -> Query:
    """Make a query of a description or a question, which reads like a caption without its opening words."""
    text = text.strip(" ,")
    if text.endswith("?"):
        text = described(text) or text
    words = quoted or shortened(text)
    unframed = " ".join(_FRAMING.sub("", words).split())
    return Query(shortened(text), object_phrases(text) or (text,), quoted=quoted, words=unframed or words)


def described(question: str) -> str:
    """ "When did I open the door?" is about "open the door"."""
    return as_event(
        re.sub(rf"(?i) (?:did|does|do) (?={PERSON}\b)", " ", _OPENER.sub("", question.strip(), count=1))
    )


def as_event(clause: str) -> str:
    bare = " ".join(_FILLER.sub("", clause).split()).strip(" ?.,!")
    return _LEFT_HANGING.sub("", _WHO_DID.sub("", bare)).strip(" ,")


def shortened(text: str) -> str:
    """Within the encoder's length: first the small words go, and then what is repeated or comes last."""
    if len(text.split()) <= _MOST_WORDS:
        return text
    return " ".join([*dict.fromkeys(content_words(text) or text.split())][:_MOST_WORDS])


def things_in(text: str) -> tuple[str, ...]:
    """List the things that are named, such as "blue bowl", but none that the sentence only asks for."""
    words = re.findall(r"[^\W_]+(?:-[^\W_]+)*|[^\w\s]", re.sub(r"'s\b", " the", text.lower()))
    names = []
    for place in range(len(words)):
        if _may_start_a_name(words, place):
            is_subject = (
                place >= 2 and words[place - 2] in _BEFORE_A_SUBJECT and words[place - 1] in _DETERMINERS
            )
            name = _name_at(words[place:], is_subject)
            rest = words[place + len(name) :]
            if is_subject and words[place - 2] in ("do", "does", "did"):
                name = _without_its_verb(name, rest)
            is_asked_for = place == 3 and words[0] == "what" and rest[:1] == ["of"]  # "the price of"
            if name and _is_a_thing(name) and not is_asked_for:
                names.append(" ".join(name))
    return tuple(dict.fromkeys(names))


def is_verb(word: str) -> bool:
    """Tell whether it is a known verb, plain or inflected. The noun "container" is not one."""
    is_inflected = word.endswith(("ing", "ed", "s"))
    return word in _verbs() or (is_inflected and stem(word) in _verbs().values())


def _without_its_verb(subject: list[str], rest: list[str]) -> list[str]:
    # In "did the dog chase it?", the last word must be the verb, though no list has it.
    verb_comes_later = rest and (is_verb(rest[0]) or rest[0] in ("in", "with", "on"))
    return subject if verb_comes_later or len(subject) < 2 else subject[:-1]


def _is_a_thing(name: list[str]) -> bool:
    """Tell a thing: a "red top" is one and "the top" is not. Nor is "the red", though "the orange" is."""
    noun = name[-1].removesuffix("s")
    if len(name) > 1 and noun in ("top", "screen", "frame"):
        return True
    return noun not in _NOT_THINGS and (noun not in _COLOURS or name == ["orange"])


def _may_start_a_name(words: list[str], place: int) -> bool:
    # After "the", or as the bare object of "did I add", "after chopping" or "a cup of".
    before = words[max(0, place - 3) : place]
    if not before or words[place] in _DETERMINERS:
        return False
    if before[-1] in _DETERMINERS:
        return True
    if words[place].endswith("ing"):
        return False
    if before[-1] in _PARTICLES:
        before = before[:-1]
    *_, subject, verb = ["", "", *before]
    follows_a_verb = is_verb(verb) and (
        subject in _SUBJECTS or (verb.endswith("ing") and subject not in _DETERMINERS)
    )
    return (follows_a_verb and not is_verb(words[place])) or (verb == "of" and subject in _NOT_THINGS)


def _name_at(words: list[str], is_subject: bool) -> list[str]:
    name: list[str] = []
    for word, following in zip(words, [*words[1:], "?"], strict=True):
        if not name and word in ("first", "last", "other", "second", "same", "whole"):
            continue
        is_last = _ends_a_name(following)
        joins = (word == "and" and {*name[-1:], following} <= _COLOURS) or (word == "of" and not is_last)
        is_a_participle = word.endswith(("ing", "ed")) and (is_last or following in _DETERMINERS)
        follows_its_subject = is_subject or (name and A_PERSON.search(name[-1]))
        is_its_verb = is_a_participle or (follows_its_subject and (is_verb(word) or word.endswith("ing")))
        if name and joins and name[-1] not in _NOT_THINGS:
            name.append(word)
        elif (name and (_ends_a_name(word) or is_its_verb)) or (
            not name and not _opens_a_name(word, is_last)
        ):
            break
        else:
            name.append(word)
    return name


def _ends_a_name(word: str) -> bool:
    is_no_noun = word in _ADVERBS_AND_VERBS or word.endswith(("ally", "kly", "wly", "tly", "wards"))
    return word in FUNCTION_WORDS or is_no_noun or not word[0].isalnum()


def _opens_a_name(word: str, is_last: bool) -> bool:
    return (
        word == "can"
        or not _ends_a_name(word)
        or (word in ("open", "closed", "full", "flat") and not is_last)
    )


@cache
def _verbs() -> dict[str, str]:
    """Map each known verb to its stem."""
    verbs = files("vidloci.planning").joinpath("words/verbs.txt").read_text("utf-8").split()
    return {verb: stem(verb) for verb in verbs}
