"""The questions that a palace settles or helps with, and options that can be compared in time or place."""

import re
from collections.abc import Sequence

from vidloci.core import DETERMINER, Grounding, bare, content_words, words_of
from vidloci.planning._plan import GraphQuery, GraphQueryKind, PlaceComparison, TimeComparison

# Names

_PARTICIPLE = re.compile(r"\w*[aeiouy]\w*(?:ing|ed)")
_NAMES_OF_SMALL_WORDS = {"can", "can opener", "watering can", "picture frame"}


def _is_a_name(text: str) -> bool:
    """Tell a name such as "the cutting board" from "the man going" or "the cup at the start"."""
    name = bare(text)
    if name in _NAMES_OF_SMALL_WORDS:
        return True
    words = [word for word in words_of(name.replace(" by the ", " ")) if word not in ("of", "s")]
    ends_in_a_verb = len(words) > 1 and _PARTICIPLE.fullmatch(words[-1])
    return bool(words) and content_words(" ".join(words)) == words and not ends_in_a_verb


def thing_shown(text: str, grounding: Grounding) -> str | None:
    """Take all of "a sheet of paper", the mug of "whose is the mug?", and nothing of "why do they laugh?"."""
    if grounding.relation not in (None, "nth"):  # the best frame then shows a time, not a thing
        return None
    if _is_a_name(text):
        return bare(text)
    for target in grounding.query.targets:
        if _is_a_name(target) and re.search(rf"\b{DETERMINER} {re.escape(target)}\b", text, re.I):
            return target
    return None


# Questions that a graph settles

_THING = rf"(?:{DETERMINER} |(?=\w+'s ))(?P<a>.+?)"
_THE_WAY = r"(?:(?:how|which way) (?:do|did|can|should) \w+ (?:get|go|walk)|what is the (?:way|route))"
_WHAT_LIES = r"(?:what (?:is|lies|stands)|is there any(?:thing| place| zone))"
_LAST_HAD = r"(?:last (?:see|seen|have|had)|(?:last )?(?:leave|left|put))"
_FORMS = {
    rf"where (?:is|are) {_THING}(?: (?:right now|now|again|located))*": GraphQueryKind.LAST_SEEN,
    rf"where (?:did|have) \w+ {_LAST_HAD} {_THING}(?: down| away| last)?": GraphQueryKind.LAST_SEEN,
    rf"where (?:was|were) {_THING} last seen": GraphQueryKind.LAST_SEEN,
    rf"{_WHAT_LIES} between (?P<a>.+) and (?P<b>.+)": GraphQueryKind.BETWEEN,
    rf"{_THE_WAY} from (?P<a>.+?) to (?P<b>.+)": GraphQueryKind.ROUTE,
    rf"{_THE_WAY} to (?P<b>.+?) from (?P<a>.+)": GraphQueryKind.ROUTE,
}
_ASKS_ORDER = re.compile(
    r"(?:in (?:what|which) order|what (?:is|was) the order"
    r"|(?:which|what) (?:came|did \w+ \w+(?: up)?) first)\b"
)
# The graph orders things by their first use, which says nothing of these.
_ANOTHER_ORDER = re.compile(
    r"\b(?:revers\w*|last|final\w*|second|left|right|leave|away|back|down|again|return\w*|finish\w*"
    rf"|after|before|while|when|during|(?<!look )(?:at|in|into|on|near) {DETERMINER})\b"
)
# What stands before a list of things, from the surest sign to the least sure.
_BEFORE_A_LIST = (
    ": ",
    r"\b(?:first|these|them|order), ",
    r"\b(?:use|visit|see) ",
    rf" (?={DETERMINER} (?!order))",
)


def graph_query_of(question: str, options: Sequence[str]) -> GraphQuery | None:
    def query(
        kind: GraphQueryKind, names: tuple[str, ...], orders: tuple[tuple[str, ...], ...] = ()
    ) -> GraphQuery:
        return GraphQuery(kind, names, tuple(name for name in names if not _is_a_name(name)), orders)

    text = question.lower().replace("\u2019", "'").rstrip("?.! ")
    text = re.sub(r"^(where|what)'s ", r"\1 is ", text)
    if _ASKS_ORDER.match(text) and not _ANOTHER_ORDER.search(text):
        orders = tuple(map(items_of, options))
        options_list_them = len({tuple(sorted(order)) for order in orders}) == 1
        names = orders[0] if options_list_them else listed_in(text)
        return query(GraphQueryKind.ORDER, names, orders) if len(names) > 1 else None
    for pattern, kind in _FORMS.items():
        if found := re.fullmatch(pattern, text):
            return query(kind, tuple(name for _, name in sorted(found.groupdict().items())))
    return None


def listed_in(question: str) -> tuple[str, ...]:
    for pattern in _BEFORE_A_LIST:
        if start := re.search(pattern, question):
            return items_of(question[start.end() :])
    return ()


def items_of(listed: str) -> tuple[str, ...]:
    return tuple(filter(None, re.split(r"\s*(?:[,;]|\b(?:and|or|then)\b)\s*", listed.lower().strip(" ."))))


# What frames cannot show: how places lie to each other, and how often or how long they were visited

_ABOUT_PLACES = re.compile(
    r"\b(?:how (?:many times|often)\b.*\b(?:(?:go|went|return\w*)(?: back)? (?:in)?to|visit\w*)"
    r"|(?:(?:which|what) (?:way|route|room)|where) (?:did|do|should) (?:i|we|you) "
    r"(?:go|walk|take|turn|visit|enter)"
    r"|on (?:the|my) way (?:to|from|back)|spen[dt] (?:the )?(?:most|least|longest)"
    r"|(?:which|what|how many) (?:rooms|places))\b",
    re.I,
)
_FROM_A_STANDPOINT = re.compile(r"\b(?:stand|standing|sit|sitting|facing|nearest|farthest|furthest)\b", re.I)
# Said of anything in view, so one good frame answers it.
_ABOUT_A_VIEW = re.compile(r"where(?: is| are|.s) (?!my|our)|what(?: is| lies| stands|.s) between\b", re.I)


def needs_graph(text: str, graph_query: GraphQuery | None, has_poses: bool) -> bool:
    if graph_query and not graph_query.unusual_names and not _ABOUT_A_VIEW.match(text):
        return True
    return bool(_ABOUT_PLACES.search(text) or (has_poses and _FROM_A_STANDPOINT.search(text)))


# Options that are things, to be compared

_NAME = r"(.+?)(?=[,.?]| and | facing | looking |$)"
_STANDPOINT = re.compile(
    rf"\b(?:(?:stand|standing|sit|sitting|am) (?:in front of|next to|beside|near|at|by|in|on)"
    rf"|(?:nearest|closest) to(?! me\b)|(?:farthest|furthest) from(?! me\b)) {_NAME}",
    re.I,
)
_FACING = re.compile(rf"\b(?:facing|face|look|looking)(?: [^,.?]*?\b(?:towards?|at|to))? {_NAME}", re.I)
_RELATION = re.compile(r"\b(between|nearest|closest|farthest|furthest|behind|left|right|ahead)\b", re.I)
_SYNONYMS = {"closest": "nearest", "furthest": "farthest"}
# Said of the options, and not as in "the first car".
_FIRST_OR_LAST = re.compile(
    r"\b(first|last)\b(?! time)(?:(?<!the first)(?<!the last)|(?=\W*$| (?:to|that|one|thing|i)\b))", re.I
)
_NOT_A_THING = re.compile(
    r"(?:on|in|at|to|by|between|behind|under|above|below|next|left|right|directly)\b|.*,", re.I
)


def compares_things(text: str, options: Sequence[str]) -> bool:
    asks_which = re.search(r"\bwhich\b", _last_sentence(text), re.I)
    return bool(options and asks_which) and not any(map(_NOT_A_THING.match, options))


def place_comparison_of(text: str) -> PlaceComparison | None:
    relation = _RELATION.search(_last_sentence(text))
    standpoint = _STANDPOINT.search(text)
    if not (relation and standpoint):
        return None
    facing = _FACING.search(text)
    faced = facing[1] if facing and facing[1].lower() not in ("it", "them") else None
    word = relation[1].lower()
    return PlaceComparison(_SYNONYMS.get(word, word), standpoint[1], faced)


def time_comparison_of(text: str, grounding: Grounding) -> TimeComparison | None:
    asked = _last_sentence(text).lower()
    end = _FIRST_OR_LAST.search(asked)
    if not end or grounding.anchor:
        return None
    return TimeComparison(ordinal=1 if "first" in asked else -1, wants_latest=end[1] == "last")


def _last_sentence(text: str) -> str:
    return re.split(r"(?<=[.!]) ", text)[-1]
