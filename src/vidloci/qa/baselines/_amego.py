"""AMEGO: match a question's pictures with remembered objects and places, and read off the answer."""

from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher

import numpy as np

from vidloci.core import Entity, Floats, Pictures, Span
from vidloci.palace._build import Built
from vidloci.palace._nodes import Interaction
from vidloci.qa._answer import Answer
from vidloci.qa._asking import Asking
from vidloci.qa._pictures import best_option, looks_of, pictures_of, unit


def amego(asking: Asking) -> Answer:
    pictures, built = pictures_of(asking), asking.built
    if not built.palace.interactions and pictures.asks != "when visited":
        return asking.decided(None, "The memory holds no interactions.")
    scores = score_options(pictures, looks_of(asking), built)
    return asking.decided(best_option(scores), f"Scores: {np.round(scores, 3).tolist()}")


def score_options(pictures: Pictures, looks: dict[Entity, Floats], built: Built) -> list[float]:
    acts, zones, zone_looks = built.palace.interactions, built.palace.zones, unit(built.zone_looks)

    def thing(entity: Entity) -> Hashable:
        return acts[int(np.argmax(np.stack(built.interaction_looks) @ looks[entity]))].object_id

    def place(entity: Entity) -> int:
        return int(np.argmax(zone_looks @ looks[entity]))

    def likeness(remembered: Floats) -> list[float]:
        return [float(looks[option[0]] @ remembered) for option in pictures.options]

    if pictures.asks == "when visited":
        return [_overlap(spans, zones[place(pictures.subject)].visits) for spans in pictures.option_spans]
    if pictures.asks == "order":
        used = [each.object_id for each in acts]
        return [_in_order([thing(entity) for entity in option], used) for option in pictures.options]

    subject, zone_number = thing(pictures.subject), {zone.id: number for number, zone in enumerate(zones)}
    uses = [each for each in acts if each.object_id == subject]
    match pictures.asks:
        case "when used":
            return [_overlap(spans, [(e.start_s, e.end_s) for e in uses]) for spans in pictures.option_spans]
        case "left" | "taken":
            return likeness(zone_looks[zone_number[uses[-1 if pictures.asks == "left" else 0].zone]])
        case "where":
            visited = {zone_number[each.zone] for each in uses}
            return [_jaccard(set(map(place, option)), visited) for option in pictures.options]
        case "with":
            others = {each.object_id for each in acts if any(_together(each, use) for use in uses)} - {
                subject
            }
            return [_jaccard(set(map(thing, option)), others) for option in pictures.options]
    sign, time_s = 1 if pictures.asks == "after" else -1, pictures.time_s or 0.0
    beyond = [
        (sign * (each.start_s - time_s), number)
        for number, each in enumerate(acts)
        if each.object_id != subject
        and each.side in (pictures.side, "both")
        and sign * (each.start_s - time_s) > 0
    ]
    return likeness(built.interaction_looks[min(beyond)[1]]) if beyond else [0.0] * len(pictures.options)


def _together(one: Interaction, other: Interaction) -> bool:
    return one.start_s < other.end_s and other.start_s < one.end_s


def _jaccard(one: set, other: set) -> float:
    return len(one & other) / len(one | other)


def _overlap(spans: Sequence[Span], others: Sequence[Span]) -> float:
    """Over whole seconds, so that a span of no length still counts."""
    return _jaccard(*({s for a, b in each for s in range(int(a), int(b) + 1)} for each in (spans, others)))


def _in_order(offered: Sequence[Hashable], used: Sequence[Hashable]) -> float:
    """How much of the offered sequence appears, in that order, among the same things' uses."""
    relevant = [each for each in used if each in offered]
    blocks = SequenceMatcher(None, offered, relevant, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) / len(offered)
