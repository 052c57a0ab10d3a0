"""Write what a search found back to the graph."""

import re

from vidloci.core import AnyPath, log
from vidloci.palace._names import DETERMINER, bare, is_a_name
from vidloci.palace._palace import Palace
from vidloci.qa._answer import Answer
from vidloci.search._result import SearchResult


def remember(result: Answer | SearchResult, palace: AnyPath, *, question: str) -> None:
    """Add the best frame to the palace's file, as a sighting of the thing that was asked about."""
    if isinstance(result, Answer):
        sightings = [(each.name, each.spans[0][0]) for each in result.support if each.kind == "found"]
        found = result.search
    else:
        sightings, found = [], result
    # After "what happened after...?", the best frame shows a time, and nothing that was named.
    sure = found.frames and not found.is_doubtful and found.relation in (None, "nth")
    if sure and (name := _thing(question, found)):
        sightings.append((name, found.frames[0].time_s))
    graph = Palace.load(palace)
    for name, time_s in sightings:
        graph = graph.with_sighting(name, time_s)
        log.info("Remembered: %s at %.1f s", name, time_s)
    if sightings:
        graph.save(palace)
    else:
        log.warning("The search found no thing that is sure enough to remember")


def _thing(question: str, found: SearchResult) -> str | None:
    """All of "a sheet of paper", the mug of "whose is the mug?", and nothing of "why do they laugh?"."""
    if is_a_name(question):
        return bare(question)
    things = (
        each for each in found.targets if re.search(rf"\b{DETERMINER} {re.escape(each)}\b", question, re.I)
    )
    return next(filter(is_a_name, things), None)
