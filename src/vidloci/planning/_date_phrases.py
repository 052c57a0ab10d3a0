"""Find the phrases of a question that speak of clock time, whether or not they can be read.

A phrase takes in every neighbouring word of time, so that no part of one is ever read for the whole.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from vidloci.core import FUNCTION_WORDS

MONTHS = "january february march april may june july august september october november december".split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty""".split()
ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth""".split()

_MONTH_NAME = rf"(?:{'|'.join([*MONTHS, 'sept', *(name[:3] for name in MONTHS)])})"
MONTH = rf"{_MONTH_NAME}\b"
WEEKDAY = rf"(?:{'|'.join([*WEEKDAYS, 'tues', 'weds', 'thurs?', *(name[:3] for name in WEEKDAYS)])})\b"
YEAR = r"(?:19|20)\d\d"
PART = r"(?:morning|afternoon|evening|night)"
_WEEKDAYS = rf"(?:{'|'.join(WEEKDAYS)})s"
_ZONE = r"(?:utc|gmt|[ecmp][sd]t|ces?t|bst|(?-i:[A-Z]{1,2}[SD]T|[A-Z][a-z]+ time))"
_NEAR = r"(?:yesterday|today|tonight|tomorrow|recently|lately)"
_UNIT = r"(?:day|week|weekend|weekday|fortnight|month|quarter|year|decade)s?"
_SEASON = r"(?:spring|summer|autumn|fall|winter|q[1-4]|christmas|xmas|easter|halloween|thanksgiving|new year)"
_ORDINAL = rf"(?:\d\d?(?:st|nd|rd|th)|{'|'.join(ORDINALS)}|thirtieth)"
_NUMBER = rf"(?:\d{{1,4}}(?:\.\d)?|{'|'.join(NUMBERS)}|(?:thir|for|fif|six|seven|eigh|nine)ty|hundred)"
_COUNT = rf"(?:{_ORDINAL}|{_NUMBER}|an?|few|couple|several|some|many|half)"
_CLOCK = rf"(?:{_NUMBER}(?:[:.]\d\d){{0,2}} ?(?:[ap]\.m\.?|[ap]m|o'clock)|noon|midday|midnight)"
_FIGURES = r"\d{1,4}(?:[-./:th]\d{1,4}){1,7}z?"
_DATE = rf"""(?:{YEAR}[-./]?\d\d[-./]?\d\d|{YEAR}[-./]\d\d?[-./]\d
   |\d\d?[-./]\d\d?[-./]{YEAR}|\d\d?[-/]\d\d?[-/]\d\d\b)"""
_LEAD = r"(?:on|in|from|during|since|until|till|before|after|between|throughout)"
_WHICH = r"(?:this|last|past|next|previous|other|every|each)"
_SHARE = r"(?:start|beginning|middle|end|rest|part|(?:first |second )?half)"
_ROUGHLY = rf"(?:early|late|mid|earlier|later|pre|post|{_SHARE} of|this time)"
_TO = r"(?:to|through|thru|until|till|and|or)"


def pattern(lines: str) -> re.Pattern[str]:
    """Compiles a pattern that is written over several lines. Unlike with `re.VERBOSE`, its spaces count."""
    return re.compile(re.sub(r"\n *", "", lines), re.IGNORECASE)


# These words mostly mean something else, so they count only where a date would have them.
_OTHER_SENSES = pattern(
    rf"""(?P<in_a_date>
        \b(?:in|of|from|since|until|till|during|before|after|between|{_ROUGHLY}|{_ORDINAL}|\d+)
            [ -](?:may|march|mar)\b(?! (?:be|have|not)\b)(?: {_TO} (?:may|march)\b)?
       |\b{MONTH} {_TO} (?:may|march)\b
       |\b(?:may|march|mar)(?=\.? (?:of |the )?\d| {_TO} {MONTH}| {_ORDINAL})
       |(?<!the )\blast (?:may|march)\b
       |(?<=\w )(?-i:May|March)\b
       |\b(?:sat|sun|wed)(?=[.,]? (?:{_COUNT} (?:of )?{MONTH}|{MONTH} \d|{_DATE}|{PART}))
       |\b(?:on|last|since|from|to) (?-i:Sat|Sun|Wed)\b
       |\bon (?:sat|sun|wed)(?!\W*\w)
       |\b(?:last|this|in|in the) (?:spring|fall)\b
    )|\b(?:may|march|mar|sat|sun|wed|spring|fall)\b|"[^"]*"|\u201c[^\u201c\u201d]*\u201d"""
)
# A number is a word of time only beside a word that it can count or date, so "bus 42" stays as it is.
_WORD = rf"""(?:
    (?:{MONTH}\.?|{WEEKDAY}|week),? (?:'?\d\d?|{_ORDINAL}|twenty|thirty)
        (?![:.]\d|[-/]\d+[-/]| (?:of )?{MONTH}| ?[ap]\.?m\b| {_UNIT})
   |(?:{_COUNT}(?:[ -]{_TO}| of)?(?: the)?[ -]{{1,3}}){{0,6}}
        (?:{MONTH}(?:\.(?= \d))?|{WEEKDAY}|{_UNIT}|{_CLOCK}|hours?|(?:second|minute|while)s?(?= ago))
   |{_FIGURES}|{_DATE}|{YEAR}s?|\d\d?{_MONTH_NAME}\d+|the (?:{_ORDINAL}|'?\d0s)
   |{_WEEKDAYS}|{PART}s?|{_NEAR}|{_SEASON}
   |ago|before last|eve|{_ZONE}
)(?:'s)?(?!\w)"""
# These words change what the time after them means.
_TURN = r"""(?:not|except|excluding|without|besides|apart|up(?= [ut])|ever(?= since)|starting|beginning|ending
   |outside|following|preceding|ahead|back as|at least|at most
   |(?:other|earlier|later|more|less|older|newer) than)"""
# A phrase is an opening, and then words of time with only small words between them.
_OPENING = rf"""
    (?:{_TURN} )?
    (?:(?:(?:on|in) or {_LEAD}|{_LEAD}|at|over|within|of|as of|(?:up|prior) to|through(?! {_NEAR}| last)) )?
    (?:(?:around|about|by|circa) (?!{_NEAR}|this|last))?
    (?:(?:the|all|{_WHICH}|{_ROUGHLY})[ -]){{0,4}}"""
_JOINT = rf"(?:[ ,()-]|\b(?:{_LEAD}|{_TO}|{_WHICH}|{_ROUGHLY}|the|of|at|about|around|but|not|except)\b)"
_LAST_NUMBER = rf"""(?:
    [ ](?:at|{_TO}|{_LEAD}|around|about) (?:{_NUMBER}|{_ORDINAL}|(?:half|quarter) (?:past|to))
   | ?- ?{_COUNT})(?![\w:]|\.\d)"""
_CLOSING = rf" (?:onwards?|on(?!\W*\w)|back|(?:or|and) (?:so|later|earlier|after|before|last)|{_TO} now)\b"
_PHRASE = pattern(
    rf"(?<![\w'.:/$-]){_OPENING}{_WORD}(?:{_JOINT}{{1,12}}{_WORD}|{_LAST_NUMBER})*(?:{_CLOSING})?"
)

_SURELY_TIME = pattern(
    rf"""\b(?:{_NEAR}|ago|before last|{_CLOCK}|{WEEKDAY} {PART}|{MONTH}\W+(?:of )?{YEAR}
       |(?:on|since) \d\d?[./]\d\d?|(?:past|last \d\d) (?:\w+ )?hours?|{_UNIT} back
       |(?<!the ){_WHICH}[ -](?:{_UNIT}|{PART}|{WEEKDAY}|{MONTH}|{_SEASON})
       |{_WHICH} (?:{_COUNT} (?:of )?){{1,3}}{_UNIT}
       |the (?:(?:past|previous|(?:start|beginning) of the) {_UNIT}|other (?:day|night|week))
    )(?!\w)|\b{_DATE}|\d{_MONTH_NAME}\d"""
)
# These name a time after a preposition, and a thing before a noun: "on Sunday", "a Sunday roast".
_MAYBE_TIME = pattern(
    rf"""\b(?:{WEEKDAY}|{MONTH}|{_WEEKDAYS}|{YEAR}s?|weekends?|\d0s|the last (?:week|month|year)
       |(?:{_LEAD}|at|over) (?:the )?(?:{_SEASON}|morning|afternoon|evening)
    )\b"""
)
# Such a word is a date only after a preposition, or as a month beside its day.
_CONTEXT = pattern(rf"^(?:{_LEAD}|at|over|within|up|prior|ever)\b|\d\w* (?:of )?{MONTH}|{MONTH}\.? \d")
_DAY_ALONE = pattern(rf"{_LEAD} the \d\d?(?:st|nd|rd|th)(?: {_TO} .*)?")
# With a noun after it, such a phrase may mean something else: "in 2000 pieces", "after Sunday lunch".
_MAY_DESCRIBE = pattern(
    rf"""^(?:since|after|before|until|till)\b|\b(?:{_LEAD}|{_TO}|the) (?:\d+|{_ORDINAL}|may|march)$
       |^(?!on\b).*{MONTH} (?:\d\d?|{_ORDINAL})$|{MONTH}'s$"""
)
# A title, or what is spoken of, is no time of recording: "sing Yesterday", "say about today".
_TOPIC = pattern(rf"(?<=\w )(?-i:[A-Z])(?<=[YT])(?:esterday|oday|onight)|(?<=\bsay about ){_NEAR}")
_LONGEST = 200  # characters


@dataclass(frozen=True)
class Phrase:
    start: int
    end: int
    is_doubtful: bool
    """Whether its words may as well mean something other than a time."""


def phrases_of_time(question: str) -> Iterator[Phrase]:
    """Finds them in a question whose words are one space apart. Words in quotation marks never count."""
    text = re.sub("[\u2013\u2014]", "-", question.replace("\u2019", "'"))
    text = _OTHER_SENSES.sub(lambda found: found["in_a_date"] or "_" * len(found[0]), text)
    for found in _PHRASE.finditer(text):
        words, after = found[0], text[found.end() :]
        next_word = re.match(r"[ -](\w+)", after)
        has_noun = words.endswith("'s") or bool(next_word and next_word[1].lower() not in FUNCTION_WORDS)
        is_unfinished = bool(re.match(r" of\b|[-+./: ]'?\d", after))
        may_describe = bool(has_noun and _MAY_DESCRIBE.search(words))
        is_topic = bool(found.start() and _TOPIC.match(text, found.start()))
        is_doubtful = is_unfinished or len(words) > _LONGEST or may_describe or is_topic
        has_context = bool(_CONTEXT.search(words))
        if _SURELY_TIME.search(words) or (_DAY_ALONE.fullmatch(words) and not has_noun):
            yield Phrase(*found.span(), is_doubtful)
        elif _MAYBE_TIME.search(words) and (has_context or not (has_noun or is_unfinished)):
            yield Phrase(*found.span(), is_doubtful or not has_context)
