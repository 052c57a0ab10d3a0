"""Saved predictions, ours or in a benchmark's own format, as records by question id."""

from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from vidloci.core import DataConfig, VidlociError, log
from vidloci.data import (
    Example,
    FrameClock,
    Row,
    as_number,
    as_rows,
    as_span,
    parse_each,
    read_content,
    without_zero_fraction,
)
from vidloci.evaluation._records import FORMAT_VERSION, RECORDS, RUN, Record, read_records
from vidloci.models import parse_choice

_ID_FIELDS = ("id", "q_uid")
_CHOICE_FIELDS = ("choice", "prediction", "pred")
_FRAME_FIELDS = ("frames", "keyframe_timestamps", "frame_idx")
_COLUMNS = {*_ID_FIELDS, *_CHOICE_FIELDS, *_FRAME_FIELDS, "reply", "span", "answer", "question", "video"}
# Of our own records. Other programs use these names for other things.
_KEPT = ("status", "cost", "model", "probabilities", "judge", "error", "confidence", "relation")


def read_predictions(
    path: Path, questions: Sequence[Example], config: DataConfig, wanted: Sequence[Example]
) -> dict[str, Record]:
    """Some formats go by place, so `questions` must be the whole file's. Only the `wanted` are read."""
    by_id = {without_zero_fraction(each.id): each for each in questions} | {
        each.id: each for each in questions
    }
    unclaimed: dict[tuple[str, str], deque[Example]] = defaultdict(deque)
    for each in questions:
        unclaimed[each.request.video.stem, each.request.question].append(each)
    wanted_ids = {each.id for each in wanted}
    clock = FrameClock(config)
    records: dict[str, Record] = {}
    strangers = []

    def parse(row: Row) -> None:
        if row.first_of(*_ID_FIELDS) in row or "video_path" not in row:
            name = row.text(row.first_of(*_ID_FIELDS))
            question = by_id.get(name) or by_id.get(without_zero_fraction(name))
        else:  # T*'s files have no ids
            name = row.text("question")
            alike = unclaimed[PureWindowsPath(row.text("video_path")).stem, name]
            question = alike.popleft() if alike else None
        if question is None:
            strangers.append(name)
        elif question.id in wanted_ids:
            # A run that was stopped may hold a question's failure and then its answer.
            if question.id in records and "format_version" not in row:
                raise ValueError(f"a second prediction for '{name}'")
            records[question.id] = _record(row, question, clock)

    rows = _rows(path, questions, wanted)
    parse_each(rows, parse)
    if not records:
        hint = f"; it has '{strangers[0]}' where they have '{wanted[0].id}'" if strangers else ""
        raise VidlociError(f"{path}: no prediction is for any of the questions{hint}")
    if not any(map(_has_output, records.values())):
        raise VidlociError(f"{path}: no record has a choice, prediction, reply, span or frames")
    if strangers:
        log.warning(
            "%s: %d predictions are for no question, such as '%s'", path, len(strangers), strangers[0]
        )
    left_out = sorted({name for row in rows if row.delimiter for name in row} - _COLUMNS - {""})
    if left_out:
        log.warning("%s: left out the columns %s", path, ", ".join(left_out))
    return records


def _has_output(record: Record) -> bool:
    return record["status"] != "ok" or any(map(record.get, ("reply", "span", "frames")))


def _rows(path: Path, questions: Sequence[Example], wanted: Sequence[Example]) -> list[Row]:
    if path.is_dir() or (path.name == RECORDS and path.with_name(RUN).exists()):
        folder = path if path.is_dir() else path.parent
        records = read_records(folder)
        return [Row(f"{folder / RECORDS}, question {name}", records[name].items()) for name in records]
    content = read_content(path, " or ".join(_ID_FIELDS))
    if isinstance(content, dict):
        entries = content["data"] if isinstance(content.get("data"), dict) else content  # as LLoVi writes
        fields = {
            name: _entry(value, questions[0].labels.benchmark) | {"id": name}
            for name, value in entries.items()
        }
        return [Row(f"{path}, entry {name}", each.items()) for name, each in fields.items()]
    if isinstance(content, list) and content and all(isinstance(each, list) for each in content):
        listed = questions if len(questions) == len(content) else wanted
        if len(listed) != len(content):
            raise VidlociError(f"{path}: {len(content)} lists of frames, for {len(questions)} questions")
        content = [{"id": each.id, "frame_idx": frames} for each, frames in zip(listed, content, strict=True)]
    return as_rows(path, content)


def _entry(value: Any, benchmark: str | None) -> dict[str, Any]:
    """The fields of a prediction that is keyed by its id."""
    if benchmark == "amb" and isinstance(value, list) and value:  # chosen and correct, from 1
        chosen = str(value[0])
        return {"choice": int(chosen) - 1 if chosen.isdigit() else None, "reply": chosen}
    if isinstance(value, dict):
        return value
    return {"span" if isinstance(value, list) else "choice": value}


def _record(row: Row, question: Example, clock: FrameClock) -> Record:
    record: Record = {"status": "ok", "choice": None, "frames": _frames(row, question.request.video, clock)}
    if "format_version" in row:
        if row["format_version"] != FORMAT_VERSION:
            raise ValueError(
                f"format_version is {row['format_version']!r}; this vidloci reads {FORMAT_VERSION}"
            )
        record |= {key: row[key] for key in _KEPT if key in row}
    record |= {key: row.number(key) for key in ("fps", "duration_s") if key in row}
    if "span" in row:
        record["span"] = as_span(row.literal("span"), "span")
    if "reply" in row:
        record["reply"] = row.text("reply")
    if not question.request.options:
        # `answer` is the truth in a file that repeats the questions.
        key = row.first_of(*_CHOICE_FIELDS) if "question" in row else row.first_of("answer", *_CHOICE_FIELDS)
        return record | dict.fromkeys(("answer", "reply"), row.text(key)) if key in row else record
    record = _choice(row, question.request.options, record)
    is_unparsed = "reply" in record and record["choice"] is None and record["status"] == "ok"
    return record | {"status": "unparsed"} if is_unparsed else record


def _choice(row: Row, options: Sequence[str], record: Record) -> Record:
    """The record with its choice, which is stated as an index, as -1 for none, or as a reply."""
    is_ours = "format_version" in row
    is_bare_table = row.delimiter and not row.names & {"question", *_CHOICE_FIELDS}
    fields = ("answer",) if is_bare_table else _CHOICE_FIELDS  # elsewhere, `answer` is the truth
    key = row.first_of(*fields)
    if key not in row:
        if "reply" in row and not is_ours:
            return record | {"choice": parse_choice(record["reply"], options)}
        # An empty choice is an answer that failed, where no such field would mean a search alone.
        return record | {"reply": ""} if row.names.intersection(fields) and not is_ours else record
    if row.whole(key) is None:
        choice = parse_choice(row.text(key), options)
    elif row.whole(key) == -1:
        choice = None
    else:
        choice = row.index(key, options) if row.delimiter else row.choice(key, options)
    if is_ours and choice is not None and row.get("answer") not in (None, options[choice]):
        raise ValueError(f"it chose '{row['answer']}', and the options have changed since; run eval again")
    return {"reply": row.text(key)} | record | {"choice": choice}


def _frames(row: Row, video: Path, clock: FrameClock) -> list[dict[str, float]]:
    frames: Sequence[Any] = row.listed(row.first_of("frames", "keyframe_timestamps"))
    if "frame_idx" in row:
        frames = clock.seconds(video, row.frame_numbers("frame_idx"))
    belief = row.numbers("keyframe_distribution")
    if belief:  # T* lists its frames in time order, and its belief by the second
        frames = sorted(frames, key=lambda time_s: -belief[min(int(time_s), len(belief) - 1)])
    scored = [
        {"score": 0} | each if isinstance(each, dict) else {"score": 0, "time_s": each} for each in frames
    ]
    return [{key: as_number(each[key], key) for key in ("time_s", "score")} for each in scored]
