"""Question files: ours, captioned clips, and each benchmark's, told apart by their fields."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields, replace
from itertools import takewhile
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from vidloci.core import DataConfig, Request, VidlociError, check_question, log, write_lines
from vidloci.data import _benchmarks as benchmarks
from vidloci.data._benchmarks import Parser, QuestionFile
from vidloci.data._examples import Example, Labels
from vidloci.data._rows import (
    Row,
    as_rows,
    as_span,
    is_gap,
    parse_each,
    plain_name,
    read_content,
    without_zero_fraction,
)

_IN_A_FOLDER = (
    "questions.jsonl",
    "lvb_val.json",
    "questions.json",
    "val.csv",
    "Q[1-8]*.json",
    "AMB/Q[1-8].json",
)
_OPTION_LISTS = ("options", "choices", "candidates")
_OPTION_COLUMN = re.compile(r"(?:option|opt|choice|answer|candidate)(?!s$)_?([a-z]|\d+)")
_LIKE_OPTIONS = re.compile(r"option|choice.|candidate|distractor")
_TEXT_LABELS = ("unanswerable", "category", "length_group", "benchmark", "split")
WITHHELD_ANSWER = "withheld_answer"
"""Where the annotation tool keeps the answer of a question that is marked unanswerable."""
_OWN_FIELDS = {"id", "video", "question", "subtitles", "subtitles_offset_s", "poses", *_OPTION_LISTS}
_OWN_FIELDS |= {"labels", "correct_answer", *(label.name for label in fields(Labels))} - {"provenance"}
_BENCHMARK_QUESTION = re.compile(
    r"question|a\d|options?_?\d?|choices|candidates|answer|gt_answer|truth|correct_choice"
)


def read_questions(path: Path, config: DataConfig) -> list[Example]:
    """Read questions from a file, or from the folder of a benchmark."""
    return choose_subset([example for example, _ in read_with_rows(path, config)], path, config)


def read_with_rows(path: Path, config: DataConfig) -> list[tuple[Example, Row]]:
    """Read every example, whatever `data.subset` says, with the row that it came from."""
    files = [path]
    if path.is_dir():
        files = next(filter(None, (sorted(path.glob(pattern)) for pattern in _IN_A_FOLDER)), [])
    if not files:
        raise VidlociError(f"{path}: no benchmark's usual file is in this folder; name the question file")
    pairs = [pair for file in files for pair in _read_file(QuestionFile(file, config))]
    ((name, count),) = Counter(example.id for example, _ in pairs).most_common(1)
    if count > 1:
        raise VidlociError(f"{path}: the id '{name}' is used more than once")
    if config.benchmark == "auto":
        return pairs
    return [(example.with_labels(benchmark=config.benchmark), row) for example, row in pairs]


def choose_subset(examples: list[Example], path: Path, config: DataConfig) -> list[Example]:
    if config.subset == "labelled":
        examples = [each for each in examples if each.labels.answer is not None]
    elif config.subset == "haystack":  # LongVideoBench's longest videos, without questions on subtitles
        examples = [
            each.with_request(subtitles=None, subtitles_offset_s=None).with_labels(benchmark="haystack")
            for each in examples
            if each.labels.length_group == "XLong" and "T" not in (each.labels.category or "")
        ]
    if not examples:
        raise VidlociError(f"data.subset={config.subset}: no question of {path} is in it")
    return examples


def write_questions(path: Path, examples: Iterable[Example]) -> None:
    folder = path.parent.resolve()

    def plain(value: Any) -> Any:
        if not isinstance(value, Path):
            return value
        target = value.parent.resolve() / value.name
        return (Path(os.path.relpath(target, folder)) if target.drive == folder.drive else target).as_posix()

    def record(example: Example) -> dict[str, Any]:
        if example.request.pictures:
            raise VidlociError(f"{path}: question {example.id} has pictures, which only AMB's files can hold")
        values = {"id": example.id} | asdict(example.request) | asdict(example.labels)
        values["labels"] = values.pop("provenance")
        own = {key: plain(value) for key, value in values.items() if value not in (None, ())}
        # Parquet has kinds of value that JSON lacks.
        return own | json.loads(json.dumps(example.other_fields, default=str))

    write_lines(path, map(record, examples))


def check_files_exist(examples: Iterable[Example]) -> None:
    needed: dict[Path, str] = {}
    for example in examples:
        files = (example.request.video, example.request.subtitles, example.request.poses)
        needed |= {file: example.id for file in files if file}
    if missing := [file for file in needed if not file.is_file()]:
        others = f" ({len(missing) - 1} more are missing)" if len(missing) > 1 else ""
        hint = "; data.videos names their folder" if len(missing) == len(needed) > 1 else ""
        raise VidlociError(f"{missing[0]}: no such file, for question {needed[missing[0]]}{others}{hint}")


def has_captions(path: Path) -> bool:
    """Tell whether it is a table with the columns video and caption."""
    try:
        return any(row.delimiter for row in as_rows(path, read_content(path, "video", "caption")))
    except VidlociError:
        return False


def read_captions(path: Path, config: DataConfig) -> list[Example]:
    """Read each caption as a question with no options."""
    rows = _in_split(path, read_content(path, "video", "caption"), config.split)
    splits = sorted({row.get("split", "").lower() for row in rows})
    if len(splits) > 1:
        raise VidlociError(f"{path}: it has the splits {', '.join(splits)}; choose one with data.split")
    folder = Path(config.videos or path.parent)
    clips = parse_each(rows, lambda row: Request(_path(folder, row.text("video")), row.text("caption")))
    return [Example(f"{clip.video.stem}-{number}", clip) for number, clip in enumerate(clips)]


def parse_own(row: Row, folder: Path, videos: Path | None = None) -> Example:
    """Parse a row in our own format, whose paths are relative to the folder."""
    options, names = _options(row)
    request = Request(
        _path(videos or folder, row.text("video")),
        row.text("question"),
        options,
        subtitles=_path(folder, row.text("subtitles")) if "subtitles" in row else None,
        subtitles_offset_s=row.number("subtitles_offset_s") if "subtitles_offset_s" in row else None,
        poses=_path(folder, row.text("poses")) if "poses" in row else None,
    )
    check_question(request.question, options)  # now, since a wrong answer would hide too few options
    labels = Labels(
        _answer(row, options, names),
        tuple(as_span(span, "spans") for span in row.listed("spans")),
        row.numbers("keyframes_s"),
        row.frame_numbers("keyframe_numbers"),
        row.texts("targets"),
        row.texts("cues"),
        provenance=row.optional_text("labels"),
        **{key: row.optional_text(key) for key in _TEXT_LABELS},
    )
    return Example(row.text("id"), request, labels)


def _own(row: Row, file: QuestionFile) -> Example:
    return parse_own(row, file.path.parent, Path(file.config.videos or file.path.parent))


# The first format that has all of one group of fields reads the file.
_FORMATS: list[tuple[set[str], Parser]] = [
    ({"a0", "a1"}, benchmarks.nextqa),
    ({"id", "video", "question"}, _own),
    ({"video_path", "candidates"}, benchmarks.longvideobench),
    ({"video_path", "option0"}, benchmarks.longvideobench),
    ({"option_0"}, benchmarks.egoschema),
    ({"video_idx", "option"}, benchmarks.egoschema),
    ({"vclip_id", "video_metadata"}, benchmarks.haystack_ego4d),
    ({"video_path", "options"}, benchmarks.haystack_tstar),
    ({"file_name", "choices"}, benchmarks.haystack_tstar),
    ({"video_id", "answers"}, benchmarks.amb),
    (set(), _own),
]


def _read_file(file: QuestionFile) -> list[tuple[Example, Row]]:
    path = file.path
    rows = _in_split(path, as_rows(path, read_content(path, "question")), file.config.split)
    if not rows:
        raise VidlociError(f"{path}: the file has no questions")
    parser = next(parser for needed, parser in _FORMATS if needed <= rows[0].names)

    def parse(row: Row) -> Example:
        example = parser(row, file)
        check_question(example.request.question, example.request.options)
        return replace(example, other_fields=_other_fields(row, parser))

    parsed = parse_each(rows, parse)
    examples = [replace(each, id=each.id or str(number)) for number, each in enumerate(parsed)]
    if parser is _own:
        _name_fields_left_out(path, examples, rows)
    elif all(each.labels.benchmark == "nextgqa" and not each.labels.spans for each in examples):
        log.warning("%s has no gsub_%s.json beside it, so no evidence; set data.labels", path, path.stem)
    return list(zip(examples, rows, strict=True))


def _other_fields(row: Row, parser: Parser) -> dict[str, Any]:
    """Return the filled columns that writing the example would lose, under names that keep their meaning."""
    if parser is _own:
        kept = _unknown_fields(row)
    else:
        kept = {name for name in row if not _BENCHMARK_QUESTION.fullmatch(name)}
    others: dict[str, Any] = {}
    for name, value in row.written:
        if plain_name(name) not in kept or is_gap(value):
            continue
        # A benchmark's `video` or `id` means something else than ours.
        key = f"source_{name}" if plain_name(name) in _OWN_FIELDS - {"split"} else name
        while key in others:
            key += "_"
        others[key] = value
    return others


def _unknown_fields(row: Row) -> set[str]:
    return row.keys() - _OWN_FIELDS - set(_option_columns(row).values())


def _name_fields_left_out(path: Path, examples: Sequence[Example], rows: Sequence[Row]) -> None:
    # An unknown field may hold the options or the answer that a question seems to lack.
    left_out = set()
    for example, row in zip(examples, rows, strict=True):
        unknown = sorted(_unknown_fields(row) - {WITHHELD_ANSWER})
        like_options = list(filter(_LIKE_OPTIONS.match, unknown))
        if like_options and not example.request.options:
            raise VidlociError(
                f"{row.place}: '{like_options[0]}' cannot be read as options; give a list called 'options', "
                "or one column for each, called option_a, option_b and so on"
            )
        is_answered = example.labels.answer is not None or example.labels.unanswerable
        is_complete = example.request.options and is_answered
        left_out.update(like_options if is_complete else unknown)
    if left_out:
        names = ", ".join(f"'{name}'" for name in sorted(left_out))
        log.warning("%s: left out %s; options go in 'options', and the answer in 'answer'", path, names)


def _options(row: Row) -> tuple[tuple[str, ...], list[str]]:
    """Return the options' texts, and the letters or numbers that name them.

    Those of a plain list have no names.
    """
    key = row.first_of(*_OPTION_LISTS)
    if key not in row:
        columns = _option_columns(row)
        return tuple(map(row.text, columns.values())), list(columns)
    if not isinstance(row.literal(key), dict):
        return row.texts(key), []
    named = Row(row.place, ((str(name), text) for name, text in row.literal(key).items()))
    names = sorted(named, key=lambda name: (len(name), name))
    is_lettered = names == list(ascii_lowercase[: len(names)])
    return tuple(map(named.text, names)), [] if is_lettered else names


def _option_columns(row: Row) -> dict[str, str]:
    """Return the columns of options, such as `option_a` or `a`, in the order of their endings."""
    columns = {found[1]: found[0] for found in map(_OPTION_COLUMN.fullmatch, row) if found}
    letters = takewhile(lambda letter: letter in row.names, ascii_lowercase)
    columns = columns or {letter: letter for letter in letters if letter in row}
    names = sorted(columns, key=lambda name: (len(name), name))
    return {name: columns[name] for name in names} if names[:1] in (["a"], ["0"], ["1"]) else {}


def _answer(row: Row, options: tuple[str, ...], names: list[str]) -> int | str | None:
    key = row.first_of("answer", "correct_answer")
    written = row.optional_text(key)
    if written is None or not options:
        return written
    if not names:
        return row.choice(key, options)
    if (name := without_zero_fraction(written).lower()) in names:
        return names.index(name)
    if written in options and row.whole(key) is None:
        return options.index(written)
    raise ValueError(f"'{key}' is {written}; it must name an option's column: {', '.join(names).upper()}")


def _in_split(path: Path, rows: list[Row], split: str | None) -> list[Row]:
    if split is None:
        return rows
    if kept := [row for row in rows if str(row.data.get("split")).lower() == split.lower()]:
        return kept
    raise VidlociError(f"data.split={split}: no row of {path} has that in a 'split' column")


def _path(folder: Path, name: str) -> Path:
    return folder / name if (folder / name).exists() else folder / name.replace("\\", "/")
