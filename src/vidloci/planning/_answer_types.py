"""Which kind of answer a question wants, and the events that it sets side by side."""

import re
from collections.abc import Sequence

from vidloci.core import DETERMINER, content_words
from vidloci.planning._graph_rules import items_of
from vidloci.planning._phrases import AUXILIARY, PERSON, as_event, described, query_for, things_in
from vidloci.planning._plan import AnswerType, Event
from vidloci.planning._timing import NUMBERS
from vidloci.planning._wording import with_names

_VIDEO = r"(?:video|recording|clip|footage|file)"
_HOW_LONG = r"(?:for )?how (?:long|much time|many (?:seconds|minutes|hours))"
_LEFT = r"(?:leave|left|put|place|placed|set|drop|dropped|keep|kept|store|hang|hung|park|parked|last \w+)"
_STATE = r"(?:on|off|open|closed|shut|locked|unlocked|running|empty|full|lit|plugged in)"
# The first that matches the start of the question's main clause decides.
_SIGNS = {
    AnswerType.SUMMARY: r".*\b(?:summari[sz]e|(?:summary|overview|outline|recap) of"
    r"|(?:a|the) (?:summary|recap)\W*$)"
    r"|(?:list|give me|what (?:are|were)) the (?:main |key )?(?:steps"
    rf"|chapters)(?: (?:in|of) th\w+ {_VIDEO})?\W*$"
    rf"|(?:describe|outline|recap|walk me through) (?:the|this) (?:whole |entire )?{_VIDEO}"
    rf"|what (?:happens|happened|goes on|did {PERSON} do) (?:in|during|throughout) (?:the"
    rf"|this) (?:\w+ )?{_VIDEO}\W*$",
    AnswerType.TOPIC: rf"what (?:is|was) (?:the|this) (?:{_VIDEO}|talk|lecture|presentation|tutorial)"
    r" (?:\w+ly )?about\W*$",
    AnswerType.GAP: rf"{_HOW_LONG}\b.*\b(?:between .+ and|from .+ (?:to|until)|after .+ (?:did|was|were)) ",
    AnswerType.LENGTH: rf"{_HOW_LONG}\b(?! ago)|what (?:is|was) the (?:duration|length) of",
    AnswerType.TIMES: r"how (?:many (?:\w+ )?times|often)\b",
    AnswerType.END: r"when .*\b(?:(?<!the )finish|stop(?= \w+ing\b|\W*$)"
    r"|end(?=\W*$)|done(?= with|\W*$))",
    AnswerType.TIME: rf"when {AUXILIARY}\b|how long ago|(?:on )?(?:what|which) (?:day|date)\b"
    rf"|where (?:in th\w+ {_VIDEO}|does \w+ (?:mention|explain|talk|say|discuss|show))",
    AnswerType.RECORDINGS: rf"how many {_VIDEO}s\b",
    AnswerType.VIDEO: rf"(?:in |on )?(?:which|what) (?:of (?:the|my|these) )?{_VIDEO}s?\b(?! game)",
    AnswerType.SOUND: r"(?:what|which|was there|is there|did|can|could)\b.*\b(?:music|songs?|noises?"
    r"|sounds?(?! like)|tune)\b",
    AnswerType.QUOTE: r"what (?:did|does|do|was|were"
    r"|is) (?!.*\b(?:sign|label|slide|screen|text|note|display|\w*board|box)\b)"
    r".*\b(?:say|said|saying|tell|told|ask|asked|shout|reply|(?:talk|talking) about)\b",
    AnswerType.LAST_PLACE: rf"where (?:(?:did|have|had|has) (?:{PERSON} )?{_LEFT}\b|(?:is|are) (?:my|our) "
    r"|.*\b(?:end(?:ed)? up|last seen)\b|(?:is|are) .* now\W*$)",
    AnswerType.PLACE: r"where\b",
    AnswerType.COLOUR: r"(?:what|which) (?:(?:is|was|are|were) the )?colou?rs?\b",
    AnswerType.WRITING: r"(?:what|which) (?:(?:is|was) (?:the|its) )?(?:brand|title|price|number(?! of)"
    r"|name(?= (?:is|was) on)|written|(?:is|was) (?:written|printed))\b"
    r"|what (?:did|does) .* (?:say|read)\W*$|how much (?:is|was|did) .*\b(?:for|cost)\W*$",
    AnswerType.NUMBER: r"how many\b",
    AnswerType.ACTION: r"what (?:(?:is |was )?happen\w*|(?:did|does|do|was|were|is|are|am) "
    r"[\w -]+(?<! to) (?:do|doing)\b(?! with))",
    AnswerType.YES_OR_NO: rf"{AUXILIARY} .*(?: or |\b(?:leave|left|keep|kept) .* {_STATE}\b)"
    rf"|(?:is|are|was|were) (?!there|{PERSON})"
    rf"|did {PERSON} (?:(?:turn|switch)\w* (?:.* )?off|close|closed|shut|lock|locked|unplug)\b",
    AnswerType.PRESENCE: rf"{AUXILIARY}\b",
}
_KINDS = {wanted: re.compile(sign, re.I) for wanted, sign in _SIGNS.items()}
_FINAL_STATE = re.compile(
    rf"(?:did|have) {PERSON} (?:(?:leave|left|keep|kept) (?P<left>.+) {_STATE}"
    r"|(?:turn|switch)\w* (?:off (?P<off>.+)|(?P<turned>.+) off)"
    r"|(?:close|shut|lock|unplug)\w* (?P<thing>.+))\?",
    re.I,
)
_WHICH_FIRST = re.compile(
    r"(?:which|what|who)\b(?P<done>.*?) (?P<end>first|last|earlier"
    r"|later)\b(?P<more>[\w ]*?) ?[,:?-] *(?P<listed>.+ or .+)\?"
    rf"|{AUXILIARY} (?P<either>.+ or .+?) (?P<final_end>first|last)\?",
    re.I,
)
_IN_ORDER = re.compile(
    rf"in (?:what|which) order {AUXILIARY} (?P<done>.+?)(?::| these[:,]"
    rf"|(?= {DETERMINER} )) ?(?P<listed>.+ and .+|.+,.+)\?",
    re.I,
)
_BEFORE_OR_AFTER = re.compile(
    rf"{AUXILIARY} (?P<one>.+?) (?P<side>before or after|after or before|before|after) (?P<other>.+)\?", re.I
)
_BETWEEN = re.compile(
    r".*?\b(?:between (?P<a>.+?) and|from (?P<b>.+?) (?:to|until)"
    r"|after (?P<c>.+?),? (?:did|was|were)) (?P<end>.+)\?",
    re.I,
)
_STEPS = re.compile(
    rf"\b(\d\d?|{'|'.join(NUMBERS[1:])}) (?:steps?|parts?|points?|chapters?|sentences?|lines?)\b", re.I
)
_A_SEQUENCE = re.compile(
    r"\W*\b(?:first(?:ly)?|(?:and )?then|next|followed by|(?:and )?(?:finally|lastly))\b\W*", re.I
)
_ASKS_OF_THE_OPTIONS = re.compile(
    r"\b(?:which|what)\b.*\b(?:(?:first|last)(?! time| appear)|sequences?|order|of the following)\b", re.I
)
_ABOUT_A_LIBRARY = set(
    "videos recordings clips files folder library record recorded make made got total".split()
)
_MOST_EVENTS = 6


def answer_type_of(clause: str) -> AnswerType:
    return next((wanted for wanted, sign in _KINDS.items() if sign.match(clause)), AnswerType.DESCRIPTION)


def counts_all_recordings(question: str) -> bool:
    """Tell "how many videos did I record?" from "how many videos show a cat?"."""
    return set(content_words(question)) <= _ABOUT_A_LIBRARY


def steps_in(question: str) -> int | None:
    found = _STEPS.search(question)
    return (
        (int(found[1]) if found[1].isdigit() else NUMBERS.index(found[1].lower())) or None if found else None
    )


def thing_in_final_state(question: str) -> str | None:
    """Give the thing whose last appearance settles a question such as "did I turn the tap off?"."""
    found = _FINAL_STATE.fullmatch(question)
    return found and (found["left"] or found["off"] or found["turned"] or found["thing"])


def compared(question: str) -> tuple[AnswerType, tuple[Event, ...], str | None] | None:
    """Return a comparison's kind, the events, and the side that a yes would mean."""
    if answer_type_of(question) is AnswerType.GAP and (found := _BETWEEN.fullmatch(question)):
        return AnswerType.GAP, _pair(found["a"] or found["b"] or found["c"], found["end"]), None
    if found := _WHICH_FIRST.fullmatch(question):
        wants_first = (found["end"] or found["final_end"]).lower() in ("first", "earlier")
        done = described(f"what{found['done']}{found['more']}") if found["listed"] else ""
        events = _alternatives(done, re.split(r",? or |, ", found["listed"] or found["either"]))
        return AnswerType.FIRST if wants_first else AnswerType.LAST, events, None
    if found := _IN_ORDER.fullmatch(question):
        return AnswerType.ORDER, _alternatives(as_event(found["done"]), items_of(found["listed"])), None
    found = _BEFORE_OR_AFTER.fullmatch(question)
    if found and (" or " in found["side"] or answer_type_of(question) is AnswerType.PRESENCE):
        side = None if " or " in found["side"] else found["side"].lower()
        return AnswerType.IS_BEFORE, _pair(found["one"], found["other"]), side
    return None


def scenes_in(question: str, options: Sequence[str]) -> tuple[Event, ...]:
    """Return what the options describe, if the question asks which of those is shown, or in what order."""
    if not (options and _ASKS_OF_THE_OPTIONS.search(question)) or re.search("(?i)subtitle|caption", question):
        return ()
    steps = list(filter(content_words, _A_SEQUENCE.split(options[0])))
    scenes = steps if len(steps) > 1 else [] if any("," in each for each in options) else options
    return tuple(_event(each, each) for each in scenes[:_MOST_EVENTS] if content_words(each))


def _pair(one: str, other: str) -> tuple[Event, ...]:
    other = with_names(other, things_in(one))
    return _event(as_event(one), one), _event(as_event(other), other)


def _alternatives(done: str, listed: Sequence[str]) -> tuple[Event, ...]:
    """ "Did I cut the apple or the orange first?" says once what was done to both."""
    names = [as_event(each) for each in listed[:_MOST_EVENTS]]
    shared = re.match(rf"(?i)(.+?) (?={DETERMINER} )", names[0])
    if shared and all(re.match(rf"(?i){DETERMINER} ", name) for name in names[1:]):
        done = shared[1]
        names[0] = names[0][shared.end() :]
    done = re.sub(
        r"(?i)^.*\b(?:did|do) \w+ |\b(?:came|comes?|happened|appear\w*|one|do|use|see|visit)\b", "", done
    )
    return tuple(_event(name, f"{done} {name}".strip()) for name in names)


def _event(name: str, description: str) -> Event:
    things = things_in(description) or things_in(f"I see {name}")
    return Event(name, query_for(as_event(description) or description), things)
