"""A capable language model writes the plan itself, in any language and whatever the phrasing."""

import json
from dataclasses import replace
from typing import Any

from vidloci.core import Cost, Grounding, content_words, log, object_in
from vidloci.models import Reader, object_schema
from vidloci.planning._phrases import query_for
from vidloci.planning._plan import AnswerType, Event, Plan

_KINDS = "\n".join(f"  {answer_type.name.lower()}: {answer_type.value}" for answer_type in AnswerType)
_PROMPT = f"""Plan how to answer a question about a video that you cannot see. Write in English, as JSON with:
kind: what is wanted. One of
{_KINDS}
look_for: a short caption of the frame that would answer it, or "" if only the time says which frame that is.
things: up to three objects or people that the question takes to be in the video.
side: "before" or "after" if the frame lies on that side of another event, or else "".
other_event: a short caption of that event, or "".
appearance: 1 for the first time that it happens, 2 for the second, -1 for the last, or 0 for any.
events: for gap, first, last, order and is_before, a short caption of each event in turn, or else [].
The question, as a JSON string: """
_TEXTS = {"type": "array", "items": {"type": "string"}}
_SCHEMA = object_schema(
    kind={"type": "string", "enum": [answer_type.name.lower() for answer_type in AnswerType]},
    look_for={"type": "string"},
    things=_TEXTS,
    side={"type": "string", "enum": ["before", "after", ""]},
    other_event={"type": "string"},
    appearance={"type": "integer"},
    events=_TEXTS,
)
_COMPARES = (AnswerType.GAP, AnswerType.FIRST, AnswerType.LAST, AnswerType.ORDER, AnswerType.IS_BEFORE)


def plan_by_model(ruled: Plan, llm: Reader, cost: Cost) -> Plan:
    """Times, tracks and the graph stay as the rules read them. So does the rest if the reply is no plan."""
    reply = llm.write([_PROMPT + json.dumps(ruled.question, ensure_ascii=False)], schema=_SCHEMA)
    cost.count_call(reply.prompt_tokens)
    try:
        return _filled(ruled, object_in(reply.said))
    except (AttributeError, KeyError, TypeError, ValueError):
        log.warning("%s wrote no plan, so the question is read by rules", reply.model)
        return ruled


def _filled(ruled: Plan, fields: Any) -> Plan:
    answer_type = AnswerType[fields["kind"].upper()]
    events = tuple(Event(each, query_for(each), ()) for each in map(str.strip, fields["events"]) if each)
    is_a_pair = answer_type in (AnswerType.GAP, AnswerType.IS_BEFORE)
    if answer_type in _COMPARES and (len(events) < 2 or (is_a_pair and len(events) > 2)):
        raise ValueError("it must name the events")
    query = query_for(fields["look_for"] or "a scene", ruled.grounding.query.quoted)
    ordinal = int(fields["appearance"])
    grounding = Grounding(query, "nth" if ordinal else None, ordinal=ordinal, tracks=ruled.grounding.tracks)
    if fields["side"] in ("before", "after") and fields["other_event"]:
        quoted = ruled.grounding.anchor.quoted if ruled.grounding.anchor else ""
        anchor = query_for(fields["other_event"], quoted)
        grounding = replace(grounding, relation=fields["side"], anchor=anchor)
    elif answer_type in (AnswerType.SUMMARY, AnswerType.TOPIC) or not (
        content_words(query.text) or query.quoted
    ):
        grounding = replace(grounding, relation="whole")
    return replace(
        ruled,
        grounding=grounding,
        steering=grounding,
        answer_type=answer_type,
        things=tuple(filter(None, map(str.strip, fields["things"]))),
        events=events
        if answer_type in _COMPARES and not ruled.options
        else ruled.events * bool(ruled.options),
        needs_speech=answer_type is AnswerType.QUOTE,
        is_english=True,
    )
