"""Question files: our JSON Lines, and NExT-QA's CSV."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from vidloci.core._config import DataConfig
from vidloci.core._errors import VidlociError
from vidloci.core._files import read_text, write_text
from vidloci.core._types import MOST_OPTIONS, Question, Span
from vidloci.data._nextqa import read_nextqa


def read_questions(path: Path, config: DataConfig) -> list[Question]:
    is_table = path.suffix.lower() in (".csv", ".tsv")
    questions = read_nextqa(path, config) if is_table else list(_read_lines(path, config))
    if not questions:
        raise VidlociError(f"{path}: the file has no questions")
    if repeated := [name for name, count in Counter(each.id for each in questions).items() if count > 1]:
        raise VidlociError(f"{path}: the id '{repeated[0]}' is used more than once")
    return questions


def write_questions(path: Path, questions: Iterable[Question]) -> None:
    def relative(file: Path) -> str:
        target, folder = file.parent.resolve() / file.name, path.parent.resolve()
        return (Path(os.path.relpath(target, folder)) if target.drive == folder.drive else target).as_posix()

    records = (
        {key: value for key, value in asdict(each).items() if value not in (None, ())} for each in questions
    )
    write_text(path, "".join(json.dumps(record, default=relative) + "\n" for record in records))


def check_files_exist(questions: Iterable[Question]) -> None:
    needed = {
        file: each.id for each in questions for file in (each.video, each.subtitles, each.poses) if file
    }
    if missing := [file for file in needed if not file.is_file()]:
        others = f" ({len(missing) - 1} more are missing)" if len(missing) > 1 else ""
        raise VidlociError(f"{missing[0]}: no such file, for question {needed[missing[0]]}{others}")


def _read_lines(path: Path, config: DataConfig) -> Iterable[Question]:
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line := line.strip().lstrip("\ufeff"):
            try:
                yield _parse(json.loads(line), path.parent, Path(config.videos or path.parent))
            except json.JSONDecodeError as error:
                message = f"{path}, line {number}: not JSON ({error.msg}); write one object on each line"
                raise VidlociError(message) from error
            except ValueError as error:
                raise VidlociError(f"{path}, line {number}: {error}") from error


def _parse(record: Any, folder: Path, videos: Path) -> Question:
    if not isinstance(record, dict):
        raise ValueError("expected an object with id, video and question")
    given = {key.strip().lower(): value for key, value in record.items() if value not in (None, "")}
    if missing := [key for key in ("id", "video", "question") if not str(given.get(key, "")).strip()]:
        raise ValueError(f"'{missing[0]}' is missing")
    options = _texts(given, "options")
    if len(options) == 1 or len(options) > MOST_OPTIONS:
        raise ValueError(f"'options' must have 2 to {MOST_OPTIONS} entries")
    return Question(
        id=_text(given["id"], "id"),
        video=_path(videos, _text(given["video"], "video")),
        question=_text(given["question"], "question"),
        options=options,
        answer=_answer(given["answer"], options) if "answer" in given else None,
        spans=_spans(given.get("spans", [])),
        category=_text(given["category"], "category") if "category" in given else None,
        targets=_texts(given, "targets"),
        cues=_texts(given, "cues"),
        subtitles=_path(folder, _text(given["subtitles"], "subtitles")) if "subtitles" in given else None,
        poses=_path(folder, _text(given["poses"], "poses")) if "poses" in given else None,
    )


def _path(folder: Path, name: str) -> Path:
    return folder / name if (folder / name).exists() else folder / name.replace("\\", "/")


def _text(value: Any, key: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"'{key}' must be text, not {json.dumps(value)}")
    return str(value).strip()


def _texts(given: dict[str, Any], key: str) -> tuple[str, ...]:
    if not isinstance(values := given.get(key, []), list):
        raise ValueError(f"'{key}' must be a list")
    return tuple(_text(value, key) for value in values)


def _answer(value: Any, options: tuple[str, ...]) -> int | str:
    text = _text(value, "answer")
    if not options:
        return text
    indexes = [n for n in range(len(options)) if text in (str(n), f"{n}.0")]
    if isinstance(value, str) and text in options and indexes != [options.index(text)]:
        indexes = []  # "2" could be the option that reads 2, or the third
    if not indexes:
        raise ValueError(f"'answer' is {json.dumps(value)}; it must be an index from 0 to {len(options) - 1}")
    return indexes[0]


def _spans(value: Any) -> tuple[Span, ...]:
    try:
        if not all(isinstance(span, list) for span in value):
            raise TypeError
        spans = tuple((float(start), float(end)) for start, end in value)
    except (TypeError, ValueError):
        raise ValueError("'spans' must look like [[start_s, end_s], ...]") from None
    if not all(math.isfinite(start + end) and start <= end for start, end in spans):
        raise ValueError("a span ends before it starts")
    return spans
