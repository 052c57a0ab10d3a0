"""A run's folder: its settings, and one line for each question, written as it finishes."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from vidloci.core import (
    ROLES,
    Config,
    VidlociError,
    changed_settings,
    read_versioned_json,
    setting_in,
    to_yaml,
    write_json,
    write_lines,
    write_text,
)

Record: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1
RECORDS, RUN, METRICS, SCORES = "records.jsonl", "run.json", "metrics.json", "scores.jsonl"
CONFIG, SUBMISSION = "config.yaml", "submission.json"
# Settings that say where and how fast to run, or how to score, and leave the records as they are.
_HARMLESS = re.compile(
    r"device|(?:cluster|data|train|judge)\..*|eval\.(?:judge|tolerance_s|ssim|semantic)"
    r"|\w+\.(?:base_url|api_key_env|concurrency|timeout_s|retries)"
)


def result_changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """Those that can change what the system says. A role that only follows the reader is left out."""

    def follows_the_reader(key: str) -> bool:
        own = f"reader.{key.partition('.')[2]}"
        return key.startswith(ROLES) and all(
            setting_in(e, key) == setting_in(e, own) for e in (before, after)
        )

    changed = changed_settings(before, after)
    return [key for key in changed if not _HARMLESS.fullmatch(key) and not follows_the_reader(key)]


def run_settings(folder: Path) -> dict[str, Any]:
    return read_versioned_json(folder / RUN, FORMAT_VERSION)["settings"]


def open_run(folder: Path, config: Config, facts: dict[str, Any]) -> dict[str, Record]:
    """Start a run, or take up the same one again. Returns the records so far, by question id."""
    theirs = [name for name in (CONFIG, RECORDS, METRICS, SCORES, SUBMISSION) if (folder / name).exists()]
    if theirs and not (folder / RUN).exists():
        raise VidlociError(f"{folder} is not a run, and its {theirs[0]} would be lost; choose another --out")
    settings = {key: value for key, value in asdict(config).items() if key != "train"} | facts
    records = read_records(folder) if (folder / RECORDS).exists() else {}
    has_answers = any(record["status"] != "failed" for record in records.values())
    if has_answers and (changed := result_changes(run_settings(folder), settings)):
        raise VidlociError(
            f"{folder} holds a run with a different {', '.join(changed)}; choose another --out"
        )
    write_json(
        folder / RUN,
        {"format_version": FORMAT_VERSION, "vidloci_version": version("vidloci"), "settings": settings},
    )
    write_text(folder / CONFIG, to_yaml(config))
    write_records(folder, records.values())  # drops a line that a kill cut short
    return records


def read_records(folder: Path) -> dict[str, Record]:
    """The latest record of each question."""
    path, records = folder / RECORDS, {}
    lines = path.read_bytes().split(b"\n")
    for number, line in enumerate(lines, start=1):
        try:
            record = json.loads(line)
            records[record["id"]] = record
        except (ValueError, KeyError, TypeError) as error:
            if line.strip() and number < len(lines):  # a kill may have cut the last one short
                raise VidlociError(
                    f"{path}, line {number}: not a record; delete the line to redo it"
                ) from error
    return records


def append_record(folder: Path, record: Record) -> None:
    try:
        with (folder / RECORDS).open("a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(record) + "\n")
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise VidlociError(f"{folder / RECORDS}: {error.strerror}; the same command resumes") from error


def write_records(folder: Path, records: Iterable[Record]) -> None:
    write_lines(folder / RECORDS, records)
