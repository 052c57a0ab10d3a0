"""Carry out a plan on a collection: choose the recording to answer from, and the way of answering."""

from dataclasses import replace
from pathlib import Path

from vidloci.core import Cost, Grounding, Note, VidlociError, clock, counted, log
from vidloci.library import Collection
from vidloci.models import Models
from vidloci.palace import Palace, knows
from vidloci.planning import AnswerType, GraphQueryKind, Plan
from vidloci.qa._answer import CAPABLE_READER, Answer, declined
from vidloci.qa._claims import not_found
from vidloci.qa._frames import FromFrames
from vidloci.qa._graph import FromBoth, FromPalace
from vidloci.qa._last_sighting import last_sighting
from vidloci.qa._listening import listener
from vidloci.qa._method import Method, Precomputed, decided
from vidloci.qa._one_frame import is_plain
from vidloci.qa._sentences import best_matches, in_order
from vidloci.recording import Recording
from vidloci.search import Searcher, SearchResult, prepare, search_collection

METHODS: dict[str, type[Method]] = {"frames": FromFrames, "palace": FromPalace, "both": FromBoth}
_PLACED_IN_TIME = (
    AnswerType.TIME, AnswerType.END, AnswerType.LENGTH, AnswerType.GAP, AnswerType.TIMES, AnswerType.FIRST,
    AnswerType.LAST, AnswerType.ORDER, AnswerType.IS_BEFORE, AnswerType.LAST_PLACE, AnswerType.PRESENCE,
    AnswerType.QUOTE, AnswerType.SUMMARY, AnswerType.TOPIC,
)  # fmt: skip


class Answerer:
    """Answers from frames, from a palace or from both. `baseline` is the class of any other `qa.method`."""

    def __init__(self, models: Models, searcher: Searcher, baseline: type[Method] | None = None) -> None:
        config = self._config = models.config
        self._searcher = searcher
        self._encoder = models.encoder
        kinds = METHODS | ({config.qa.method: baseline} if baseline else {})
        self._methods = {name: kind(config, models, searcher) for name, kind in kinds.items()}
        method = self._methods["both" if config.qa.method == "auto" else config.qa.method]
        self._reads_graph = method.reads_graph
        self.roles = method.roles
        self.searches = method.searches
        self.takes_pictures = method.takes_pictures

    def answer(
        self, plan: Plan, collection: Collection, cost: Cost, frames: SearchResult | None = None
    ) -> Answer:
        """Answer the plan's question. `frames` take the place of a search of one recording."""
        if collection.palace and not self._reads_graph:
            raise VidlociError(f"--palace: qa.method={self._config.qa.method} does not read a graph")
        if plan.recording:
            return self._from_recording(plan, collection, plan.recording, cost, frames)
        if plan.answer_type is AnswerType.RECORDINGS:
            return _count(plan, collection, cost)
        if _is_for_whole_palace(plan, collection):
            return self._by_method(plan, collection, collection.root, Precomputed(collection.palace), cost)
        if plan.events and not plan.options and not self._mapped_with_names(plan, collection):
            return self._compare_events(plan, collection, cost)
        return self._from_folder(plan, collection, cost)

    def _from_folder(self, plan: Plan, collection: Collection, cost: Cost) -> Answer:
        """Answer from the latest palace that settles it, or else from the recording that the search picks."""
        sighted = self._last_sighting(plan, collection, cost)
        mapped = Path(sighted.moments[0].video) if sighted else self._mapped_with_names(plan, collection)

        def remembered(video: Path) -> Answer:
            return sighted or _naming(self._from_recording(plan, collection, video, cost), plan, video)

        unmapped = _unmapped_after(mapped, plan, collection) if mapped else []
        if mapped and not unmapped:
            return remembered(mapped)
        found = search_collection(self._searcher, plan, collection, cost, listener().on_rough)
        if not found.frames:
            raise VidlociError(f"{collection.root}: no recording can be searched")
        best = Path(found.frames[0].video)
        if mapped and (best not in unmapped or found.is_doubtful):
            answer = remembered(mapped)
            note = f"a search did not find it in {counted(len(unmapped), 'later recording')}, not yet mapped"
            return replace(answer, search=answer.search.with_notes(Note(note, "unmapped")))
        listener().found(found)
        own = found.with_frames_of([frame for frame in found.frames if frame.video == str(best)], [found])
        answer = self._from_recording(plan, collection, best, cost, own)
        return replace(_naming(answer, plan, best), search=_with_folder_results(answer.search, own, found))

    def _last_sighting(self, plan: Plan, collection: Collection, cost: Cost) -> Answer | None:
        """Look through the episodes of all the recordings at once, so that the best of them sets the bar."""
        if not (_asks_for_last_sighting(plan) and self._reads_graph) or plan.options or plan.period:
            return None
        palace = collection.whole_palace()
        if not (palace and palace.episodes):
            return None
        sighted = last_sighting(palace, plan, self._encoder)
        if not (sighted and (sighted.is_sure or self._config.reader.is_small)):
            return None
        recording = collection.recording(collection.root)
        return replace(
            self._methods["palace"].answer(plan, recording, Precomputed(palace), cost), method="palace"
        )

    def _from_recording(
        self, plan: Plan, collection: Collection, video: Path, cost: Cost, frames: SearchResult | None = None
    ) -> Answer:
        palace = collection.palace_of(video) if self._reads_graph else None
        return self._by_method(plan, collection, video, Precomputed(palace, frames), cost)

    def _by_method(
        self, plan: Plan, collection: Collection, video: Path, given: Precomputed, cost: Cost
    ) -> Answer:
        recording = collection.recording(video)
        name = self._method_for(plan, recording, given, may_map=collection.on_demand)
        method = self._methods[name]
        if method.searches and not given.frames:
            plan = replace(plan, grounding=prepare(self._searcher, plan, collection, video, cost))
        elif method.searches:
            collection.make_tracks(
                video, plan.tracks_needed(recording.video.duration_s, self._config.tracks), cost
            )
        if name == "frames" and self._searcher.preset.uses_index and (plan.options or is_plain(plan)):
            method.models.prepare(self._config.reader)
        answer = method.answer(plan, recording, given, cost)
        return replace(answer, method=answer.method or name)

    def _method_for(self, plan: Plan, recording: Recording, given: Precomputed, may_map: bool) -> str:
        if self._config.qa.method != "auto":
            return self._config.qa.method
        if given.palace:
            return "both" if recording.path.is_file() else "palace"
        if given.frames or not (may_map and plan.needs_graph):
            return "frames"
        if recording.video.duration_s > self._config.qa.auto_map_s:
            log.warning(
                "The graph would help here, but the video is longer than qa.auto_map_s. "
                "Using frames; qa.method=both maps it"
            )
            return "frames"
        return "both"

    def _mapped_with_names(self, plan: Plan, collection: Collection) -> Path | None:
        """Give the latest video whose palace has all that the question names, if a palace can settle it."""
        if not (plan.graph_query and self._reads_graph):
            return None
        palaces = collection.palaces()
        names = plan.graph_query.names
        mapped = (video for video in plan.spans or collection.videos if video in palaces)
        latest_first = collection.in_clock_order(mapped, latest_first=True)
        return next(
            (video for video in latest_first if all(_has(palaces[video], name) for name in names)), None
        )

    def _compare_events(self, plan: Plan, collection: Collection, cost: Cost) -> Answer:
        """Find each event in the folder. Those in different recordings are put in order by their clocks."""
        searches = [
            search_collection(
                self._searcher, replace(plan, grounding=Grounding(event.query)), collection, cost
            )
            for event in plan.events
        ]
        frames = [found.frames[0] for found in searches]
        evidence = searches[0].with_frames_of(frames, searches)
        videos = [Path(frame.video) for frame in frames]
        if len(set(videos)) == 1:
            return _naming(self._from_recording(plan, collection, videos[0], cost), plan, videos[0])
        for event, found in zip(plan.events, searches, strict=True):
            if found.is_doubtful:
                return declined(not_found(event.query.text), evidence)
        places = [f"{clock(frame.time_s)} in {Path(frame.video).name}" for frame in frames]
        if self._config.reader.is_small:
            return declined(best_matches(plan, places), evidence.with_notes(Note(CAPABLE_READER, "reader")))
        starts = {
            video: at.timestamp for video, at in collection.clocks(videos).items() if at and at.has_time
        }
        if undated := [video.name for video in videos if video not in starts]:
            return declined(
                f"They are in different recordings, and the time of {undated[0]} is unknown.", evidence
            )
        times_s = [starts[Path(frame.video)] + frame.time_s for frame in frames]
        return replace(
            decided(plan, None, in_order(plan, times_s, places), cost), search=evidence, method="frames"
        )


def _count(plan: Plan, collection: Collection, cost: Cost) -> Answer:
    if plan.counts_those_with:
        return declined("I can count recordings, but not those that show something.", SearchResult((), cost))
    count = len(collection.members if plan.spans is None else plan.spans)
    return decided(plan, None, f"{count} recording." if count == 1 else f"{count} recordings.", cost)


def _is_for_whole_palace(plan: Plan, collection: Collection) -> bool:
    """Tell whether a given palace of the whole folder can answer. It knows no clock times, only an order."""
    palace = collection.palace
    if palace and not palace.recordings:
        raise VidlociError(
            f"{collection.root}: the palace is of one video; make the folder's with map --together"
        )
    if not palace or plan.period:
        return False
    videos = [collection.root / part.video for part in palace.recordings]
    return not _asks_for_last_sighting(plan) or videos == collection.in_clock_order(videos)


def _asks_for_last_sighting(plan: Plan) -> bool:
    return plan.graph_query is not None and plan.graph_query.kind is GraphQueryKind.LAST_SEEN


def _has(palace: Palace, name: str) -> bool:
    """Tell whether it was seen here. A part of a larger palace lists the other recordings' things too."""
    things = tuple(thing for thing in palace.objects if thing.sightings)
    zones = tuple(zone for zone in palace.zones if zone.visits)
    return knows(palace.model_copy(update={"objects": things, "zones": zones}), name)


def _unmapped_after(video: Path, plan: Plan, collection: Collection) -> list[Path]:
    """List the later recordings with no palace, in which a thing that is asked after may have been moved."""
    if plan.grounding.ordinal != -1 and not _asks_for_last_sighting(plan):
        return []
    latest_first = collection.in_clock_order({video, *(plan.spans or collection.videos)}, latest_first=True)
    mapped = collection.palaces()
    return [later for later in latest_first[: latest_first.index(video)] if later not in mapped]


def _naming(answer: Answer, plan: Plan, video: Path) -> Answer:
    """Add the recording's name to an answer about time, which means nothing in a folder without it."""
    is_a_match = any(note.kind == "reader" for note in answer.search.notes)
    if plan.options or not (is_a_match or (answer.status == "ok" and plan.answer_type in _PLACED_IN_TIME)):
        return answer
    gap = "\n" if plan.answer_type in (AnswerType.SUMMARY, AnswerType.TOPIC) else " "
    return replace(answer, answer=f"{answer.answer}{gap}That is in {video.name}.")


def _with_folder_results(evidence: SearchResult, own: SearchResult, found: SearchResult) -> SearchResult:
    """Give the folder's result, led by the answer's own evidence if the answer changed that."""
    notes = tuple(dict.fromkeys([*evidence.notes, *found.notes]))
    if not evidence.moments or evidence.moments == own.moments:
        return replace(found, notes=notes)
    frames = (*evidence.frames, *(frame for frame in found.frames if frame not in own.frames))
    moments = (*evidence.moments, *(moment for moment in found.moments if moment not in own.moments))
    return replace(found, frames=frames, moments=moments, notes=notes)
