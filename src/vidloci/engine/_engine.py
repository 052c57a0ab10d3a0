"""The engine: a file becomes a recording, a question becomes a plan, and a method carries the plan out."""

import copy
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from vidloci.core import (
    AnyPath,
    Config,
    Cost,
    Request,
    Span,
    Subtitle,
    Track,
    TracksConfig,
    VidlociError,
    check_question,
    log,
    one_bar,
    pick_device,
)
from vidloci.engine._across import Folders
from vidloci.engine._folders import Batch
from vidloci.engine._following import Latest, follows_reader
from vidloci.engine._indexing import Catalogues, IndexSummary, summarise, tracks_for, transcribe
from vidloci.engine._mapping import map_as_one, map_each, map_video
from vidloci.engine._narrowing import Clocks, Narrowed, narrow, nothing_recorded
from vidloci.engine._prepared import Prepared
from vidloci.engine._requests import make_request, optional_path, palace_of
from vidloci.engine._scope import Scope
from vidloci.library import TRACKS, Entry, Library, Recording, parse_corrections
from vidloci.models import Models
from vidloci.palace import Palace
from vidloci.planning import Grounder, Plan, period_between, plan_question, written_plan
from vidloci.qa import (
    Agent,
    Answer,
    Chapter,
    FromBoth,
    FromFrames,
    FromPalace,
    Given,
    Listener,
    Method,
    answer_in_turn,
    chapters_of,
    steer,
)
from vidloci.search import Searcher, SearchResult, with_the_heads_encoder

METHODS: dict[str, type[Method]] = {
    "frames": FromFrames,
    "palace": FromPalace,
    "both": FromBoth,
    "agent": Agent,
}


class Engine:
    """Index, search, ask and map. `baseline` is the class of `qa.method`, when that is not one of ours."""

    def __init__(
        self, config: Config, baseline: type[Method] | None = None, head: Any = None, models: Any = None
    ) -> None:
        pick_device(config.device)
        parse_corrections(config.clock.corrections)
        config = with_the_heads_encoder(config)
        self.config = config
        self._parts = (baseline, head)
        self.latest = Latest(self)
        self.models = Models(config, models)
        self.library = Library(config, self.models)
        self.searcher = Searcher(config, self.models, head)
        recipe = self.searcher.recipe
        self._grounder = Grounder(recipe.grounding, recipe.reasons, config, self.models)
        self.prepared: Prepared | None = None
        self.catalogues = Catalogues(self)
        self._folders = Folders(self, self.catalogues)
        kinds = METHODS | ({config.qa.method: baseline} if baseline else {})
        self._methods = {name: kind(config, self.models, self.searcher) for name, kind in kinds.items()}
        self.method = self._methods["both" if config.qa.method == "auto" else config.qa.method]
        """The configured way of answering. For `auto`, the one that needs all that the others need."""

    @follows_reader
    def ask(
        self,
        video: AnyPath,
        question: str,
        options: Sequence[str] = (),
        *,
        subtitles: AnyPath | None = None,
        poses: AnyPath | None = None,
        palace: Palace | AnyPath | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        like: AnyPath | None = None,
        after: Answer | None = None,
        on_moments: Callable[[SearchResult], None] | None = None,
        on_words: Callable[[str], None] | None = None,
    ) -> Answer:
        """Answer a question about a video, with the moments that the answer rests on.

        Args:
            video: A video file, or a folder of them. It may be absent if a palace is given.
            question: In English.
            options: Answers to choose among. With none, the answer is in the reader's words.
            subtitles: A subtitle file, in place of the video's own.
            poses: The camera's trajectory, for questions about where things lie.
            palace: The video's palace or its file, which saves mapping.
            since: A date, or a date and time, in ISO 8601. Only what was recorded from then on counts.
            until: The same for the end. Without either, words such as "yesterday" set the range.
            like: A photograph to search by, or a frame, as `other.mp4@1:23` or just `1:23`.
            after: An earlier answer that this follows, so that "it" and "after that" are understood.
            on_moments: Called once, as soon as the search has found its moments.
            on_words: Called with each piece of a draft of the answer. What is returned may still differ.

        Raises:
            VidlociError: If a file cannot be read, the question is empty or too long, or a model fails.

        Example:
            >>> answer = vidloci.Engine(config).ask("video.mp4", "What is on the table?", ["A cup", "A cat"])
            >>> answer.status, answer.answer in ("A cup", "A cat")
            ('ok', True)
        """
        check_question(question, options)
        request = make_request(video, question, options, subtitles, poses, period_between(since, until), like)

        def ask(text: str) -> Answer:
            return self._ask(replace(request, question=text), palace)

        return answer_in_turn(request.question, options, after, ask, Listener(on_moments, on_words))

    @follows_reader
    def chapters(self, video: AnyPath, *, uses_reader: bool = True) -> list[Chapter]:
        """Cut a video where its talk or its pictures change. The chapters are in order, and cover all of it.

        Speech is used if it has been heard, or is short enough to hear now. Otherwise the reader names them,
        or without `uses_reader` their titles are empty.

        Raises:
            VidlociError: If the video cannot be read, or a model fails.

        Example:
            >>> chapters = vidloci.Engine(config).chapters("video.mp4")
            >>> chapters[0].start_s, chapters[-1].end_s
            (0.0, 60.0)
        """
        cost = Cost()
        recording = self.library.open(Path(video))
        if not self.prepared:
            is_short = recording.video.duration_s <= self.config.tracks.auto_speech_s
            recording.make(["speech"] if is_short else [], cost)
        index = recording.index(self.searcher.recipe.index, cost)
        return list(chapters_of(recording, index, self.config, self.models, cost, uses_reader=uses_reader))

    def _ask(self, request: Request, palace: Palace | AnyPath | None) -> Answer:
        if request.video.is_dir():
            if request.subtitles or request.poses:
                raise VidlociError(f"{request.video}: subtitles and poses are of one video, not of a folder")
            if palace or self.method.uses_tools:
                return self.answer(request, Given(palace_of(request.video, palace)), Cost())
            if self.prepared and self.method.reads_graph and (video := self.prepared.settling(request)):
                return self.prepared.with_caveat(self._ask(replace(request, video=video), None), video)
            return self._folders.ask(request)
        needs_video = not (palace or self.config.data.shards)
        for file in (request.video if needs_video else None, request.subtitles, request.poses):
            if file and not file.exists():
                raise VidlociError(f"{file}: no such file")
        narrowed = self._narrowed(request)
        if narrowed.request.period and not narrowed.spans:
            return nothing_recorded(narrowed.stated(SearchResult((), Cost())))
        answer = self.answer(narrowed.request, Given(palace_of(request.video, palace)), Cost())
        return replace(answer, search=narrowed.stated(answer.search))

    @follows_reader
    def search(
        self,
        video: AnyPath,
        query: str = "",
        *,
        subtitles: AnyPath | None = None,
        palace: Palace | AnyPath | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        like: AnyPath | None = None,
    ) -> SearchResult:
        """Find the `search.k` frames that best show something, and the moments that they belong to.

        Args:
            video: A video file, or a folder to search at any depth.
            query: A description or a question. It may be empty if `like` is given.
            subtitles: A subtitle file, in place of the video's own.
            palace: The video's palace or its file, which steers the search.
            since: A date, or a date and time, in ISO 8601. Only what was recorded from then on counts.
            until: The same for the end. Without either, words such as "yesterday" set the range.
            like: A photograph to search by, or a frame, as `other.mp4@1:23` or just `1:23`.

        Raises:
            VidlociError: If a file cannot be read, or the query is empty or too long. In a folder, a video
                that cannot be read is listed in `unreadable` instead.

        Example:
            >>> found = vidloci.Engine(config).search("video.mp4", "a cup of coffee")
            >>> len(found.frames), found.moments[0].holds(found.frames[0].time_s)
            (8, True)
        """
        request = make_request(video, query, (), subtitles, None, period_between(since, until), like)
        if request.video.is_dir():
            if subtitles or palace:
                raise VidlociError(f"{video}: subtitles and a palace are of one video, not of a folder")
            return self._folders.search(request)
        narrowed = self._narrowed(request)
        if narrowed.request.period and not narrowed.spans:
            return narrowed.stated(SearchResult((), Cost()))
        return narrowed.stated(self.find(narrowed.request, palace_of(request.video, palace)))

    def index(self, video: AnyPath) -> IndexSummary:
        """Make a video's tracks now: pictures, speech and text. They are cached, and resume if stopped.

        Raises:
            VidlociError: If the video cannot be read.

        Example:
            >>> vidloci.Engine(config).index("video.mp4").duration_s
            60.0
        """
        return summarise(video, self.entry(Path(video), TRACKS), self.config)

    def index_folder(self, folder: AnyPath) -> Batch[IndexSummary]:
        """Index every video in a folder, at any depth.

        Raises:
            VidlociError: If it holds no video that can be read.

        Example:
            >>> [video.name for video in vidloci.Engine(config).index_folder(".").done]
            ['video.mp4']
        """
        shelf = self.catalogues.open(Path(folder))
        batch = shelf.index(shelf.listing.videos, TRACKS)
        summaries = {video: summarise(video, entry, self.config) for video, entry in batch.done.items()}
        return Batch(summaries, batch.unreadable)

    def transcript(
        self, video: AnyPath, out: AnyPath | None = None, *, overwrite: bool = False
    ) -> list[Subtitle]:
        """What is said, as cues with `start_s`, `end_s` and `text`. Subtitles are used where there are any.

        Args:
            video: A video file. Silence, music and a missing sound track give no cues.
            out: An `.srt` or `.vtt` file to write them to.
            overwrite: Whether to replace a file that is not an unedited transcript.

        Raises:
            VidlociError: If the video cannot be read, or `out` has another ending or cannot be written.

        Example:
            >>> vidloci.Engine(config).transcript("video.mp4")
            []
        """
        return transcribe(self.library, Path(video), optional_path(out), overwrite)

    @follows_reader
    def map(
        self,
        video: AnyPath,
        *,
        poses: AnyPath | None = None,
        out: AnyPath | None = None,
        overwrite: bool = False,
    ) -> Palace:
        """Turn a video into a graph of rooms, zones and interactions.

        Args:
            video: A video file.
            poses: The camera's trajectory, which gives the zones positions and directions.
            out: A JSON file to write it to. The corrections in an earlier palace there are kept.
            overwrite: Whether to replace a file that is no palace, or whose corrections cannot be kept.

        Raises:
            VidlociError: If a file cannot be read, or `out` may hold corrections that cannot be kept.

        Example:
            >>> vidloci.Engine(config).map("video.mp4").duration_s
            60.0
        """
        return map_video(self, Path(video), optional_path(poses), optional_path(out), overwrite)

    @follows_reader
    def map_together(self, folder: AnyPath, *, out: AnyPath | None = None, overwrite: bool = False) -> Palace:
        """Map a folder's videos as one palace, in which a place or a thing is the same in each.

        They follow each other on the palace's clock, in the order of their paths. The rest is as for `map`.

        Raises:
            VidlociError: If no video can be read. One that cannot be opened is left out, with a warning.

        Example:
            >>> [part.video for part in vidloci.Engine(config).map_together(".").recordings]
            ['video.mp4']
        """
        return map_as_one(self, Path(folder), optional_path(out), overwrite)

    def map_folder(self, folder: AnyPath, out: AnyPath, *, overwrite: bool = False) -> Batch[Path]:
        """Write each video's palace under `out`, as it finishes. Poses are read from beside each video.

        A video whose palace has corrections that cannot be kept is not mapped, and is listed in `unreadable`.

        Raises:
            VidlociError: If the folder holds no video that can be mapped.

        Example:
            >>> [file.name for file in vidloci.Engine(config).map_folder(".", "maps").done.values()]
            ['video.palace.json']
        """
        return map_each(self, Path(folder), Path(out), overwrite)

    # What folders, evaluation and training call.

    def entry(self, video: Path, tracks: Collection[Track]) -> Entry:
        """Make the picture track and those given."""
        started = time.perf_counter()
        cost = Cost()
        recording = self.library.open(video)
        with one_bar(2) as end_step:
            index = recording.index(self.searcher.recipe.index, cost)
            end_step()
            recording.make(tracks, cost)
        entry = Entry.of(recording, index, cost)
        cost.seconds = time.perf_counter() - started
        return entry

    def with_tracks(self, tracks: TracksConfig) -> "Engine":
        return Engine(replace(self.config, tracks=tracks), *self._parts)

    def with_readers(self, config: Config) -> "Engine":
        """Make an engine for a config that differs in its readers. It shares all the other models."""
        return Engine(config, *self._parts, self.models)

    def with_prepared(self, prepared: Prepared) -> "Engine":
        """One that shares the models, uses only what is prepared, and makes no track or palace."""
        engine = copy.copy(self)
        engine.prepared = prepared
        engine._folders = Folders(engine, self.catalogues)
        return engine

    def answer(self, request: Request, given: Given, cost: Cost) -> Answer:
        started = time.perf_counter()
        if self.prepared and self.method.reads_graph:
            given = replace(given, palace=self.prepared.palaces.get(request.video))
        recording = self.recording(request)
        plan = plan_question(request)
        if self.config.qa.planner == "llm" and self.method.searches:
            plan = written_plan(plan, self.models.open(self.config.llm), cost)
        name = self._choose_method(plan, recording, given)
        method = self._methods[name]
        if given.palace and not method.reads_graph:
            raise VidlociError(f"--palace: qa.method={name} does not read a graph")
        if method.searches:
            self._make_tracks(plan, request, recording, cost)
        if method.uses_tools:
            given = replace(given, scope=Scope(self, request, self.config.reader.max_side, given.palace))
        if given.frames:
            plan = replace(plan, grounding=replace(plan.grounding, photo=request.photo))
        elif method.searches:
            plan = self._grounder.ground(plan, request, recording, cost)
        answer = method.answer(plan, recording, given, cost)
        cost.seconds = time.perf_counter() - started
        return replace(answer, method=answer.method or name, search=replace(answer.search, cost=cost))

    @follows_reader
    def find(
        self, request: Request, palace: Palace | None = None, rough: bool = False, within: Span | None = None
    ) -> SearchResult:
        started = time.perf_counter()
        cost = Cost()
        plan = self.plan(request, cost)
        prior = steer(palace, plan.steering) if palace else None
        recording = self.recording(request)
        self._make_tracks(plan, request, recording, cost)
        grounding = replace(plan.grounding, within=within) if within else plan.grounding
        found = self.searcher.search(grounding, recording, prior, rough=rough)
        found.cost.add(cost)
        found.cost.seconds = time.perf_counter() - started
        return found

    def plan(self, request: Request, cost: Cost) -> Plan:
        """With the objects to look for, as the search method wants them."""
        return self._grounder.ground(plan_question(request), request, self.recording(request), cost)

    def recording(self, request: Request) -> Recording:
        return self.library.open(request.video, request.subtitles, request.subtitles_offset_s, request.poses)

    def _choose_method(self, plan: Plan, recording: Recording, given: Given) -> str:
        if self.config.qa.method != "auto":
            return self.config.qa.method
        if given.palace:
            return "both" if recording.path.is_file() else "palace"
        if given.frames or self.prepared or not plan.needs_graph:
            return "frames"
        if recording.video.duration_s > self.config.qa.auto_map_s:
            log.warning(
                "The graph would help here, but the video is longer than qa.auto_map_s. "
                "Using frames; qa.method=both maps it"
            )
            return "frames"
        return "both"

    def _narrowed(self, request: Request) -> Narrowed:
        def clocks() -> Clocks:
            recording = self.recording(request)
            return {request.video: (recording.clock, recording.video.duration_s)}

        return narrow(request, clocks) if request.period or request.video.exists() else Narrowed(request)

    def _make_tracks(self, plan: Plan, request: Request, recording: Recording, cost: Cost) -> None:
        if recording.unread and not self.prepared:
            needed = tracks_for(plan, recording.video.duration_s, self.config)
            recording.make(needed if request.tracks is None else request.tracks, cost)
