"""The public `Engine`: it turns a caller's arguments into a request, and hands that to the `Pipeline`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from vidloci.core import (
    AnyPath,
    Config,
    Cost,
    Output,
    RebuiltForReader,
    Request,
    Subtitle,
    VidlociError,
    check_question,
)
from vidloci.data import read_photo, write_subtitles
from vidloci.engine._pipeline import Pipeline
from vidloci.library import Batch, Entry, IndexSummary, map_as_one, map_each, map_video
from vidloci.palace import Palace
from vidloci.planning import period_between
from vidloci.qa import Answer, Chapter, Listener, chapters_of
from vidloci.recording import TRACKS
from vidloci.search import OwnParts, SearchResult


class Engine:
    """Index, search, ask, map and evaluate. A model is loaded when it is first needed, and then kept.

    Args:
        config: From `load_config`. With none, every setting has its default.
        head: A torch module of your own that `train_tstar` trained. `search.checkpoint` has its weights.
        scorer: An object of your own, with `score(query, cells)`, in place of `search.scorer`.
        selector: A selection rule of your own, in place of `search.selector`. It is called with a video's
            `VideoScores` and K, and gives the times of at most K frames, best first.

    Raises:
        VidlociError: If `device` names one that is not there, or `search.checkpoint` is not a head.

    Example:
        >>> engine = vidloci.Engine(config)
        >>> engine.search("video.mp4", "a cat").frames[0].video
        'video.mp4'
    """

    def __init__(
        self, config: Config | None = None, *, head: Any = None, scorer: Any = None, selector: Any = None
    ) -> None:
        config = config or Config()
        if head and config.cluster.workers:
            raise VidlociError("cluster.workers: a head of your own runs only in this process")
        own = OwnParts(head, scorer, selector)
        self._pipelines = RebuiltForReader(config, partial(Pipeline, own=own))

    @property
    def config(self) -> Config:
        return self._pipelines.current.config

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
        after: Answer | SearchResult | None = None,
        on_moments: Callable[[SearchResult], None] | None = None,
        on_words: Callable[[str], None] | None = None,
        on_step: Callable[[str], None] | None = None,
    ) -> Answer:
        """Answer a question about a video, with the moments that the answer rests on.

        Args:
            video: A video file, or a folder of them. It may be absent if a palace is given.
            question: It is understood best in English.
            options: Answers to choose among. With none, the answer is in the reader's words.
            subtitles: A subtitle file, in place of the video's own.
            poses: The camera's trajectory, for questions about where things lie.
            palace: The video's palace or its file, which saves mapping.
            since: A date, or a date and time, in ISO 8601. Only what was recorded from then on counts.
            until: The same for the end. Without either, words such as "yesterday" set the range.
            like: A photograph to search by, or a frame, as `other.mp4@1:23` or just `1:23`.
            after: The earlier answer or search that "it" and "after that" refer to.
            on_moments: Called once, as soon as the search has found its moments.
            on_words: Called with each piece of a draft of the answer. What is returned may still differ.
            on_step: Called with a few words on each search or look that an agent begins.

        Raises:
            VidlociError: If a file cannot be read, the question is empty or too long, or a model fails.

        Example:
            >>> answer = vidloci.Engine(config).ask("video.mp4", "What is on the table?", ["A cup", "A cat"])
            >>> answer.status, answer.answer in ("A cup", "A cat")
            ('ok', True)
        """
        check_question(question, options)
        request = _request(video, question, since, until, like, subtitles)
        request = replace(request, options=tuple(options), poses=_optional_path(poses))
        needs_video = not (palace or self.config.data.shards)
        for file in (request.video if needs_video else None, request.subtitles, request.poses):
            if file and not file.exists():
                raise VidlociError(f"{file}: no such file")
        graph = _loaded(palace)
        listener = Listener(on_moments, on_words, on_step=on_step)
        return self._pipelines.run(
            lambda pipeline: pipeline.ask(request, pipeline.collection(request, graph), after, listener)
        )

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
        request = _request(video, query, since, until, like, subtitles)
        if request.video.is_dir() and (subtitles or palace):
            raise VidlociError(f"{video}: subtitles and a palace are of one video, not of a folder")
        graph = _loaded(palace)
        return self._pipelines.run(
            lambda pipeline: pipeline.search(request, pipeline.collection(request, graph))
        )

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

        def cut(pipeline: Pipeline) -> list[Chapter]:
            cost = Cost()
            recording = pipeline.recordings.open(Path(video))
            is_short = recording.video.duration_s <= pipeline.config.tracks.auto_speech_s
            recording.make(["speech"] if is_short else [], cost)
            return list(chapters_of(recording, pipeline.models, cost, uses_reader=uses_reader))

        return self._pipelines.run(cut)

    def index(self, video: AnyPath) -> IndexSummary:
        """Make a video's tracks now: pictures, speech and text. They are cached, and resume if stopped.

        Raises:
            VidlociError: If the video cannot be read.

        Example:
            >>> vidloci.Engine(config).index("video.mp4").duration_s
            60.0
        """
        entry = Entry.make(self._pipelines.current.recordings.open(Path(video)), TRACKS)
        return entry.summary(Path(video), self.config.clock.corrections)

    def index_folder(self, folder: AnyPath) -> Batch[IndexSummary]:
        """Index every video in a folder, at any depth.

        Raises:
            VidlociError: If it holds no video that can be read.

        Example:
            >>> [video.name for video in vidloci.Engine(config).index_folder(".").done]
            ['video.mp4']
        """
        if not Path(folder).is_dir():
            raise VidlociError(f"{folder}: not a folder")
        collection = self._pipelines.current.collection(Request(Path(folder), ""))
        batch = collection.entries(collection.videos, TRACKS)
        corrections = self.config.clock.corrections
        summaries = {video: entry.summary(video, corrections) for video, entry in batch.done.items()}
        return Batch(summaries, batch.unreadable | collection.unreadable)

    def transcript(
        self, video: AnyPath, out: AnyPath | None = None, *, overwrite: bool = False
    ) -> list[Subtitle]:
        """Return what is said, as cues with `start_s`, `end_s` and `text`, from subtitles if there are any.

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
        if out and Path(out).suffix.lower() not in (".srt", ".vtt"):
            raise VidlociError(f"{out}: a transcript's name must end in .srt or .vtt")
        output = Output(out, "transcript", [video], overwrite) if out else None
        recordings = self._pipelines.current.recordings
        recording = recordings.open(Path(video))
        if recordings.config.tracks.speech == "never" and not recording.subtitles:
            raise VidlociError(
                f"{video} has no subtitles, and tracks.speech or search.method keeps speech off"
            )
        recording.make(["speech"], Cost())
        cues = list(recording.cues("speech"))
        if output:
            with output.writing() as path:
                write_subtitles(path, cues)
        return cues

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
        files = Path(video), _optional_path(poses), _optional_path(out)
        return self._pipelines.run(lambda pipeline: map_video(pipeline.recordings, *files, overwrite))

    def map_together(self, folder: AnyPath, *, out: AnyPath | None = None, overwrite: bool = False) -> Palace:
        """Map a folder's videos as one palace, in which a place or a thing is the same in each.

        They follow each other on the palace's clock, in the order in which they were recorded. Only
        those that `out` lacks are mapped, unless the settings have changed. The rest is as for `map`.

        Raises:
            VidlociError: If no video can be read. One that cannot be opened is left out, with a warning.

        Example:
            >>> [part.video for part in vidloci.Engine(config).map_together(".").recordings]
            ['video.mp4']
        """
        files = Path(folder), _optional_path(out)
        return self._pipelines.run(lambda pipeline: map_as_one(pipeline.recordings, *files, overwrite))

    def map_folder(self, folder: AnyPath, out: AnyPath, *, overwrite: bool = False) -> Batch[Path]:
        """Write each video's palace under `out`, as it finishes. Poses are read from beside each video.

        A video whose palace has corrections that cannot be kept is not mapped, and is listed in `unreadable`.

        Raises:
            VidlociError: If the folder holds no video that can be mapped.

        Example:
            >>> [file.name for file in vidloci.Engine(config).map_folder(".", "maps").done.values()]
            ['video.palace.json']
        """
        files = Path(folder), Path(out)
        return self._pipelines.run(lambda pipeline: map_each(pipeline.recordings, *files, overwrite))

    def evaluate(
        self, questions: AnyPath, out: AnyPath, *, search_only: bool = False, limit: int | None = None
    ) -> dict[str, Any]:
        """Run a question file, or resume its run, and return what `out/metrics.json` holds.

        Args:
            questions: A question file, in any format of docs/formats.md.
            out: The run's folder.
            search_only: Find frames, and ask no reader.
            limit: How many questions to take from the start of the file.

        Raises:
            VidlociError: If a file cannot be read, or `out` holds a run with other settings. A question that
                fails is recorded, and counts as wrong.

        Example:
            >>> engine = vidloci.Engine(config)
            >>> engine.evaluate("questions.jsonl", "searched", search_only=True, limit=2)["questions"]
            2
        """
        from vidloci.engine._evaluating import evaluate

        return evaluate(self._pipelines.current, Path(questions), Path(out), search_only, limit)


def _request(
    video: AnyPath,
    text: str,
    since: str | date | None,
    until: str | date | None,
    like: AnyPath | None,
    subtitles: AnyPath | None,
) -> Request:
    if text.strip() or not like:
        check_question(text, ())
    period = period_between(since, until)
    photo = read_photo(str(like), Path(video)) if like else None
    return Request(Path(video), text.strip(), subtitles=_optional_path(subtitles), period=period, photo=photo)


def _loaded(palace: Palace | AnyPath | None) -> Palace | None:
    return palace if palace is None or isinstance(palace, Palace) else Palace.load(palace)


def _optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
