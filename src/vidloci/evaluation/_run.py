"""Put every question of a file to the system, and record what it says."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock, Timeout

from vidloci.core import (
    NO_NEW_TRACKS,
    Config,
    ModelRefused,
    PromptTooLarge,
    Request,
    VidlociError,
    content_stamp,
    digest,
    first_line,
    log,
    map_ahead,
    map_on_cluster,
    map_unordered,
    track,
    usable_cores,
    write_json,
    write_lines,
)
from vidloci.data import Example, check_files_exist, read_poses, read_questions, read_subtitles
from vidloci.evaluation._exports import SUBMITTED, submission
from vidloci.evaluation._grading import grade
from vidloci.evaluation._judge import judge_open_answers
from vidloci.evaluation._metrics import summarise
from vidloci.evaluation._predictions import load_keyframes
from vidloci.evaluation._records import (
    FORMAT_VERSION,
    METRICS,
    MISSING,
    RECORDS,
    RUN,
    SUBMISSION,
    Record,
    append_record,
    open_run,
    run_settings,
    write_grades,
)
from vidloci.models import Models
from vidloci.recording import TRACKS
from vidloci.search import SearchResult
from vidloci.video import Video

_OVERFLOWS_TO_STOP = 3  # at the start of a run, which show that the prompts are too large for the model


@dataclass(frozen=True)
class Task:
    """A question without its labels."""

    id: str
    request: Request
    frames: SearchResult | None = None
    """From `eval.keyframes`, in place of a search."""


class System(Protocol):
    """The system under test, in this process or in a worker."""

    @property
    def search_only(self) -> bool: ...

    @property
    def models(self) -> Models:
        """Give its models, whose `config` holds its settings."""

    @property
    def facts(self) -> dict[str, Any]:
        """Give what must be the same, beside the settings, for a run to resume."""

    @property
    def in_worker(self) -> Callable[[], "System"]:
        """Give a function, small enough to send, that makes the same system in another process."""

    def check(self, request: Request) -> None:
        """Raise now for a bad setting, which would otherwise fail each question in turn."""

    def load(self) -> int:
        """Load the models here, and return how many questions are worth putting at once."""

    def respond(self, request: Request, frames: SearchResult | None) -> Record: ...


def settings_to_resume(folder: Path, config: Config) -> Config:
    """Keep speech and text on screen off for a run that was started without them."""
    without = asdict(NO_NEW_TRACKS).items()
    started_without = (folder / RUN).exists() and run_settings(folder)["tracks"].items() <= without
    if not (started_without and config.tracks == Config().tracks):
        return config
    log.info("%s was started without speech and text on screen, so they stay off", folder)
    return replace(config, tracks=NO_NEW_TRACKS)


def run_benchmark(system: System, path: Path, folder: Path, limit: int | None) -> dict[str, Any]:
    """Run a question file or resume its run, and return the metrics."""
    if limit is not None and limit < 1:
        raise VidlociError(f"--limit {limit}: must be at least 1")
    config = system.models.config
    search_only = system.search_only
    examples = read_questions(path, config.data)
    chosen = examples[:limit]
    system.check(examples[0].request)
    tasks = _tasks(chosen, path, config)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise VidlociError(f"{folder}: another run is writing here; choose another --out") from error
    with lock:
        records = open_run(folder, config, system.facts)

        def keep(new: Generator[Record, None, None]) -> None:
            with closing(new):
                for record in new:
                    append_record(folder, record)
                    records[record["id"]] = record

        keep(_new_records(system, tasks, records))
        if config.eval.judge:
            keep(judge_open_answers(chosen, records, config, system.models))
        # In the file's order. Answers to questions that it no longer has were paid for, so they stay.
        in_order = {each.id: records[each.id] for each in examples if each.id in records}
        write_lines(folder / RECORDS, (in_order | records).values())
        graded = grade(chosen, records, config, answered=not search_only)
        write_grades(folder, graded)
        if chosen[0].labels.benchmark in SUBMITTED and not search_only:
            write_json(folder / SUBMISSION, submission(chosen, records))
        metrics = summarise(chosen, graded, config)
        write_json(folder / METRICS, metrics)
    return metrics


def _tasks(examples: Sequence[Example], path: Path, config: Config) -> list[Task]:
    given = load_keyframes(path, config.eval.keyframes, config) if config.eval.keyframes else {}
    most = max((len(each.frames) for each in given.values()), default=0)
    if most > config.search.k:
        raise VidlociError(
            f"{config.eval.keyframes} has up to {most} frames for a question; "
            f"set search.k={most}, so that the run says what the reader saw"
        )
    if not config.search.subtitles:
        examples = [each.with_request(subtitles=None) for each in examples]
    check_files_exist(examples)
    return [Task(each.id, each.request_for(config.grounding), given.get(each.id)) for each in examples]


def _new_records(
    system: System, tasks: Sequence[Task], records: Mapping[str, Record]
) -> Generator[Record, None, None]:
    """Make records for the questions that are new, were edited, or failed."""
    stamp = cache(content_stamp)
    asked = {task.id: _fingerprint(task, stamp) for task in tasks}
    answered = {name: each["asked"] for name, each in records.items() if each["status"] != "failed"}
    waiting = [task for task in tasks if answered.get(task.id) != asked[task.id]]
    is_fresh = len(waiting) == len(tasks)
    waiting.sort(key=lambda task: task.request.video)  # so that each index is loaded once
    facts = _check_files(waiting, system.models.config)

    def record(name: str, outcome: Record) -> Record:
        header = {"format_version": FORMAT_VERSION, "id": name, "asked": asked[name]}
        return header | MISSING | {"status": "ok"} | facts[name] | outcome

    yield from (record(name, {"status": "failed"}) for name in facts if "error" in facts[name])
    waiting = [task for task in waiting if "error" not in facts[task.id]]
    outcomes = track(_outcomes(system, waiting), "Evaluating", len(waiting))
    overflows = 0
    for count, (task, outcome) in enumerate(outcomes, start=1):
        if isinstance(outcome, ModelRefused):
            raise outcome
        if not isinstance(outcome, VidlociError):
            yield record(task.id, outcome)
            continue
        log.warning("Question %s failed: %s", task.id, outcome)
        yield record(task.id, {"status": "failed", "error": str(outcome)})
        overflows += isinstance(outcome, PromptTooLarge)
        if is_fresh and overflows == count == _OVERFLOWS_TO_STOP and count < len(waiting):
            raise VidlociError(f"the first {count} prompts were all too large: {outcome}")


def _outcomes(system: System, tasks: Sequence[Task]) -> Iterator[tuple[Task, Record | VidlociError]]:
    cluster = system.models.config.cluster
    if cluster.workers:
        in_worker = system.in_worker
        yield from map_on_cluster(
            lambda: partial(_attempt, in_worker()), tasks, lambda task: task.request.video, cluster
        )
    elif tasks:
        yield from map_unordered(lambda task: (task, _attempt(system, task)), tasks, system.load())


def _attempt(system: System, task: Task) -> Record | VidlociError:
    try:
        # Every track is made, so that no result depends on what was cached.
        return system.respond(replace(task.request, tracks=TRACKS), task.frames)
    except VidlociError as error:
        return error
    except (OSError, MemoryError):  # the next question would meet them too
        raise
    except Exception as error:  # such as a fault in an outside scorer, which must not end a long run
        return VidlociError(f"{type(error).__name__}: {first_line(error)}")


def _fingerprint(task: Task, stamp: Callable[[Path], str]) -> str:
    """Stored runs hold it, so a new part may be added only where it is set."""
    request = task.request
    files = [file and stamp(file) for file in (request.video, request.subtitles, request.poses)]
    frames = task.frames and [frame.time_s for frame in task.frames.frames]
    extras = filter(None, (request.subtitles_offset_s, request.pictures, frames))
    return digest(files, request.question, request.options, request.targets, request.cues, *extras)


def _check_files(tasks: Sequence[Task], config: Config) -> dict[str, Record]:
    """Return, by question id, its video's `duration_s` and `fps`, and any `error` that fails it alone."""
    by_video = defaultdict(list)
    for task in tasks:
        by_video[task.request.video].append(task)
    checked = map_ahead(lambda path: _check_video(path, by_video[path], config), by_video, usable_cores())
    facts: dict[str, Record] = {}
    for found in track(checked, "Checking files", len(by_video)):
        facts |= found
    for error in dict.fromkeys(each["error"] for each in facts.values() if "error" in each):
        log.warning("%s; its questions will count as failed", error)
    for task in tasks:
        if config.eval.keyframes and task.frames is None:
            facts[task.id].setdefault("error", f"{config.eval.keyframes} has no frames for it")
    return facts


def _check_video(path: Path, tasks: Sequence[Task], config: Config) -> dict[str, Record]:
    try:
        video = Video(path, config.video.backend)
    except VidlociError as error:
        return {task.id: {"error": str(error)} for task in tasks}

    @cache
    def error_in(subtitles: Path | None, offset_s: float | None, poses: Path | None) -> Record:
        try:
            if subtitles:
                read_subtitles(
                    subtitles, video.duration_s, (offset_s or 0) + config.search.subtitles_offset_s
                )
            if poses:
                read_poses(poses, config.poses, video.duration_s, video.fps)
        except VidlociError as error:
            return {"error": str(error)}
        return {}

    about = {"duration_s": video.duration_s, "fps": video.fps}
    return {
        task.id: about | error_in(task.request.subtitles, task.request.subtitles_offset_s, task.request.poses)
        for task in tasks
    }
