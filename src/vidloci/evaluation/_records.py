"""A run's folder: its settings, and one line for each question, written as it finishes."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

from vidloci.core._config import Config
from vidloci.core._errors import VidlociError
from vidloci.core._files import read_versioned_json, write_json, write_text
from vidloci.core._load_config import changed_settings, to_yaml

Record: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1
_RECORDS, _RUN = "records.jsonl", "run.json"
# Settings that say where and how fast to run, and leave the results as they are.
_HARMLESS = ("base_url", "api_key_env", "concurrency", "timeout_s", "retries", "device")


def open_run(folder: Path, config: Config, facts: dict[str, Any]) -> dict[str, Record]:
    """Start a run, or take up the same one again. Returns the records so far, by question id."""
    settings = {key: value for key, value in asdict(config).items() if key != "train"} | facts
    records = read_records(folder) if (folder / _RECORDS).exists() else {}
    if any(record["status"] != "failed" for record in records.values()):
        before = read_versioned_json(folder / _RUN, FORMAT_VERSION)["settings"]
        changed = [key for key in changed_settings(before, settings) if not key.endswith(_HARMLESS)]
        if changed:
            raise VidlociError(
                f"{folder} holds a run with a different {', '.join(changed)}; choose another --out"
            )
    write_json(folder / _RUN, {"format_version": FORMAT_VERSION, "settings": settings})
    write_text(folder / "config.yaml", to_yaml(config))
    write_records(folder, records.values())  # drops a line that a kill cut short
    return records


def read_records(folder: Path) -> dict[str, Record]:
    """The latest record of each question."""
    path, records = folder / _RECORDS, {}
    *lines, _unfinished = path.read_bytes().split(b"\n")
    for number, line in enumerate(lines, start=1):
        try:
            record = json.loads(line)
            records[record["id"]] = record
        except (ValueError, KeyError, TypeError) as error:
            raise VidlociError(f"{path}, line {number}: not a record; delete the line to redo it") from error
    return records


def append_record(folder: Path, record: Record) -> None:
    with (folder / _RECORDS).open("a", encoding="utf-8", newline="\n") as file:
        file.write(json.dumps(record) + "\n")
        file.flush()
        os.fsync(file.fileno())


def write_records(folder: Path, records: Iterable[Record]) -> None:
    write_text(folder / _RECORDS, "".join(json.dumps(record) + "\n" for record in records))
