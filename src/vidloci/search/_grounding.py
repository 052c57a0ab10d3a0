"""Turn a question into things to look for: from its English words alone, or by asking a VLM."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal, cast

from vidloci.core._progress import log
from vidloci.core._types import Cost, Pixels
from vidloci.models._reader import Reader
from vidloci.search._query import Grounding, Query

_MOST_OBJECTS = 4
_AUXILIARIES = "is are was were am be been being do does did has have had can could will would should"
_QUESTION_WORDS = "what which who whom whose where when why how"
_FUNCTION_WORDS = frozenset(
    f"""{_AUXILIARIES} {_QUESTION_WORDS} a an the this that these those some any each other another i me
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
_ORDINALS = {
    word: number
    for number, word in enumerate(
        ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"], 1
    )
} | {"last": -1, "final": -1, "second to last": -2, "second last": -2}
_ORDINAL = "|".join([*sorted(_ORDINALS, key=len, reverse=True), r"[1-9]\d*(?:st|nd|rd|th)"])
_NTH_TIME = re.compile(
    rf"\b(?:for )?(?:the )?({_ORDINAL}) (?:time|appearance|occurrence|sighting)\b(?: of| that)?", re.I
)
# As an adverb only: "where did I last see it", "what did I wipe first?", but not "the first shelf".
_NTH_ADVERB = re.compile(
    r"\b(?:I|we|he|she|they|it|you)\s+(first|last)\b(?!-)|\b(first|last)(?=\s+(?:seen|appear|shown|used)|\s*\?|$)",
    re.I,
)
_BEFORE_OR_AFTER = re.compile(
    r"(?:\b(?:just|right|immediately|shortly)\s+)?\b(before|after)\s+([^,?]+)", re.I
)
_IDIOMS = re.compile(r"\b(?:(?:look|chas|run|ran|nam)\w* after|before and after|one after)\b", re.I)
_WHOLE_VIDEO = re.compile(
    r"\b(?:summari[sz]e|summary of|overall|throughout|main (?:topic|theme|activity|goal|purpose)"
    r"|(?:whole|entire) (?:video|recording|clip)|(?:video|recording|clip) (?:mainly |mostly )?about\W*$)",
    re.I,
)
_OPENER = re.compile(
    rf"\b(?:(?:what|which)(?: colou?rs?| (?:kind|type|sort) of)?|how(?: many| much)?|who|where|when|why)"
    rf"(?: (?:{'|'.join(_AUXILIARIES.split())}))?\b",
    re.I,
)

_TARGETS_PROMPT = (
    "Someone asks about this video: {question}\nName the objects one must see to answer, with commas."
)
_CUES_PROMPT = "Name up to three things usually found near: {targets}. Use commas."


def ground_from_text(question: str, with_relations: bool = True) -> Grounding:
    if not with_relations:
        return Grounding(describe(question))
    if _WHOLE_VIDEO.search(question):
        return Grounding(describe(question), "whole")
    first_word = question.split()[0].lower()
    asks = question.endswith("?") or first_word in _QUESTION_WORDS.split()
    timed = (asks or first_word in ("before", "after", "just", "right")) and not _IDIOMS.search(question)
    rest, ordinal = _take_ordinal(question, asks)
    if timed and (found := _BEFORE_OR_AFTER.search(rest)) and content_words(found[2]):
        relation = cast(Literal["before", "after"], found[1].lower())
        subject = rest[: found.start()] + rest[found.end() :]
        # In "what did I do first after lunch?", first only repeats that the moment is the nearest one.
        anchor_ordinal = ordinal if _NTH_TIME.search(question) else 0
        return Grounding(describe(subject), relation, describe(found[2]), anchor_ordinal)
    if ordinal and content_words(rest):
        return Grounding(describe(rest), "nth", ordinal=ordinal)
    return Grounding(describe(question))


def ground_with_vlm(
    grounding: Grounding, question: str, pictures: Sequence[Pixels], reader: Reader, cost: Cost
) -> Grounding:
    """The paper's grounding. Small models answer in prose, so objects are picked out of any text."""

    def ask(*prompt: str | Pixels) -> tuple[str, ...]:
        reply = reader.write(prompt, max_tokens=32)
        cost.reader_calls += 1
        cost.prompt_tokens += reply.prompt_tokens
        return object_phrases(re.sub(r"(?m)^[^:\n]*:|\d+[.)]", ",", reply.text))

    named = ask(*pictures, _TARGETS_PROMPT.format(question=question))
    if not named:
        log.warning("The grounder named no objects; using the question's own words")
    # The frames rarely show the moment asked about, and a small model describes them regardless.
    # What the question does not mention is therefore only a cue.
    asked = set(content_words(question))
    targets = tuple(name for name in named if asked & set(name.split())) or grounding.query.targets
    nearby = (*named, *ask(_CUES_PROMPT.format(targets=", ".join(targets))))
    cues = tuple(dict.fromkeys(name for name in nearby if name not in targets))[:_MOST_OBJECTS]
    return with_objects(grounding, targets, cues)


def with_objects(grounding: Grounding, targets: tuple[str, ...], cues: tuple[str, ...]) -> Grounding:
    return replace(grounding, query=replace(grounding.query, targets=targets, cues=cues))


def describe(text: str) -> Query:
    """A question reads more like a caption without its opening words."""
    text = text.strip(" ,")
    if text.endswith("?"):
        text = " ".join(_OPENER.sub("", text, count=1).strip(" ?,").split()) or text
    return Query(text, object_phrases(text) or (text,))


def content_words(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", text.casefold()) if _is_content(word)]


def object_phrases(text: str) -> tuple[str, ...]:
    """Runs of words between function words and punctuation: near enough to noun phrases for a detector."""
    words = re.findall(r"[^\W_]+(?:-[^\W_]+)*|[^\w\s]|\n", text.casefold())
    runs = [list(run) for content, run in groupby(words, _is_content) if content]
    nouns = [run for run in runs if len(run) > 1 or not run[0].endswith(("ing", "ed"))] or runs
    return tuple(dict.fromkeys(" ".join(run[-3:]) for run in nouns))[:_MOST_OBJECTS]


def _is_content(word: str) -> bool:
    return word[0].isalnum() and word not in _FUNCTION_WORDS and word not in _ABSTRACT_WORDS


def _take_ordinal(question: str, asks: bool) -> tuple[str, int]:
    if found := _NTH_TIME.search(question):
        word, (start, end) = found[1], found.span()
    elif asks and (found := _NTH_ADVERB.search(question)) and found.lastindex:
        word, (start, end) = found[found.lastindex], found.span(found.lastindex)
    else:
        return question, 0
    return " ".join((question[:start] + question[end:]).split()), _ORDINALS.get(word.lower()) or int(
        word[:-2]
    )
