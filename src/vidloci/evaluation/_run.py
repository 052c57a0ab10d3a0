"""Put every question of a file to the system, and record what it says."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vidloci.core import (
    Config,
    ModelRefused,
    PromptTooLarge,
    VidlociError,
    content_stamp,
    digest,
    log,
    map_on_cluster,
    map_unordered,
    track,
    write_json,
    write_lines,
)
from vidloci.data import Example, check_files_exist, read_questions
from vidloci.engine import Engine
from vidloci.evaluation._exports import SUBMITTED, submission
from vidloci.evaluation._grading import grade
from vidloci.evaluation._judge import judge_open_answers
from vidloci.evaluation._metrics import summarise
from vidloci.evaluation._preflight import check_files
from vidloci.evaluation._records import (
    FORMAT_VERSION,
    METRICS,
    SCORES,
    SUBMISSION,
    Record,
    append_record,
    open_run,
    write_records,
)
from vidloci.evaluation._score import load_keyframes
from vidloci.evaluation._system import System, Task

_OVERFLOWS_TO_STOP = 3  # at the start of a run, which show that the prompts are too large for the model


def run_benchmark(
    engine: Engine, path: Path, folder: Path, search_only: bool, limit: int | None
) -> dict[str, Any]:
    """Returns the metrics."""
    if limit is not None and limit < 1:
        raise VidlociError(f"--limit {limit}: must be at least 1")
    config = engine.config
    questions = read_questions(path, config.data)
    system = System(engine, search_only)
    system.check(questions[0])
    chosen, tasks = questions[:limit], _tasks(questions[:limit], path, config)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise VidlociError(f"{folder}: another run is writing here; choose another --out") from error
    with lock:
        records = open_run(folder, config, system.facts)
        for stale in (METRICS, SCORES):  # they would describe other records if this run were stopped
            (folder / stale).unlink(missing_ok=True)

        def keep(new: Iterator[Record]) -> None:
            with closing(new):  # type: ignore[type-var]
                for record in new:
                    append_record(folder, record)
                    records[record["id"]] = record

        keep(_new_records(system, tasks, records))
        if config.eval.judge:
            keep(judge_open_answers(chosen, records, config, engine.models))
        # In the file's order. Answers to questions that it no longer has were paid for, so they stay.
        in_order = {each.id: records[each.id] for each in questions if each.id in records}
        write_records(folder, (in_order | records).values())
        graded = grade(chosen, records, config, answered=not system.search_only)
        write_lines(folder / SCORES, ({"format_version": FORMAT_VERSION} | asdict(each) for each in graded))
        if chosen[0].labels.benchmark in SUBMITTED and not system.search_only:
            write_json(folder / SUBMISSION, submission(chosen, records))
        write_json(folder / METRICS, metrics := summarise(chosen, graded, config))
    return metrics


def _tasks(questions: Sequence[Example], path: Path, config: Config) -> list[Task]:
    given = load_keyframes(path, config.eval.keyframes, config) if config.eval.keyframes else {}
    if (most := max((len(each.frames) for each in given.values()), default=0)) > config.search.k:
        raise VidlociError(
            f"{config.eval.keyframes} has up to {most} frames for a question; "
            f"set search.k={most}, so that the run says what the reader saw"
        )
    if not config.search.subtitles:
        questions = [each.with_request(subtitles=None) for each in questions]
    check_files_exist(questions)
    return [Task(each.id, each.request_for(config.grounding), given.get(each.id)) for each in questions]


def _new_records(system: System, tasks: Sequence[Task], records: dict[str, Record]) -> Iterator[Record]:
    stamp = cache(content_stamp)
    asked = {task.id: _fingerprint(task, stamp) for task in tasks}
    done = {
        key for key, each in records.items() if each["status"] != "failed" and each["asked"] == asked.get(key)
    }
    # By video, so that each index is loaded once.
    waiting = sorted((each for each in tasks if each.id not in done), key=lambda each: each.request.video)
    facts = check_files({task.id: task.request for task in waiting}, system.config)
    if system.config.eval.keyframes:
        for task in (each for each in waiting if each.frames is None):
            facts[task.id].setdefault("error", f"{system.config.eval.keyframes} has no frames for it")

    def record(name: str, outcome: dict[str, Any]) -> Record:
        blank: Record = {"status": "ok", "frames": [], "choice": None, "cost": None}
        return (
            {"format_version": FORMAT_VERSION, "id": name, "asked": asked[name]}
            | blank
            | facts[name]
            | outcome
        )

    yield from (record(name, {"status": "failed"}) for name in facts if "error" in facts[name])
    waiting, overflows = [task for task in waiting if "error" not in facts[task.id]], 0
    for count, (task, outcome) in enumerate(
        track(_outcomes(system, waiting), "Evaluating", len(waiting)), start=1
    ):
        if isinstance(outcome, ModelRefused):
            raise outcome
        name, overflows = task.id, overflows + isinstance(outcome, PromptTooLarge)
        if isinstance(outcome, VidlociError):
            log.warning("Question %s failed: %s", name, outcome)
        yield record(
            name,
            {"status": "failed", "error": str(outcome)} if isinstance(outcome, VidlociError) else outcome,
        )
        if overflows == count == _OVERFLOWS_TO_STOP < len(waiting) and not done:
            raise VidlociError(f"the first {count} prompts were all too large: {outcome}")


def _outcomes(system: System, tasks: Sequence[Task]) -> Iterator[tuple[Task, dict[str, Any] | VidlociError]]:
    if system.config.cluster.workers:
        make = partial(System.loaded, system.config, system.search_only)
        yield from map_on_cluster(make, tasks, lambda task: task.request.video, system.config.cluster)
    elif tasks:
        yield from map_unordered(lambda task: (task, system(task)), tasks, system.load())


def _fingerprint(task: Task, stamp: Callable[[Path], str]) -> str:
    question = task.request
    files = [file and stamp(file) for file in (question.video, question.subtitles, question.poses)]
    frames = task.frames and [frame.time_s for frame in task.frames.frames]
    extras = filter(None, (question.subtitles_offset_s, question.pictures, frames))
    return digest(files, question.question, question.options, question.targets, question.cues, *extras)
