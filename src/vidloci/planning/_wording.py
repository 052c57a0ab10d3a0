"""Put a question in plain form: direct, one at a time, and without leaning on the one before."""

import re

from vidloci.core import DETERMINER, QUESTION_WORDS, clock, content_words
from vidloci.planning._phrases import A_PERSON, AUXILIARY, PERSON, described, things_in

_WH = rf"(?:{'|'.join(QUESTION_WORDS.split())})"
_POLITE = re.compile(
    r"^(?:(?:hey|hi|ok|okay|so|and|please|sorry|now)\b,? *)*"
    r"(?:(?:(?:can|could|would|do|did) you (?:please |happen to )?)?"
    r"(?:know|remember|recall|notice|see|check|tell(?: me)?|remind me(?: of)?|show me|find out"
    r"|work out)\b[,:]? +"
    r"|(?:any idea|i wonder|i (?:forget|forgot)|i (?:can't|cannot|don't) (?:remember|recall|know)"
    r"|i(?: would|'d)? (?:want|need|like) to know)\b[,:]? +)"
    rf"(?=(?:{_WH}|if|whether|{AUXILIARY}|the (?:colou?r|name|number))\b)",
    re.I,
)
_MISSING = r"i (?:(?:can't|cannot) find|am looking for|(?:have )?(?:lost|misplaced))"
_SPELLINGS = [
    (re.compile(pattern, re.I), plain)
    for pattern, plain in [
        (r"^(?:(?:hey|hi|ok|okay|please)\b,? +)+|,? please(?=\W*$)", ""),
        (rf"\b({_WH})'s\b", r"\1 is"),
        (rf"\b({_WH})'d\b", r"\1 did"),
        (r"\b(that|it)'s\b", r"\1 is"),
        (r"\b(i)'m\b", r"\1 am"),
        (r"\b(i|we)'ve\b", r"\1 have"),
        (r"\b(i|we)'d\b(?! like)", r"\1 had"),
        (r"\bdid l\b", "did I"),
        (r"\bthe very (?=first|last)", "the "),
        (r"\bat (?:some|one) point,? ?| at (?:some|one) point\b", ""),
        (r"^i (?:forget|have forgotten|can't remember) [^.?]+\. (?=\w+ (?!\w+ (?:it|that)\b))", ""),
        (r",? (?:once|when|after) i (?:was done|(?:had )?finished)(?: with (?:it|them))?(?=\?)", ""),
        (rf"(?<!than )(?<!\bat )\bonce (?={PERSON} |the )", "after "),
        (rf"^what was the (first|last) thing ({PERSON}) did\b", r"what did \2 do \1"),
        (r"\b(?:roughly|about|approximately) (?=how (?:long|many|often|much)\b)", ""),
        (r"\bhalf (?:a )?minute\b", "30 seconds"),
        (r"^when was it that ", "when did "),
        (rf"^{_MISSING} ([\w -]+)[.,] (where [\w ]*?)\b(?:it|them|they)\b", r"\2\1"),
        (
            r"^(?:i remember )?([^.?]+)\. (when|(?:for )?how long)(?: (?:was|is) (?:that|it))?\?$",
            r"\2 did \1?",
        ),
        (r"^(?:there was|i(?: had)? (?:put|left|saw)) something ([^.?]+)\. what was it\?", r"what was \1?"),
        (r"^(?:in |at )?(?:what|which) (?:location|place|spot)\b", "where"),
        (
            r"^(?:at )?(?:what time|(?:what|which) point(?: in the \w+)?)(?= (?:did|does|do|was|were)\b)",
            "when",
        ),
        (r"^whereabouts\b", "where"),
        (rf"^{_MISSING} ((?:my|our|the) [\w -]+)\W*$", r"where is \1?"),
        (r"^(?:have|did) you seen? ((?:my|our) [\w -]+)\W*$", r"where is \1?"),
        (r"^count (?:the (?:number of )?times|how many times) ", "how many times did "),
    ]
]
_INDIRECT = [
    (re.compile(pattern, re.I), direct)
    for pattern, direct in [
        (r"^the (colou?r|name|number)\b", r"what was the \1"),
        (r"^(?:if|whether) there (is|are|was|were)\b", r"\1 there"),
        (rf"^(?:if|whether) ({DETERMINER} .+?) (is|are|was|were)\b", r"\2 \1"),
        (r"^(?:if|whether)\b", "did"),
        (rf"^({_WH}(?: long| often| many times)?) ({PERSON}) (was|were|am|is|are)\b", r"\1 \3 \2"),
        (rf"^({_WH}(?: long| often| many times)?) ({PERSON})(?:'d|'ve| had| have)? ", r"\1 did \2 "),
        (rf"^({_WH}(?: long| colou?r)?) ({DETERMINER} [\w -]+?) (is|are|was|were)\b", r"\1 \3 \2"),
    ]
]
_ASKS = re.compile(
    rf"(?:(?:in|at|on|for|to) )?{_WH}\b|{AUXILIARY} (?:{PERSON}|{DETERMINER}|there|it)\b", re.I
)
_NEXT_QUESTION = re.compile(
    rf"(?<=\?) +(?:and )?(?={_WH} |{AUXILIARY} )"
    rf"|,? and (?=(?:{_WH}(?: \w+){{0,2}}? {AUXILIARY}|did {PERSON}) )",
    re.I,
)
_TWO_THINGS = re.compile(
    rf"(where (?:is|are|was|were|did \w+ (?:leave|put))|what colou?rs? (?:is|are|was|were)) "
    rf"({DETERMINER} [\w -]+?),? and ({DETERMINER} [\w -]+)\?",
    re.I,
)
_MOST_PARTS = 4
_WANTS_WORDS = re.compile(
    r"(?:summari[sz]e|describe|explain|outline|tell|list|say|(?:name|read|count) (?:the|all))\b|\u00bf", re.I
)
_ANOTHER_THING = re.compile(
    rf"(?:(?:and |but )?(?:what|how) about|and) (?P<it>{DETERMINER} [\w -]+)\W*", re.I
)
_IT = re.compile(
    r"\b(?:it(?! take\b)|them|(?:this|that) one|those)\b|\bthey(?= (?:on|in|hanging|lying)\b|\W*$)", re.I
)
_ITS = re.compile(r"\bits\b", re.I)
_SOMEONE = re.compile(r"\b(?:he|she|him)\b", re.I)
_BESIDE_THAT = re.compile(
    r"\b(?:(before|after) (?:that|this|then)|(next|then|afterwards?|beforehand|before|after))(?=\W*$)"
    r"|^(?:(before|after) (?:that|this)|(then))\b,? *",
    re.I,
)
_THAT_EVENT = re.compile(
    r"^(?P<opening>when|how long|how often|how many times|in which video|which video|where) "
    rf"(?:(?:was|is) (?:that|this)|did (?:that|this) (?:happen|take|last|go on)|did it (?:happen|take|last)"
    rf"|did {PERSON} do (?:that|it|this))(?: for| in)?\W*$",
    re.I,
)
_AT_THAT_TIME = re.compile(
    r" (?:at (?:that|the) (?:time|point|moment)|there|while doing (?:so|that))(?=\W*$)", re.I
)


def plain(question: str) -> str:
    """Direct, without courtesies, and with a question mark if it asks something."""
    text = " ".join(question.translate({0x2019: "'", 0x2018: "'", 0x201C: '"', 0x201D: '"'}).split())
    if polite := _POLITE.match(text):
        text = text[polite.end() :]
        for pattern, direct in _INDIRECT:
            text, changed = pattern.subn(direct, text)
            if changed:
                break
    for pattern, spelling in _SPELLINGS:
        text = pattern.sub(spelling, text)
    is_one_sentence = not re.search(r"[.!] \w", text)
    return text.rstrip(" .!?") + "?" if _ASKS.match(text) and is_one_sentence else text or question


def is_question(text: str) -> bool:
    """Tell whether it wants an answer, and not only the moments that it describes."""
    return plain(text).endswith(("?", "\uff1f")) or bool(_WANTS_WORDS.match(text.strip()))


def parts_of(question: str) -> list[str]:
    """Return each of the questions that are asked at once. A later one may lean on the one before."""
    text = plain(question)
    if both := _TWO_THINGS.fullmatch(text):
        return [f"{both[1]} {both[2]}?", f"{both[1]} {both[3]}?"]
    parts = [part.rstrip(",?") + "?" for part in _NEXT_QUESTION.split(text)]
    stand_alone = all(_ASKS.match(part) for part in parts) and content_words(parts[0])
    return parts if 1 < len(parts) <= _MOST_PARTS and stand_alone and '"' not in text else [question]


def is_about_another_thing(question: str) -> bool:
    """Tell whether a follow-up asks the earlier question of something else, as "What about the cat?" does."""
    return bool(_ANOTHER_THING.fullmatch(question.strip()))


def follow_up(question: str, earlier: str, answered: str | None, time_s: float | None) -> str:
    """Write the question out, with what "it", "that" and "then" stand for. One that needs none is unchanged.

    `answered` is what the earlier question got, if it got anything, and `time_s` is when that was seen.
    """
    earlier = plain(earlier)
    things = things_in(earlier)
    if (other := _ANOTHER_THING.fullmatch(question.strip())) and things:
        named = rf"(?:{DETERMINER} |that |some )?{re.escape(things[0])}"
        return re.sub(named, lambda _: other["it"], earlier, count=1, flags=re.I)
    text = plain(re.sub(r"(?i)^(?:and|so|but|ok|okay)\b,? +", "", question.strip()))
    if re.fullmatch(r"(?i)(?:for )?(?:when|where|how long|how often|how many times)(?: for)?\?", text):
        text = re.sub(r"(?i)^for | for\b", "", text[:-1]) + " was that?"
    event = _event_of(earlier)
    if asks := _THAT_EVENT.match(text):
        return f"{asks['opening'].capitalize()} {_as_asked(earlier)}?"
    asks_for_a_thing = re.match(r"(?i)(?:what|which|who)\b(?! colou?r)", earlier) and answered
    subjects = (*(things_in(f"the {answered}")[:1] if asks_for_a_thing else ()), *things)
    leans_on_a_thing = not things_in(re.split(r"(?i)\b(?:it|them|he|she|him)\b", text)[0])
    filled = with_names(text, subjects) if leans_on_a_thing else text
    if subjects and not things_in(_ITS.sub("", text)):
        filled = _ITS.sub(f"the {subjects[0]}'s", filled)
    if beside := _BESIDE_THAT.search(filled):
        side = "before" if beside[beside.lastindex or 0].lower().startswith("before") else "after"
        rest = (filled[: beside.start()] + filled[beside.end() :]).strip(" ?,.")
        rest = rest if _ASKS.match(rest) and rest.lower() != "what" else "What happened"
        when = event or (None if time_s is None else clock(time_s))
        return f"{rest} {side} {when}?" if when else question
    filled, at_that_time = _AT_THAT_TIME.subn("", filled)
    only_leans = filled != text and not content_words(text) and not re.match("(?i)where|when", text)
    if event and (at_that_time or only_leans):
        return f"{filled.rstrip('?')} when {event}?"
    if at_that_time and time_s is not None:
        return f"{filled.rstrip('?')} at {clock(time_s)}?"
    return question if filled == text else filled


def with_names(text: str, things: tuple[str, ...]) -> str:
    """Put the first of the things in place of "it", and the first person in place of "she"."""
    if not things:
        return text
    person = next(filter(A_PERSON.search, things), None)
    thing = next((each for each in things if not A_PERSON.search(each)), things[0])
    text = _IT.sub(f"the {thing}", text, count=1)
    return _SOMEONE.sub(f"the {person}", text, count=1) if person else text


def _event_of(question: str) -> str | None:
    """ "I open the door", from a question about that. None if it was about a time beside some event."""
    if re.search(r"(?i)\b(?:before|after)\b", question):
        return None
    done = re.match(
        r"(?i)(?:(?:when|where|how long|how many times|how often) )?(?:did|do|does) (.+)\?", question
    )
    return done[1] if done else None


def _as_asked(question: str) -> str:
    """Return the question without its question word: "did I open the door"."""
    found = re.search(rf"(?i)\b{AUXILIARY} .+?(?=\W*$)", question)
    return found[0][0].lower() + found[0][1:] if found else f"was {described(question)}"
