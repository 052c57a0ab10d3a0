"""The questions of AMB hold pictures. Two baselines match them as they are, and other methods get words."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

import numpy as np

from vidloci.core import (
    Config,
    Cost,
    Crop,
    Entity,
    Floats,
    ModelCallError,
    Pictures,
    ReaderConfig,
    Request,
    Span,
    VidlociError,
)
from vidloci.palace import Interaction
from vidloci.planning import Plan
from vidloci.qa import Answer, Method, Precomputed, decided
from vidloci.recording import NAME, Recording

if TYPE_CHECKING:
    from vidloci.palace.build import Mapped


def in_words(request: Request, recording: Recording, config: Config, cost: Cost) -> Request:
    """Have the captioner name the first view of each object and place."""
    pictures = request.pictures
    assert pictures
    entities = _entities(pictures)
    captions = recording.captions(_snapped([entity[0] for entity in entities], recording), NAME, cost)
    if not all(captions):
        raise ModelCallError(f"{config.captioner.model} wrote nothing about one of the pictures")
    names = dict(zip(entities, map(str, captions), strict=True))
    joint = ", then " if pictures.asks == "order" else "; "
    options = tuple(joint.join(names[each] for each in option) for option in pictures.options)
    text = re.sub(r"\[[VL]Q\]", lambda _: names[pictures.subject], request.question)
    return replace(request, question=text, options=options or request.options, pictures=None)


class _Matching(Method):
    takes_pictures = True

    @property
    def roles(self) -> list[ReaderConfig]:
        return []

    def embedded(self, plan: Plan, recording: Recording, cost: Cost) -> tuple[Pictures, dict[Entity, Floats]]:
        """Return the question's pictures, and the mean embedding of each entity's views."""
        if plan.pictures is None:
            raise VidlociError(
                f"qa.method={self.config.qa.method} answers only AMB's questions with pictures"
            )
        entities = _entities(plan.pictures)
        views = iter(
            recording.embed(_snapped([crop for entity in entities for crop in entity], recording), cost)
        )
        return plan.pictures, {
            entity: _unit(np.mean([next(views) for _ in entity], axis=0)) for entity in entities
        }


class SfQa(_Matching):
    """The option most like the mean embedding of the video, the question and its picture."""

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        pictures, embedded = self.embedded(plan, recording, cost)
        times_s = recording.video.sample(self.config.qa.caption_step_s)
        frames = recording.embed([Crop(time_s) for time_s in times_s.tolist()], cost)
        parts = [_unit(frames.mean(0)), self.models.encoder.embed_query(plan.question)]
        query = np.mean(parts + ([embedded[pictures.subject]] if pictures.subject else []), axis=0)
        offered = [np.mean([embedded[entity] for entity in option], axis=0) for option in pictures.options]
        for spans in pictures.option_spans:  # a time stands for the frame nearest its middle
            nearest = np.abs(times_s[:, None] - np.mean(spans, axis=1)).argmin(0)
            offered.append(frames[nearest].mean(0))
        scores = (_unit(np.stack(offered)) @ query).tolist()
        return decided(plan, best_option(scores), f"Similarities: {np.round(scores, 3).tolist()}", cost)


class Amego(_Matching):
    """Match the pictures with remembered objects and places, and read off the answer."""

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        pictures, embedded = self.embedded(plan, recording, cost)
        mapped = self.mapped(recording, cost)
        if not mapped.palace.interactions and pictures.asks != "when visited":
            return decided(plan, None, "The memory holds no interactions.", cost)
        scores = score_options(pictures, embedded, mapped)
        return decided(plan, best_option(scores), f"Scores: {np.round(scores, 3).tolist()}", cost)


def score_options(pictures: Pictures, embedded: dict[Entity, Floats], mapped: "Mapped") -> list[float]:
    interactions = mapped.palace.interactions
    zones = mapped.palace.zones
    zone_embeddings = _unit(mapped.zone_embeddings)

    def thing(entity: Entity) -> Hashable:
        return interactions[
            int(np.argmax(np.stack(mapped.interaction_embeddings) @ embedded[entity]))
        ].object_id

    def place(entity: Entity) -> int:
        return int(np.argmax(zone_embeddings @ embedded[entity]))

    def likeness(remembered: Floats) -> list[float]:
        return [float(embedded[option[0]] @ remembered) for option in pictures.options]

    if pictures.asks == "when visited":
        return [_overlap(spans, zones[place(pictures.subject)].visits) for spans in pictures.option_spans]
    if pictures.asks == "order":
        used = [each.object_id for each in interactions]
        return [_in_order([thing(entity) for entity in option], used) for option in pictures.options]

    subject = thing(pictures.subject)
    zone_number = {zone.id: number for number, zone in enumerate(zones)}
    uses = [each for each in interactions if each.object_id == subject]
    match pictures.asks:
        case "when used":
            return [_overlap(spans, [(e.start_s, e.end_s) for e in uses]) for spans in pictures.option_spans]
        case "left" | "taken":
            return likeness(zone_embeddings[zone_number[uses[-1 if pictures.asks == "left" else 0].zone]])
        case "where":
            visited = {zone_number[each.zone] for each in uses}
            return [_jaccard(set(map(place, option)), visited) for option in pictures.options]
        case "with":
            together = {each.object_id for each in interactions if any(_together(each, use) for use in uses)}
            return [_jaccard(set(map(thing, option)), together - {subject}) for option in pictures.options]
    sign = 1 if pictures.asks == "after" else -1
    away_s = {
        number: sign * (each.start_s - (pictures.time_s or 0.0))
        for number, each in enumerate(interactions)
        if each.object_id != subject and each.side in (pictures.side, "both")
    }
    beyond = [number for number in sorted(away_s, key=away_s.__getitem__) if away_s[number] > 0]
    return likeness(mapped.interaction_embeddings[beyond[0]]) if beyond else [0.0] * len(pictures.options)


def best_option(scores: Sequence[float]) -> int | None:
    """Return the best option, or None for a tie, which would otherwise always go to the first."""
    best = np.flatnonzero(np.isclose(scores, max(scores), rtol=0, atol=1e-9))
    return int(best[0]) if len(best) == 1 else None


def _entities(pictures: Pictures) -> list[Entity]:
    offered = (entity for option in pictures.options for entity in option)
    return list(dict.fromkeys(filter(None, (pictures.subject, *offered))))


def _snapped(crops: Sequence[Crop], recording: Recording) -> list[Crop]:
    # The published JPEGs outnumber the video's frames by a few.
    video = recording.video
    times_s = video.snap(min(crop.time_s, video.duration_s) for crop in crops)
    return [Crop(time_s, crop.corners) for time_s, crop in zip(times_s.tolist(), crops, strict=True)]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _together(one: Interaction, other: Interaction) -> bool:
    return one.start_s < other.end_s and other.start_s < one.end_s


def _jaccard(one: set, other: set) -> float:
    return len(one & other) / len(one | other)


def _overlap(spans: Sequence[Span], others: Sequence[Span]) -> float:
    """Measure overlap over whole seconds, so that a span of no length still counts."""
    return _jaccard(*({s for a, b in each for s in range(int(a), int(b) + 1)} for each in (spans, others)))


def _in_order(offered: Sequence[Hashable], used: Sequence[Hashable]) -> float:
    """Return how much of the offered sequence appears, in that order, among the same things' uses."""
    relevant = [each for each in used if each in offered]
    blocks = SequenceMatcher(None, offered, relevant, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) / len(offered)
