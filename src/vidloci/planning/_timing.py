"""The words that place a question in time: "at 5:30", "the second time", and "after the bell rang"."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from vidloci.core import Span, content_words
from vidloci.planning._phrases import AUXILIARY

_AROUND_S = 2.0  # on each side of a time that is named
_JUST_BESIDE_S = 10.0
_COUNTING = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
_ORDINALS = {word: number for number, word in enumerate(_COUNTING, start=1)}
_ORDINALS |= {"last": -1, "final": -1, "second to last": -2, "second last": -2}
_ORDINAL = "|".join([*sorted(_ORDINALS, key=len, reverse=True), r"[1-9]\d*(?:st|nd|rd|th)"])
_NTH_TIME = re.compile(
    rf"\b(?:for )?(?:the )?({_ORDINAL}) (?:time|appearance|occurrence|sighting)\b(?: of| that)?", re.I
)
# As an adverb only: "where did I last see it", "what did I wipe first?", but not "the first shelf".
_NTH_ADVERB = re.compile(
    r"\b(?:I|we|he|she|they|it|you)\s+(first|last)\b(?!-)"
    r"|(?<!the )\b(first|last)(?=\s+(?:seen|appear|shown|used|come|show|after|before)|\s*\?|$)"
    r"|\b(first|last)(?= (?:thing|one|item|object)\b)|(?<=\bmy )(?:very )?(first|last)\b",
    re.I,
)
_UP_TO_THE_QUESTION = rf"(?:(?!\b(?:what|which|who|where|how|why) (?:\w+ )?(?:{AUXILIARY}\b|happen))[^,?])+"
_BEFORE_OR_AFTER = re.compile(
    r"(?:\b(?:just|right|immediately|shortly|straight)\s+)?\b(before|after"
    rf"|prior to)\s+({_UP_TO_THE_QUESTION})",
    re.I,
)
_IDIOMS = re.compile(r"\b(?:(?:look|chas|run|ran|nam)\w* after|before (?:and|or) after|one after)\b", re.I)

NUMBERS = "zero one two three four five six seven eight nine ten".split()
_UNITS_S = {"s": 1, "m": 60, "h": 3600}
_LENGTH = rf"(?:\d{{1,5}}(?:\.\d+)?|{'|'.join(NUMBERS)})[ -]?(?:seconds?|secs?|s|minutes?|mins?|hours?)\b"
_TIME = rf"(?:(?:\d{{1,3}}:)?\d{{1,3}}:[0-5]\d\b(?! ?[ap]\.?m\b)|{_LENGTH}(?: (?:and )?{_LENGTH})?)"
_OF_THE_VIDEO = r"(?: (?:of|in|into) (?:the|this) (?:video|recording|clip|footage))?"
_WINDOW = re.compile(
    rf"\b(?:(?:between|from) (?P<start>{_TIME}) (?:and|to|until) (?P<end>{_TIME})"
    rf"|(?:in|during|within|for) the (?P<edge>first|last|final) (?P<length>{_TIME}|minute\b|hour\b)"
    r"|(?P<just>just |right )?(?P<side>before|after|until|since) "
    rf"(?:the )?(?P<beside>{_TIME})(?: mark)?(?! of \w+ing)"
    rf"|(?:at|around|near) (?:about |around )?(?:the )?(?P<at>{_TIME})(?: mark| in\b(?=\W*$))?"
    rf"|(?P<into>{_TIME}) in(?=to\b|\W*$|,)(?:to the \w+)?"
    r"|(?:at|in|near|towards?) the (?:very )?(?P<part>start|beginning|end|middle(?= of the video))\b)",
    re.I,
)
_PARTS = {"start": (0, 1 / 3), "beginning": (0, 1 / 3), "middle": (1 / 4, 3 / 4), "end": (2 / 3, 1)}


@dataclass(frozen=True)
class Window:
    """The part of a video that a question is about."""

    start: float
    end: float
    unit: Literal["seconds", "seconds from the end", "shares"] = "seconds"
    is_given: bool = False
    """Whether the caller chose it, and not the question's words."""

    def span_in(self, duration_s: float) -> Span | None:
        """Return its span, or None if the video ends before it."""
        start_s, end_s = {
            "seconds": (self.start, self.end),
            "seconds from the end": (duration_s - self.end, duration_s - self.start),
            "shares": (self.start * duration_s, self.end * duration_s),
        }[self.unit]
        return (max(0, start_s), min(end_s, duration_s)) if start_s < duration_s else None


def take_window(text: str) -> tuple[str, Window | None]:
    """Return the text without its words of time, and the part that they name."""
    found = _WINDOW.search(text)
    after = re.sub(rf"(?i)^{_OF_THE_VIDEO}", "", text[found.end() :]) if found else ""
    if not found or (found["part"] and after.startswith(" of ")):  # "at the end of the table"
        return text, None
    rest = re.sub(r"^\W+| (?=[?,.])", "", " ".join((text[: found.start()] + after).split()))
    return rest, _window(
        found, reach_s=math.inf if content_words(rest) and not found["just"] else _JUST_BESIDE_S
    )


def _window(found: re.Match[str], reach_s: float) -> Window:
    if found["part"]:
        return Window(*_PARTS[found["part"].lower()], "shares")
    if found["start"]:
        start_s, end_s = sorted(map(_seconds, (found["start"], found["end"])))
        return Window(start_s, max(end_s, start_s + _AROUND_S))
    if found["edge"]:
        is_first = found["edge"].lower() == "first"
        return Window(0, max(_seconds(found["length"]), 1), "seconds" if is_first else "seconds from the end")
    time_s = _seconds(found["beside"] or found["at"] or found["into"])
    if not found["side"]:
        return Window(time_s - _AROUND_S, time_s + _AROUND_S)
    if found["side"].lower() in ("after", "since"):
        return Window(time_s, time_s + reach_s)
    return Window(time_s - reach_s, max(time_s, 1))


def _seconds(time: str) -> float:
    if ":" in time:
        return sum(int(part) * 60**place for place, part in enumerate(reversed(time.split(":"))))
    counts = re.findall(rf"(?:([\d.]+)|\b({'|'.join(NUMBERS)})|^)[ -]?(s(?!ix|even)|m|h)", time.lower())
    return sum((NUMBERS.index(word) if word else float(n or 1)) * _UNITS_S[unit] for n, word, unit in counts)


def take_ordinal(text: str, asks: bool) -> tuple[str, int, bool]:
    """Return the text without its "second time" or "last"; that as a number; and whether it counted times."""
    if found := _NTH_TIME.search(text):
        word = found[1]
        start, end = found.span()
    elif asks and (found := _NTH_ADVERB.search(text)) and found.lastindex:
        word = found[found.lastindex]
        start, end = found.span(found.lastindex)
    else:
        return text, 0, False
    rest = " ".join((text[:start] + text[end:]).split()).replace(" ?", "?")
    return rest, _ORDINALS.get(word.lower()) or int(word[:-2]), found.re is _NTH_TIME


def take_anchor(text: str) -> tuple[str, Literal["before", "after"], str] | None:
    """Return the text without its clause of time, the side that is wanted, and the event in the clause."""
    found = None if _IDIOMS.search(text) else _BEFORE_OR_AFTER.search(text)
    if not found:
        return None
    rest = " ".join((text[: found.start()] + text[found.end() :]).split()).replace(" ?", "?")
    return rest.lstrip(", "), "after" if found[1].lower() == "after" else "before", found[2].strip()
