"""Question files: ours, and each benchmark's, told apart by their fields."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from vidloci.core import DataConfig, Question, VidlociError, check_question, write_lines
from vidloci.data._rows import parse_each, read_rows
from vidloci.data._table import Row, field_name, rows_in_split
from vidloci.data.benchmarks import _amb, _egoschema, _haystack, _longvideobench, _nextqa, _own

Parser = Callable[[dict[str, Any], int], Question]

# The first format that has all of one group of fields reads the file.
_FORMATS: list[tuple[set[str], Callable[[Path, DataConfig], Parser]]] = [
    ({"a0", "a1"}, _nextqa.parser),
    ({"id", "video", "question"}, _own.parser),
    ({"video_path", "candidates"}, _longvideobench.parser),
    ({"video_path", "option0"}, _longvideobench.parser),
    ({"option_0"}, _egoschema.parser),
    ({"video_idx", "option"}, _egoschema.parser),
    ({"vclip_id", "video_metadata"}, _haystack.ego4d_parser),
    ({"video_path", "options"}, _haystack.tstar_parser),
    ({"file_name", "choices"}, _haystack.own_dataset_parser),
    ({"video_id", "answers"}, _amb.parser),
]
_IN_A_FOLDER = [
    "questions.jsonl",
    "lvb_val.json",
    "questions.json",
    "val.csv",
    "Q[1-8]*.json",
    "AMB/Q[1-8].json",
]


def read_questions(path: Path, config: DataConfig) -> list[Question]:
    return choose_subset(read_whole(path, config), path, config)


def read_whole(path: Path, config: DataConfig) -> list[Question]:
    """Before `data.subset`: one question for each of `source_rows`."""
    questions = [each for file in _files(path) for each in _read_file(file, config)]
    if repeated := [name for name, count in Counter(each.id for each in questions).items() if count > 1]:
        raise VidlociError(f"{path}: the id '{repeated[0]}' is used more than once")
    if config.benchmark != "auto":
        return [replace(each, benchmark=config.benchmark) for each in questions]
    return questions


def source_rows(path: Path, config: DataConfig) -> list[Row]:
    return [row for file in _files(path) for row in rows_in_split(file, read_rows(file), config.split)]


def choose_subset(questions: list[Question], path: Path, config: DataConfig) -> list[Question]:
    if config.subset == "labelled":
        questions = [each for each in questions if each.answer is not None]
    elif config.subset == "haystack":
        questions = _longvideobench.haystack_subset(questions)
    if not questions:
        raise VidlociError(f"data.subset={config.subset}: no question of {path} is in it")
    return questions


def write_questions(path: Path, questions: Iterable[Question]) -> None:
    def plain(value: Any) -> Any:
        if not isinstance(value, Path):
            return value
        target, folder = value.parent.resolve() / value.name, path.parent.resolve()
        return (Path(os.path.relpath(target, folder)) if target.drive == folder.drive else target).as_posix()

    def record(question: Question) -> dict[str, Any]:
        if question.pictures:
            raise VidlociError(
                f"{path}: question {question.id} has pictures, which only AMB's files can hold"
            )
        return {key: plain(value) for key, value in asdict(question).items() if value not in (None, ())}

    write_lines(path, map(record, questions))


def check_files_exist(questions: Iterable[Question]) -> None:
    needed = {
        file: each.id for each in questions for file in (each.video, each.subtitles, each.poses) if file
    }
    if missing := [file for file in needed if not file.is_file()]:
        others = f" ({len(missing) - 1} more are missing)" if len(missing) > 1 else ""
        hint = "; data.videos names their folder" * (len(missing) == len(needed) > 1)
        raise VidlociError(f"{missing[0]}: no such file, for question {needed[missing[0]]}{others}{hint}")


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    for pattern in _IN_A_FOLDER:
        if files := sorted(path.glob(pattern)):
            return files
    raise VidlociError(f"{path}: no benchmark's usual file is in this folder; name the question file")


def _read_file(path: Path, config: DataConfig) -> list[Question]:
    if not (rows := source_rows(path, config)):
        raise VidlociError(f"{path}: the file has no questions")
    present = set(map(field_name, rows[0][1]))
    parse = next((parser for needed, parser in _FORMATS if needed <= present), _own.parser)(path, config)

    def checked(record: dict[str, Any], number: int) -> Question:
        question = parse(record, number)
        check_question(question.question, question.options)
        return question

    return parse_each(rows, checked)
