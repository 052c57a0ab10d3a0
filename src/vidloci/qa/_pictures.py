"""The pictures in an AMB question: as words for a language model, or as embeddings for matching."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vidloci.core import Crop, Entity, Floats, ModelCallError, Pictures, Question, VidlociError
from vidloci.models import Corners
from vidloci.palace._recording import Recording
from vidloci.qa._asking import Asking
from vidloci.qa._narration import CAPTIONING, open_captioner


def in_words(asking: Asking) -> Question:
    """The captioner names the first view of each object and place."""
    question, pictures = asking.question, pictures_of(asking)
    entities = _entities(pictures)
    recording, crops = _locate(asking, [entity[0] for entity in entities])
    with CAPTIONING:
        names = dict(zip(entities, open_captioner(asking, recording).names(crops), strict=True))
    asking.cost.captions += len(names)
    if not all(names.values()):
        raise ModelCallError(f"{asking.config.captioner.model} wrote nothing about one of the pictures")
    joint = ", then " if pictures.asks == "order" else "; "
    options = tuple(joint.join(str(names[each]) for each in option) for option in pictures.options)
    text = re.sub(r"\[[VL]Q\]", lambda _: str(names[pictures.subject]), question.question)
    return replace(question, question=text, options=options or question.options, pictures=None)


def looks_of(asking: Asking) -> dict[Entity, Floats]:
    """The mean embedding of each entity's views."""
    entities = _entities(pictures_of(asking))
    recording, crops = _locate(asking, [crop for entity in entities for crop in entity])
    with CAPTIONING:
        embedded = iter(recording.embed(asking.models.encoder, crops))
    return {entity: unit(np.mean([next(embedded) for _ in entity], axis=0)) for entity in entities}


def pictures_of(asking: Asking) -> Pictures:
    if asking.question.pictures is None:
        raise VidlociError(f"qa.method={asking.config.qa.method} answers only AMB's questions with pictures")
    return asking.question.pictures


def best_option(scores: Sequence[float]) -> int | None:
    """None for a tie, which would otherwise always go to the first."""
    best = np.flatnonzero(np.isclose(scores, max(scores), rtol=0, atol=1e-9))
    return int(best[0]) if len(best) == 1 else None


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _entities(pictures: Pictures) -> list[Entity]:
    offered = (entity for option in pictures.options for entity in option)
    return list(dict.fromkeys(filter(None, (pictures.subject, *offered))))


def _locate(asking: Asking, crops: Sequence[Crop]) -> tuple[Recording, list[tuple[int, Corners]]]:
    footage = asking.footage
    # The published JPEGs outnumber the video's frames by a few.
    wanted_s = footage.snap(min(crop.time_s, footage.duration_s) for crop in crops)
    times_s, frames = np.unique(wanted_s, return_inverse=True)
    located = [(int(frame), crop.corners) for frame, crop in zip(frames, crops, strict=True)]
    return Recording(footage, 0, times_s), located
