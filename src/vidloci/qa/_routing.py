"""`qa.method=auto`: choose the graph, frames or both for one question."""

import re

from vidloci.core import log
from vidloci.qa._asking import Asking

# What frames cannot show: how places lie to each other, and how often or how long they were visited.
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


def choose_method(asking: Asking) -> str:
    from vidloci.qa._settled import graph_settles

    question = asking.question
    if asking.given_palace:
        return "both" if question.video.exists() else "palace"
    text = question.question.strip()
    of_graph = graph_settles(text, question.options) and not _ABOUT_A_VIEW.match(text)
    posed = question.poses and _FROM_A_STANDPOINT.search(text)
    if asking.given_frames or not (of_graph or _ABOUT_PLACES.search(text) or posed):
        return "frames"
    if asking.footage.duration_s > asking.config.qa.auto_map_s:
        log.warning(
            "The graph would help here, but the video is longer than qa.auto_map_s. "
            "Using frames; qa.method=both maps it"
        )
        return "frames"
    return "both"
