"""Answer from a palace: alone, or with the search, when each supplies what the other lacks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from vidloci.core import Cost, Grounding, Keyframe, Moment, Note, ReaderConfig, Span
from vidloci.palace import NotInGraph, Palace
from vidloci.planning import AnswerType, Plan, query_for
from vidloci.qa._answer import CAPABLE_READER, Answer, Support, declined, sighting
from vidloci.qa._computed import (
    ABOUT_SPANS,
    Computed,
    about_handling,
    about_visits,
    compare_places,
    compare_times,
    compute,
)
from vidloci.qa._frames import FromFrames
from vidloci.qa._graph_text import GraphEntry, graph_json, select_entries, supporting
from vidloci.qa._last_sighting import last_sighting
from vidloci.qa._method import Method, Precomputed, decided
from vidloci.recording import Recording
from vidloci.search import SearchResult, steer

_PREFACE = "This graph records the places in a video, and what was done there. Times are in seconds.\n"
_GRAPH_SHARE = 0.2  # of qa.context_tokens, when frames take the rest of the reader's attention


class FromPalace(Method):
    reads_graph = True

    @property
    def roles(self) -> list[ReaderConfig]:
        return [self.config.llm]

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        palace = given.palace or self.mapped(recording, cost).palace
        computed = last_sighting(palace, plan, self.models.encoder)
        with suppress(NotInGraph):
            computed = computed or compute(palace, plan.graph_query)
        computed = computed or about_visits(palace, plan) or about_handling(palace, plan)
        if not (computed or plan.options) and plan.answer_type in ABOUT_SPANS:
            return declined("The palace has no times for that.", SearchResult((), cost))
        if computed and computed.settles(plan):
            answer = _settled(plan, computed, cost)
            return _with_support(answer, computed.support, palace, recording)
        if self.config.qa.method == "auto" and self.config.llm.is_small and not plan.options:
            nothing = SearchResult((), cost, notes=(Note(CAPABLE_READER, "reader"),))
            is_sought = plan.answer_type is AnswerType.LAST_PLACE and palace.episodes
            return declined(
                "No episode clearly shows it." if is_sought else "The palace does not settle that.", nothing
            )
        shown = select_entries(palace, plan, self.most_characters)
        answer = self.ask(plan, [_preface(shown, computed)], cost)
        return _with_support(answer, _support(plan, answer, shown, computed), palace, recording)


class FromBoth(FromFrames):
    reads_graph = True

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        mapped = given.palace or self.mapped(recording, cost).palace
        sighted = last_sighting(mapped, plan, self.models.encoder)
        # A capable reader can do better than point to a moment.
        if sighted and (sighted.is_sure or self.config.reader.is_small):
            answer = replace(_settled(plan, sighted, cost), method="palace")
            return _with_support(answer, sighted.support, mapped, recording)
        palace, computed, sightings = self._compute_by_searching(plan, mapped, recording, cost)
        computed = computed or about_visits(mapped, plan)
        if computed and computed.settles(plan):
            answer = decided(plan, computed.choice, computed.text, cost)
            answer = replace(answer, method="both" if sightings else "palace")
            return _with_support(answer, computed.support + sightings, palace, recording)
        computed = computed or self._compare_options(plan, mapped, recording, cost)
        characters = int(self.most_characters * _GRAPH_SHARE)
        shown = select_entries(palace, plan, characters, padded=False)
        notes = [_preface(shown, computed)]
        answer = self.look(plan, recording, given, cost, steer(palace, plan.steering), notes)
        if answer.status == "unknown":
            return answer
        return _with_support(answer, _support(plan, answer, shown, computed), palace, recording)

    def _compute_by_searching(
        self, plan: Plan, palace: Palace, recording: Recording, cost: Cost
    ) -> tuple[Palace, Computed | None, tuple[Support, ...]]:
        """Whatever the question names and the graph lacks is searched for, and written into a copy of it."""
        sightings: dict[str, Support] = {}
        while True:
            try:
                return palace, compute(palace, plan.graph_query), tuple(sightings.values())
            except NotInGraph as missing:
                name = missing.name
                wants_first = missing.which == "first"
            # An open question about what the graph lacks goes to the frames, where its presence is checked.
            if name in sightings or (
                not plan.options and (plan.events or plan.answer_type is AnswerType.LAST_PLACE)
            ):
                return palace, None, ()
            found = self.search(_appearance(name, 1 if wants_first else -1), recording, cost)
            # Options that put things in order show that each of them is there.
            if found.is_doubtful and not (plan.options and wants_first):
                return palace, None, ()
            palace = palace.with_sighting(name, found.frames[0].time_s)
            sightings[name] = sighting(name, found)

    def _compare_options(
        self, plan: Plan, palace: Palace, recording: Recording, cost: Cost
    ) -> Computed | None:
        """Find each option's thing, and compare them in time or on the floor plan."""
        from vidloci.palace.build import gaze_track

        def find(name: str, ordinal: int = 0) -> SearchResult:
            return self.search(_appearance(name, ordinal), recording, cost, steer(palace, _appearance(name)))

        if plan.time_comparison:
            return compare_times(plan.time_comparison, plan.options, find)
        if plan.place_comparison and (gaze := gaze_track(recording, self.config)):
            return compare_places(plan.place_comparison, plan.options, find, gaze)
        return None


def _settled(plan: Plan, computed: Computed, cost: Cost) -> Answer:
    if computed.is_sure:
        return decided(plan, computed.choice, computed.text, cost)
    return declined(computed.text, SearchResult((), cost))


def _appearance(name: str, ordinal: int = 0) -> Grounding:
    return Grounding(query_for(name), "nth" if ordinal else None, ordinal=ordinal)


def _preface(shown: Sequence[GraphEntry], computed: Computed | None) -> str:
    graph = f"{_PREFACE}{graph_json(shown)}\n" if shown else ""
    return f"{graph}The graph shows: {computed.text}\n" if computed else graph


def _support(
    plan: Plan, answer: Answer, shown: Sequence[GraphEntry], computed: Computed | None
) -> tuple[Support, ...]:
    behind = computed.support if computed else ()
    return tuple(dict.fromkeys([*behind, *supporting(shown, plan, answer.answer)]))


def _with_support(
    answer: Answer, support: tuple[Support, ...], palace: Palace, recording: Recording
) -> Answer:
    # Each span of the support is also a moment. Only interactions carry a confidence to score it by.
    moments = list(answer.moments)
    for each in support:
        score = palace.interactions[int(each.id)].confidence if each.kind == "interaction" else None
        track: Literal["picture", "palace"] = "picture" if each.kind in ("found", "guessed") else "palace"
        for span in each.spans:
            video, start_s, end_s = _located(span, palace, recording)
            frames: tuple[Keyframe, ...] = ()
            if each.kind == "episode":
                frames = (
                    Keyframe(video, round(start_s + palace.episodes[int(each.id)].frame_s - span[0], 2), 1.0),
                )
            moments.append(Moment(video, start_s, end_s, score, (track,), each.name, frames=frames))
    return replace(answer, support=support, search=replace(answer.search, moments=tuple(moments)))


def _located(span: Span, palace: Palace, recording: Recording) -> tuple[str, float, float]:
    """Return the video, and the times on its own clock.

    A palace of a whole folder has one clock for them all.
    """
    if part := palace.recording_at(span[0]):
        start_s, end_s = (round(time_s - part.start_s, 2) for time_s in span)
        return str(recording.path / part.video), start_s, end_s
    return str(recording.path), *span
