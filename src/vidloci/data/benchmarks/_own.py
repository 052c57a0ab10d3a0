"""Our own question file."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vidloci.core import DataConfig, Question, check_question
from vidloci.data import _fields as fields

_TEXTS = ("category", "length_group", "benchmark", "labels", "unanswerable", "split")
_OPTION_COLUMN = re.compile(r"(?:option|opt|choice|answer|candidate)_?([a-z]|\d+)|([a-z])")


def parser(path: Path, config: DataConfig) -> Callable[[dict[str, Any], int], Question]:
    def parse(record: dict[str, Any], _: int) -> Question:
        name, video, text = (_required(record, key) for key in ("id", "video", "question"))
        listed = next((record[key] for key in ("options", "choices", "candidates") if key in record), None)
        columns = _option_columns(record) if listed is None else {}
        options = fields.texts(listed or list(columns.values()), "options")
        check_question(text, options)  # now, since a wrong answer would hide too few options
        optional: dict[str, Any] = {key: fields.text(record[key], key) for key in _TEXTS if key in record}
        optional |= {key: fields.texts(record[key], key) for key in ("targets", "cues") if key in record}
        for key in {"subtitles", "poses"} & record.keys():
            optional[key] = _path(path.parent, fields.text(record[key], key))
        if "subtitles_offset_s" in record:
            optional["subtitles_offset_s"] = fields.number(record["subtitles_offset_s"], "subtitles_offset_s")
        return Question(
            name,
            _path(Path(config.videos or path.parent), video),
            text,
            options,
            answer=_answer(record["answer"], options, list(columns)) if "answer" in record else None,
            spans=fields.spans(record.get("spans", [])),
            keyframes_s=fields.numbers(record.get("keyframes_s", []), "keyframes_s"),
            keyframe_numbers=fields.frame_numbers(record.get("keyframe_numbers", []), "keyframe_numbers"),
            **optional,
        )

    return parse


def _required(record: dict[str, Any], key: str) -> str:
    if not (value := fields.text(record[key], key)):
        raise KeyError(key)
    return value


def _path(folder: Path, name: str) -> Path:
    return folder / name if (folder / name).exists() else folder / name.replace("\\", "/")


def _option_columns(record: dict[str, Any]) -> dict[str, Any]:
    """Such as `option_a` or `A`, by the letter or number that ends each name."""
    named = filter(None, map(_OPTION_COLUMN.fullmatch, record))
    columns = {found[1] or found[2]: record[found[0]] for found in named}
    in_order = sorted(columns, key=lambda label: (len(label), label))
    return {label: columns[label] for label in in_order} if in_order[:1] in (["a"], ["0"], ["1"]) else {}


def _answer(value: Any, options: tuple[str, ...], labels: list[str]) -> int | str:
    text = fields.text(value, "answer")
    if not labels:
        return fields.unambiguous_index(value, "answer", options) if options else text
    if (label := text.lower().removesuffix(".0")) not in labels:
        raise ValueError(f"'answer' is {text}; it must name an option's column: {', '.join(labels).upper()}")
    return labels.index(label)
