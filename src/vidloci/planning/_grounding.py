"""What a search should look for, and when: from a question's English words, or by asking a model."""

import re
from dataclasses import replace
from typing import Literal

from vidloci.core import (
    AUXILIARIES,
    MOST_OBJECTS,
    QUESTION_WORDS,
    Config,
    Cost,
    Grounding,
    Pixels,
    Query,
    Request,
    VidlociError,
    content_words,
    log,
    object_phrases,
)
from vidloci.library import Recording
from vidloci.models import Models
from vidloci.planning._plan import Plan

_COUNTING = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
_ORDINALS = {word: number for number, word in enumerate(_COUNTING, start=1)}
_ORDINALS |= {"last": -1, "final": -1, "second to last": -2, "second last": -2}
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


def ground(question: str) -> Grounding:
    if _WHOLE_VIDEO.search(question):
        return Grounding(query_for(question), "whole")
    first_word = question.partition(" ")[0].lower()
    asks = question.endswith("?") or first_word in QUESTION_WORDS.split()
    may_be_timed = (asks or first_word in ("before", "after", "just", "right")) and not _IDIOMS.search(
        question
    )
    rest, ordinal = _take_ordinal(question, asks)
    found = _BEFORE_OR_AFTER.search(rest)
    if may_be_timed and found and content_words(found[2]):
        relation: Literal["before", "after"] = "before" if found[1].lower() == "before" else "after"
        subject = rest[: found.start()] + rest[found.end() :]
        # In "what did I do first after lunch?", first only repeats that the moment is the nearest one.
        anchor_ordinal = ordinal if _NTH_TIME.search(question) else 0
        return Grounding(query_for(subject), relation, query_for(found[2]), anchor_ordinal)
    if ordinal and content_words(rest):
        return Grounding(query_for(rest), "nth", ordinal=ordinal)
    return Grounding(query_for(question))


def query_for(text: str) -> Query:
    """A question reads more like a caption without its opening words."""
    text = text.strip(" ,")
    if text.endswith("?"):
        text = " ".join(_OPENER.sub("", text, count=1).strip(" ?,").split()) or text
    return Query(text, object_phrases(text) or (text,))


def _take_ordinal(question: str, asks: bool) -> tuple[str, int]:
    """The question without its "second time" or "last", and that as a number."""
    if found := _NTH_TIME.search(question):
        word = found[1]
        start, end = found.span()
    elif asks and (found := _NTH_ADVERB.search(question)) and found.lastindex:
        word = found[found.lastindex]
        start, end = found.span(found.lastindex)
    else:
        return question, 0
    rest = " ".join((question[:start] + question[end:]).split())
    return rest, _ORDINALS.get(word.lower()) or int(word[:-2])


class Grounder:
    """`source` is where the objects to look for come from: none, text, given or vlm.

    Without `reads_time`, words such as "before" and "last" are only part of the description.
    """

    def __init__(self, source: str, reads_time: bool, config: Config, models: Models) -> None:
        self._objects = {
            "none": self._whole_question,
            "text": lambda query, *_: query,
            "given": self._given_objects,
            "vlm": self._objects_from_model,
        }[source]
        self._reads_time = reads_time
        self._config = config
        self._models = models

    def ground(self, plan: Plan, request: Request, recording: Recording, cost: Cost) -> Plan:
        request = replace(request, question=" ".join(request.question.split()))
        grounding = plan.grounding if self._reads_time else Grounding(query_for(request.question))
        query = self._objects(grounding.query, request, recording, cost)
        clock = request.period and recording.clock
        within = (
            clock.span_of(request.period, recording.video.duration_s) if clock and request.period else None
        )
        return replace(plan, grounding=replace(grounding, query=query, photo=request.photo, within=within))

    def _whole_question(self, query: Query, request: Request, recording: Recording, cost: Cost) -> Query:
        return replace(query, text=request.question)

    def _given_objects(self, query: Query, request: Request, recording: Recording, cost: Cost) -> Query:
        if not request.targets:
            raise VidlociError(f"grounding=given: the question '{request.question}' has no 'targets'")
        return replace(query, targets=request.targets, cues=request.cues)

    def _objects_from_model(self, query: Query, request: Request, recording: Recording, cost: Cost) -> Query:
        """The paper's grounding."""
        role = self._config.grounder

        def ask(*prompt: str | Pixels) -> tuple[str, ...]:
            reply = self._models.open(role).write(prompt, max_tokens=32)
            cost.count_call(reply.prompt_tokens)
            # Small models answer in prose or in numbered lists, so objects are picked out of any text.
            return object_phrases(re.sub(r"(?m)^[^:\n]*:|\d+[.)]", ",", reply.said))

        video = recording.video
        frames = video.stream(video.spread(self._config.search.grounding_frames), role.max_side, cost)
        named = ask(*(frame.pixels for frame in frames), _TARGETS_PROMPT.format(question=request.question))
        if not named:
            log.warning("The grounder named no objects; using the question's own words")
        # The frames rarely show the moment asked about, and a small model describes them regardless.
        # What the question does not mention is therefore only a cue.
        asked = set(content_words(request.question))
        targets = tuple(name for name in named if asked & set(name.split())) or query.targets
        nearby = (*named, *ask(_CUES_PROMPT.format(targets=", ".join(targets))))
        cues = tuple(dict.fromkeys(name for name in nearby if name not in targets))
        return replace(query, targets=targets, cues=cues[:MOST_OBJECTS])
