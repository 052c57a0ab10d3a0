"""Saved predictions, ours or in a benchmark's own format, as records by question id."""

from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from vidloci.core import DataConfig, Question, VidlociError, log
from vidloci.data import (
    FrameClock,
    Row,
    field_name,
    is_table,
    json_rows,
    parse_each,
    read_json_or_lines,
    read_table,
)
from vidloci.data import _fields as fields
from vidloci.evaluation._records import FORMAT_VERSION, RECORDS, Record, read_records
from vidloci.models import parse_choice

_ID_FIELDS = ("id", "q_uid")
# Not `answer`: that is the truth in most of these files, and a prediction only in a bare table.
_CHOICE_FIELDS = ("choice", "prediction", "pred")
_OUTPUTS = ("reply", "span", "frames")
# Of our own records. Other programs use these names for other things.
_KEPT = ("status", "cost", "reply", "model", "probabilities", "judge", "error", "confidence", "relation")


def read_predictions(
    path: Path, questions: Sequence[Question], config: DataConfig, wanted: Sequence[Question]
) -> dict[str, Record]:
    """Some formats go by place, so `questions` must be the whole file's. Only the `wanted` are read."""
    by_id, clock = {each.id: each for each in questions}, FrameClock(config)
    unclaimed: dict[tuple[str, str], deque[Question]] = defaultdict(deque)
    for each in questions:
        unclaimed[each.video.stem, each.question].append(each)
    records, strangers, needed = dict[str, Record](), list[str](), {each.id for each in wanted}

    def parse(given: dict[str, Any], _: int) -> None:
        if names := [fields.text(given[key], key) for key in _ID_FIELDS if key in given]:
            name, question = names[0], by_id.get(names[0])
        elif {"video_path", "question"} <= given.keys():  # T*'s files have no ids
            name, video = (
                given["question"].strip(),
                PurePosixPath(given["video_path"].replace("\\", "/")).stem,
            )
            question = same.popleft() if (same := unclaimed[video, name]) else None
        else:
            raise KeyError("id")
        if question is None:
            strangers.append(name)
        elif question.id in needed:
            # A run that was stopped may hold a question's failure and then its answer.
            if question.id in records and "format_version" not in given:
                raise ValueError(f"a second prediction for '{name}'")
            records[question.id] = _record(given, question, clock)

    parse_each([(place, _with_no_choice_marked(row)) for place, row in _rows(path, questions, wanted)], parse)
    if not records:
        example = f"; it has '{strangers[0]}' where they have '{wanted[0].id}'" if strangers else ""
        raise VidlociError(f"{path}: no prediction is for any of the questions{example}")
    if all(each["status"] == "ok" and not any(map(each.get, _OUTPUTS)) for each in records.values()):
        raise VidlociError(f"{path}: no record has a choice, prediction, reply, span or frames")
    if strangers:
        log.warning(
            "%s: %d predictions are for no question, such as '%s'", path, len(strangers), strangers[0]
        )
    return records


def _rows(path: Path, questions: Sequence[Question], wanted: Sequence[Question]) -> list[Row]:
    if path.is_dir() or (path.name == RECORDS and path.with_name("run.json").exists()):
        folder = path if path.is_dir() else path.parent
        return [(f"{folder / RECORDS}, question {name}", each) for name, each in read_records(folder).items()]
    if is_table(path):
        return _table(path)
    content = read_json_or_lines(path)
    if isinstance(content, dict):
        entries = content["data"] if isinstance(content.get("data"), dict) else content  # as LLoVi writes
        is_amb = questions[0].benchmark == "amb"
        return [
            (f"{path}, entry {name}", _entry(value, is_amb) | {"id": name}) for name, value in entries.items()
        ]
    if type(content) is list and content and all(isinstance(each, list) for each in content):
        if not (listed := next((each for each in (questions, wanted) if len(each) == len(content)), None)):
            raise VidlociError(f"{path}: {len(content)} lists of frames, for {len(questions)} questions")
        content = [{"id": each.id, "frame_idx": frames} for each, frames in zip(listed, content, strict=True)]
    return json_rows(path, content)


def _with_no_choice_marked(row: dict[str, Any]) -> dict[str, Any]:
    """An empty choice is an answer that failed, where no such field would mean a search alone."""
    stated = [row[key] for key in row if field_name(key) in _CHOICE_FIELDS]
    if (
        stated
        and all(each in (None, "") for each in stated)
        and not (row.get("reply") or "format_version" in row)
    ):
        return row | {"choice": -1}
    return row


def _table(path: Path) -> list[Row]:
    for name in _ID_FIELDS:
        for column in (*_CHOICE_FIELDS, "answer"):
            try:
                rows = read_table(path, name, column)
            except VidlociError as error:
                if "no header row" not in str(error):
                    raise
                continue
            if not (column == "answer" and rows and "question" in rows[0][1]):
                return [(place, {"id": row[name], "choice": _cell(row[column])}) for place, row in rows]
    raise VidlociError(f"{path}: expected the columns id and prediction, or q_uid and answer")


def _cell(text: str) -> str | int:
    """A spreadsheet may write an index as 1.00 or 1E+00."""
    with suppress(ValueError):
        if (number := float(text)).is_integer():
            return int(number)
    return text


def _entry(value: Any, is_amb: bool) -> dict[str, Any]:
    if is_amb and isinstance(value, list) and value:  # chosen and correct, from 1
        return {"choice": int(value[0]) - 1 if str(value[0]).isdigit() else None, "reply": str(value[0])}
    if isinstance(value, dict):
        return value
    return (
        {"span": value}
        if isinstance(value, list)
        else {"choice": value, "reply": "" if value is None else str(value)}
    )


def _record(given: dict[str, Any], question: Question, clock: FrameClock) -> Record:
    if given.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(
            f"format_version is {given['format_version']!r}, and this vidloci reads {FORMAT_VERSION}"
        )
    kept = _KEPT if (is_ours := "format_version" in given) else ("reply",)
    record = {"status": "ok", "choice": None} | {key: given[key] for key in kept if key in given}
    record |= {key: fields.number(given[key], key) for key in ("fps", "duration_s") if key in given}
    record["frames"] = _frames(given, question, clock)
    if "span" in given:
        record["span"] = fields.spans([given["span"]])[0]
    stated = next((given[key] for key in _CHOICE_FIELDS if key in given), None)
    if not question.options:
        if ("answer" in given and "question" not in given) or isinstance(stated, str):
            record["answer"] = record["reply"] = fields.text(given.get("answer", stated), "answer")
    elif stated is not None:
        record = {"reply": str(stated)} | record | {"choice": _choice(stated, question.options)}
        if (
            is_ours
            and isinstance(stated, int)
            and given.get("answer") not in (None, question.options[stated])
        ):
            raise ValueError(
                f"it chose '{given['answer']}', and the options have changed since; run eval again"
            )
    elif "reply" in given and not is_ours:
        record["choice"] = parse_choice(fields.text(given["reply"], "reply"), question.options)
    if question.options and "reply" in record and record["choice"] is None and record["status"] == "ok":
        record["status"] = "unparsed"
    return record


def _choice(stated: Any, options: Sequence[str]) -> int | None:
    """An index, with -1 for none, or a reply."""
    if not (text := fields.text(stated, "prediction").removesuffix(".0")).removeprefix("-").isdecimal():
        return parse_choice(text, options)
    return None if text == "-1" else fields.unambiguous_index(stated, "prediction", options)


def _frames(given: dict[str, Any], question: Question, clock: FrameClock) -> list[dict[str, float]]:
    frames: Sequence[Any] = fields.listed(given.get("frames", given.get("keyframe_timestamps", [])), "frames")
    if "frame_idx" in given:
        frames = clock.seconds(question.video, fields.frame_numbers(given["frame_idx"], "frame_idx"))
    if belief := fields.numbers(given.get("keyframe_distribution", []), "keyframe_distribution"):
        # T* lists its frames in time order, and its belief by the second.
        frames = sorted(frames, key=lambda time_s: -belief[min(int(time_s), len(belief) - 1)])
    full = [each if isinstance(each, dict) else {"time_s": each} for each in frames]
    return [
        {
            key: fields.number(value, key)
            for key, value in (("time_s", e["time_s"]), ("score", e.get("score", 0)))
        }
        for e in full
    ]
