"""A capable reader sees the frames together, and says itself when they do not settle the question."""

import re
from collections.abc import Sequence

from vidloci.core import Cost, Note, ReaderConfig, object_in
from vidloci.models import Prompt, Reader, object_schema
from vidloci.planning import Plan
from vidloci.qa._answer import Answer, Status, declined
from vidloci.qa._listening import listener
from vidloci.search import SearchResult

_RULES = (
    "These frames are the best that a search of the video found. The question may take for granted something "
    "that is not there. Go only by what you are shown, and use only the times that are written above.\n"
)
_IN_WORDS = 'Reply in one short sentence. If this does not settle it, write "I can\'t tell." and say why.'
_IN_JSON = (
    'Reply in JSON. "can_tell" is false if this does not settle it. '
    '"answer" is one short sentence: the answer, or else why there is none.'
)
_SCHEMA = object_schema(can_tell={"type": "boolean"}, answer={"type": "string"})
_CANNOT_TELL = re.compile(r"\W*I (?:can\Wt|cannot|can not) (?:tell|say|determine|answer)\b[\s.,:;]*", re.I)


def ask_or_decline(
    reader: Reader,
    config: ReaderConfig,
    plan: Plan,
    context: Prompt,
    found: SearchResult,
    shown: Sequence[float],
    cost: Cost,
) -> Answer:
    form = _IN_JSON if config.backend == "openai" else _IN_WORDS
    reply = reader.write(
        [*context, f"{_RULES}{plan.question}\n{form}"], on_words=listener().wrote, schema=_SCHEMA
    )
    cost.count_call(reply.prompt_tokens)
    can_tell, words = _read(reply.said)
    if not can_tell:
        return declined(words[:1].upper() + words[1:], found, tuple(shown), reply.model)
    status: Status = "ok" if words else "unparsed"
    if reply.cut_off:
        note = f"the reply was cut off after {config.max_tokens} tokens; raise max_tokens to see the rest"
        found = found.with_notes(Note(note, "reply"))
    return Answer(
        answer=words, status=status, shown=tuple(shown), search=found, reply=reply.text, model=reply.model
    )


def _read(said: str) -> tuple[bool, str]:
    """Some servers ignore a schema, so plain words count too. JSON that is broken gives no words."""
    fields = object_in(said)
    can_tell = True
    if fields and "answer" in fields:
        can_tell = str(fields.get("can_tell")).lower() != "false"
        said = str(fields["answer"] or "").strip()
    elif re.match(r"(?:```\w*\s*)?\{", said):
        return True, ""
    denial = _CANNOT_TELL.match(said)
    return (False, said[denial.end() :]) if denial else (can_tell, said)
