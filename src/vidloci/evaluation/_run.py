"""Put every question of a file to the system, and record what it says."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vidloci.core._cache import digest
from vidloci.core._config import Config
from vidloci.core._errors import VidlociError
from vidloci.core._files import content_stamp, write_json
from vidloci.core._progress import log, track
from vidloci.core._threads import map_unordered
from vidloci.core._types import Question
from vidloci.data._questions import check_files_exist
from vidloci.evaluation._metrics import summarise
from vidloci.evaluation._records import FORMAT_VERSION, Record, append_record, open_run, write_records

System = Callable[[Question], dict[str, Any]]


def run_questions(
    questions: list[Question],
    limit: int | None,
    system: System,
    config: Config,
    facts: dict[str, Any],
    folder: Path,
    workers: int,
) -> dict[str, Any]:
    """Returns the metrics. `facts` are whatever else, beside the settings, must be the same to resume."""
    check_files_exist(chosen := questions[:limit])
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise VidlociError(f"{folder}: another run is writing here; choose another --out") from error
    with lock:
        records, stamp = open_run(folder, config, facts), cache(content_stamp)
        posed = [_without_labels(question, config) for question in chosen]
        asked = {each.id: _fingerprint(each, stamp) for each in posed}
        done = {
            key
            for key, record in records.items()
            if record["status"] != "failed" and record["asked"] == asked.get(key)
        }
        # By video, so that each index is loaded once.
        waiting = sorted((each for each in posed if each.id not in done), key=lambda each: each.video)
        finished = map_unordered(lambda each: _attempt(system, each, asked[each.id]), waiting, workers)
        for record in track(finished, "Evaluating", len(waiting)):
            append_record(folder, record)
            records[record["id"]] = record
        write_records(folder, (records[each.id] for each in questions if each.id in records))
        metrics = summarise(chosen, records, config.search.k, answered=not facts["search_only"])
        write_json(folder / "metrics.json", metrics)
    return metrics


def _without_labels(question: Question, config: Config) -> Question:
    hidden = replace(question, answer=None, spans=(), category=None)
    return hidden if config.grounding == "given" else replace(hidden, targets=(), cues=())


def _fingerprint(question: Question, stamp: Callable[[Path], str]) -> str:
    files = [file and stamp(file) for file in (question.video, question.subtitles, question.poses)]
    return digest(files, question.question, question.options, question.targets, question.cues)


def _attempt(system: System, question: Question, fingerprint: str) -> Record:
    record = {"format_version": FORMAT_VERSION, "id": question.id, "asked": fingerprint}
    record |= {"status": "ok", "frames": [], "choice": None, "cost": None}
    try:
        return record | system(question)
    except VidlociError as error:
        log.warning("Question %s failed: %s", question.id, error)
        return record | {"status": "failed", "error": str(error)}
