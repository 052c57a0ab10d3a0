"""Turn a question into things to look for: from its English words alone, or by asking a VLM."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, cast

from vidloci.core import (
    AUXILIARIES,
    MOST_OBJECTS,
    QUESTION_WORDS,
    Cost,
    Pixels,
    content_words,
    log,
    object_phrases,
)
from vidloci.models import Reader
from vidloci.search._query import Grounding, Query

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
    r"(?:\b(?:just|right|immediately|shortly)\s+)?\b(before|after)\s+"
    r"((?:(?!\b(?:what|which|who|where|how|why) (?:\w+ )?(?:did|does|do|is|was|happen))[^,?])+)",
    re.I,
)
_IDIOMS = re.compile(r"\b(?:(?:look|chas|run|ran|nam)\w* after|before and after|one after)\b", re.I)
_WHOLE_VIDEO = re.compile(
    r"\b(?:summari[sz]e|summary of|(?:main|overall) (?:topic|theme|activity|goal|purpose)"
    r"|(?:whole|entire|throughout (?:the|this)) (?:video|recording|clip)"
    r"|(?:video|recording|clip) (?:mainly |mostly )?about\W*$)",
    re.I,
)
_OPENER = re.compile(
    rf"\b(?:(?:what|which)(?: colou?rs?| (?:kind|type|sort) of)?|how(?: many| much)?|who|where|when|why)"
    rf"(?: (?:{'|'.join(AUXILIARIES.split())}))?\b",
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
    asks = question.endswith("?") or first_word in QUESTION_WORDS.split()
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
        cost.count_call(reply.prompt_tokens)
        return object_phrases(re.sub(r"(?m)^[^:\n]*:|\d+[.)]", ",", reply.said))

    named = ask(*pictures, _TARGETS_PROMPT.format(question=question))
    if not named:
        log.warning("The grounder named no objects; using the question's own words")
    # The frames rarely show the moment asked about, and a small model describes them regardless.
    # What the question does not mention is therefore only a cue.
    asked = set(content_words(question))
    targets = tuple(name for name in named if asked & set(name.split())) or grounding.query.targets
    nearby = (*named, *ask(_CUES_PROMPT.format(targets=", ".join(targets))))
    cues = tuple(dict.fromkeys(name for name in nearby if name not in targets))[:MOST_OBJECTS]
    return with_objects(grounding, targets, cues)


def with_objects(grounding: Grounding, targets: tuple[str, ...], cues: tuple[str, ...]) -> Grounding:
    return replace(grounding, query=replace(grounding.query, targets=targets, cues=cues))


def describe(text: str) -> Query:
    """A question reads more like a caption without its opening words."""
    text = text.strip(" ,")
    if text.endswith("?"):
        text = " ".join(_OPENER.sub("", text, count=1).strip(" ?,").split()) or text
    return Query(text, object_phrases(text) or (text,))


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
