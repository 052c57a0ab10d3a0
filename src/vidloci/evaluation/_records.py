"""A run's folder: its settings, one record for each question, and their grades."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self, TypeAlias

from vidloci.core import (
    NO_NEW_TRACKS,
    ROLES,
    Config,
    Output,
    VidlociError,
    WouldBeLost,
    changed_settings,
    read_text,
    read_versioned_json,
    setting_in,
    to_yaml,
    training_of,
    write_json,
    write_lines,
    write_text,
)

Record: TypeAlias = dict[str, Any]
"""What the system said about one question. docs/formats.md lists the fields."""

FORMAT_VERSION = 1
CONFIG = "config.yaml"
METRICS = "metrics.json"
RECORDS = "records.jsonl"
RUN = "run.json"
SCORES = "scores.jsonl"
SUBMISSION = "submission.json"
MISSING: Record = {"status": "missing", "frames": [], "moments": [], "choice": None, "cost": None}

# Settings that say where and how fast to run, or how to score, and leave the records as they are.
# A run of an earlier version that had one of these counts as having had the default.
_EARLIER_DEFAULTS = {
    ("qa", "least_confidence"): 0.5,
    ("palace", "least_verb_confidence"): 0.4,
    ("captioner", "max_side"): 384,
}
_HARMLESS = re.compile(
    r"device|(?:cluster|clock|data|train|judge)\..*|eval\.(?:judge|tolerance_s|ssim|semantic)"
    r"|\w+\.(?:base_url|api_key_env|concurrency|timeout_s|retries)"
)


@dataclass(frozen=True)
class Graded:
    """One line of `scores.jsonl`."""

    id: str
    question: str
    """A digest of its words and labels."""
    status: str
    category: str | None
    length_group: str | None
    measures: dict[str, float]
    """From 0 to 1: only those for which the question has a label and the system gave that kind of output."""
    cost: dict[str, Any] | None


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    settings: dict[str, Any]
    metrics: dict[str, Any]
    graded: dict[str, Graded]
    head: dict[str, Any] | None = None
    """The `seed` and the `recipe` with which its `search.checkpoint` was trained."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        scores = folder / SCORES
        if not (folder / METRICS).exists() or not scores.exists():
            raise VidlociError(f"{folder}: not a finished run; `vidloci eval` finishes or resumes one")
        try:
            lines = map(json.loads, read_text(scores).splitlines())
            graded = {line["id"]: Graded(*(line[field.name] for field in fields(Graded))) for line in lines}
        except (ValueError, KeyError, TypeError) as error:
            raise VidlociError(f"{scores}: damaged; the same `vidloci eval` writes it again") from error
        metrics = read_versioned_json(folder / METRICS, FORMAT_VERSION)
        head = read_versioned_json(folder / RUN, FORMAT_VERSION).get("head")
        return cls(folder, run_settings(folder), metrics, graded, head)

    @property
    def measures(self) -> set[str]:
        return {name for each in self.graded.values() for name in each.measures}

    def setting(self, key: str) -> Any:
        return setting_in(self.settings, key)

    def records(self) -> dict[str, Record]:
        return read_records(self.folder)


def run_settings(folder: Path) -> dict[str, Any]:
    about = read_versioned_json(folder / RUN, FORMAT_VERSION)
    # A run from before there were tracks of words had them off.
    settings = {"tracks": asdict(NO_NEW_TRACKS)} | about["settings"]
    if about.get("vidloci_version") in (None, "0.2.0"):
        for (section, name), earlier in _EARLIER_DEFAULTS.items():
            if settings[section].get(name) == earlier:
                del settings[section][name]
    return settings


def result_changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """List the settings that can change what the system says.

    A role that only follows the reader is left out.
    """

    def follows_the_reader(key: str) -> bool:
        readers_key = f"reader.{key.partition('.')[2]}"
        is_same = (setting_in(each, key) == setting_in(each, readers_key) for each in (before, after))
        return key.startswith(ROLES) and all(is_same)

    changed = changed_settings(before, after)
    return [key for key in changed if not _HARMLESS.fullmatch(key) and not follows_the_reader(key)]


def open_run(folder: Path, config: Config, facts: dict[str, Any]) -> dict[str, Record]:
    """Start a run, or take up the same one again. Returns the records so far, by question id."""
    theirs = [name for name in (CONFIG, RECORDS, METRICS, SCORES, SUBMISSION) if (folder / name).exists()]
    if theirs and not (folder / RUN).exists():
        raise VidlociError(f"{folder} is not a run, and its {theirs[0]} would be lost; choose another --out")
    settings = {key: value for key, value in asdict(config).items() if key != "train"} | facts
    earlier = run_settings(folder) if (folder / RUN).exists() else settings
    records = read_records(folder) if (folder / RECORDS).exists() else {}
    has_answers = any(record["status"] != "failed" for record in records.values())
    changed = ", ".join(result_changes(earlier, settings)) if has_answers else ""
    if changed:
        raise VidlociError(f"{folder} holds a run with a different {changed}; choose another --out")
    about: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "vidloci_version": version("vidloci"),
        "settings": settings,
    }
    if checkpoint := config.search.checkpoint:
        about["head"] = training_of(Path(checkpoint), "search.checkpoint")
    write_json(folder / RUN, about)
    with suppress(WouldBeLost), Output(folder / CONFIG, "run").writing() as path:  # An edited one is kept.
        write_text(path, to_yaml(config))
    write_lines(folder / RECORDS, records.values())  # drops a line that a kill cut short
    for stale in (METRICS, SCORES):  # they would describe other records if this run were stopped
        (folder / stale).unlink(missing_ok=True)
    return records


def read_records(folder: Path) -> dict[str, Record]:
    """Return the latest record of each question."""
    path = folder / RECORDS
    if not path.is_file():
        raise VidlociError(f"{folder}: not a run, since it has no {RECORDS}")
    lines = path.read_bytes().split(b"\n")
    records = {}
    for number, line in enumerate(lines, start=1):
        try:
            record = json.loads(line)
            records[record["id"]] = record
        except (ValueError, KeyError, TypeError) as error:
            if line.strip() and number < len(lines):  # a kill may have cut the last one short
                message = f"{path}, line {number}: not a record; delete the line to redo it"
                raise VidlociError(message) from error
    return records


def append_record(folder: Path, record: Record) -> None:
    try:
        with (folder / RECORDS).open("a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(record) + "\n")
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise VidlociError(f"{folder / RECORDS}: {error.strerror}; the same command resumes") from error


def write_grades(folder: Path, graded: Iterable[Graded]) -> None:
    write_lines(folder / SCORES, ({"format_version": FORMAT_VERSION} | asdict(each) for each in graded))


def frame_times_s(record: Record) -> list[float]:
    return [frame["time_s"] for frame in record["frames"]]
