"""Examples as `core.Question`, with request and labels side by side, for the callers that take that."""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from vidloci.core import DataConfig, Question, Request
from vidloci.data import _questions
from vidloci.data._examples import Example, Labels


def flat(example: Example) -> Question:
    values = vars(example.request) | vars(example.labels)
    values["labels"] = values.pop("provenance")
    return Question(example.id, **values)


def _nested(question: Question) -> Example:
    values: dict[str, Any] = vars(question) | {"provenance": question.labels}
    request = Request(**{each.name: values[each.name] for each in fields(Request)})
    return Example(question.id, request, Labels(**{each.name: values[each.name] for each in fields(Labels)}))


def read_questions(path: Path, config: DataConfig) -> list[Question]:
    return list(map(flat, _questions.read_questions(path, config)))


def read_captions(path: Path, config: DataConfig) -> list[Question]:
    return list(map(flat, _questions.read_captions(path, config)))


def choose_subset(questions: list[Question], path: Path, config: DataConfig) -> list[Question]:
    return list(map(flat, _questions.choose_subset(list(map(_nested, questions)), path, config)))


def read_whole(path: Path, config: DataConfig) -> list[Question]:
    return [flat(example) for example, _ in _questions.read_with_rows(path, config)]


def write_questions(path: Path, questions: Iterable[Question]) -> None:
    _questions.write_questions(path, map(_nested, questions))


def check_files_exist(questions: Iterable[Question]) -> None:
    _questions.check_files_exist(map(_nested, questions))
