"""Fit a plan to a search method and a recording: the objects to look for, and the part to look in."""

import re
from dataclasses import replace

from vidloci.core import (
    MOST_OBJECTS,
    Config,
    Cost,
    Grounding,
    Pixels,
    Query,
    Request,
    Span,
    VidlociError,
    content_words,
    log,
    object_phrases,
)
from vidloci.library import Recording
from vidloci.models import Models
from vidloci.planning._phrases import query_for
from vidloci.planning._plan import Plan

_TARGETS_PROMPT = (
    "Someone asks about this video: {question}\nName the objects one must see to answer, with commas."
)
_CUES_PROMPT = "Name up to three things usually found near: {targets}. Use commas."


class Grounder:
    """`source` is where the objects to look for come from: none, text, given or vlm.

    Without `reads_time`, words such as "before" and "last" are only part of the description.
    """

    def __init__(self, source: str, reads_time: bool, config: Config, models: Models) -> None:
        self._objects = {
            "none": self._whole_question,
            "text": lambda query, *_: query,
            "given": self._given_objects,
            "vlm": self._objects_from_model,
        }[source]
        self._reads_time = reads_time
        self._config = config
        self._models = models

    def ground(self, plan: Plan, request: Request, recording: Recording, cost: Cost) -> Plan:
        request = replace(request, question=" ".join(request.question.split()))
        grounding = plan.grounding if self._reads_time else Grounding(query_for(request.question))
        query = self._objects(grounding.query, request, recording, cost)
        clock = request.period and recording.clock
        within = (
            clock.span_of(request.period, recording.video.duration_s) if clock and request.period else None
        )
        if self._reads_time and plan.window:
            within = _overlap(plan.window.span_in(recording.video.duration_s), within)
        return replace(plan, grounding=replace(grounding, query=query, photo=request.photo, within=within))

    def _whole_question(self, query: Query, request: Request, recording: Recording, cost: Cost) -> Query:
        return replace(query, text=request.question)

    def _given_objects(self, query: Query, request: Request, recording: Recording, cost: Cost) -> Query:
        if not request.targets:
            raise VidlociError(f"grounding=given: the question '{request.question}' has no 'targets'")
        return replace(query, targets=request.targets, cues=request.cues)

    def _objects_from_model(self, query: Query, request: Request, recording: Recording, cost: Cost) -> Query:
        """The paper's grounding."""
        role = self._config.grounder

        def ask(*prompt: str | Pixels) -> tuple[str, ...]:
            reply = self._models.open(role).write(prompt, max_tokens=32)
            cost.count_call(reply.prompt_tokens)
            # Small models answer in prose or in numbered lists, so objects are picked out of any text.
            return object_phrases(re.sub(r"(?m)^[^:\n]*:|\d+[.)]", ",", reply.said))

        video = recording.video
        frames = video.stream(video.spread(self._config.search.grounding_frames), role.max_side, cost)
        named = ask(*(frame.pixels for frame in frames), _TARGETS_PROMPT.format(question=request.question))
        if not named:
            log.warning("The grounder named no objects; using the question's own words")
        # The frames rarely show the moment asked about, and a small model describes them regardless.
        # What the question does not mention is therefore only a cue.
        asked = set(content_words(request.question))
        targets = tuple(name for name in named if asked & set(name.split())) or query.targets
        nearby = (*named, *ask(_CUES_PROMPT.format(targets=", ".join(targets))))
        cues = tuple(dict.fromkeys(name for name in nearby if name not in targets))
        return replace(query, targets=targets, cues=cues[:MOST_OBJECTS])


def _overlap(named: Span | None, on_the_clock: Span | None) -> Span | None:
    """The clock's stretch stands if the two have nothing in common."""
    if not (named and on_the_clock):
        return named or on_the_clock
    start_s = max(named[0], on_the_clock[0])
    end_s = min(named[1], on_the_clock[1])
    return (start_s, end_s) if start_s < end_s else on_the_clock
