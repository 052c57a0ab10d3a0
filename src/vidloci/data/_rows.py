"""A file of records in any layout: JSON Lines, a JSON list, JSON by id or by column, CSV or Parquet."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from vidloci.core import MOST_TEXT_BYTES, VidlociError, check_size, first_line, parse_json, read_text
from vidloci.data._table import Row, field_name, read_table

Parsed = TypeVar("Parsed")
KEY = "_key"
"""The field that holds a record's key, when the file is one object keyed by id."""


def read_rows(path: Path) -> list[Row]:
    if is_table(path):
        return read_table(path, "question")
    if path.suffix.lower() == ".parquet":
        return _numbered(path, _parquet(path))
    return json_rows(path, read_json_or_lines(path))


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


class Lines(list[tuple[str, Any]]):
    """The values of a JSON Lines file, each with its place."""


def read_json_or_lines(path: Path) -> Any:
    text = read_text(path)
    try:
        content = parse_json(text, str(path))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or path.suffix.lower() != ".json":
            return Lines(_lines(path, text))
        raise VidlociError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error
    is_one_record = isinstance(content, dict) and any(
        field_name(key) in ("id", "question") and not isinstance(value, list | dict)
        for key, value in content.items()
    )
    return Lines([(f"{path}, line 1", content)]) if is_one_record else content


def json_rows(path: Path, content: Any) -> list[Row]:
    if isinstance(content, Lines):
        return [_row(place, record) for place, record in content]
    if isinstance(content, list):
        return _numbered(path, content)
    if not isinstance(content, dict):
        raise VidlociError(f"{path}: expected a list of records, or one on each line")
    if "question" in content:
        return _numbered(path, _from_columns(path, content))
    keyed = (_row(f"{path}, entry {key}", record) for key, record in content.items())
    return [(place, record | {KEY: key}) for key, (place, record) in zip(content, keyed, strict=True)]


def parse_each(rows: list[Row], parse: Callable[[dict[str, Any], int], Parsed]) -> list[Parsed]:
    """`parse` gets a record without its empty fields, and its number from 0. Errors gain their place."""
    parsed = []
    for number, (place, record) in enumerate(rows):
        try:
            given = {field_name(key): value for key, value in record.items() if value not in (None, "")}
            parsed.append(parse(given, number))
        except KeyError as error:
            raise VidlociError(f"{place}: '{error.args[0]}' is missing") from error
        except (VidlociError, ValueError) as error:
            raise VidlociError(f"{place}: {error}") from error
        except (TypeError, AttributeError, IndexError, ArithmeticError) as error:
            raise VidlociError(f"{place}: a field has the wrong shape ({error})") from error
    return parsed


def _lines(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if line := line.strip().lstrip("\ufeff"):
            place = f"{path}, line {number}"
            try:
                yield place, parse_json(line, place)
            except json.JSONDecodeError as error:
                message = f"{place}: not JSON ({error.msg}); write one object on each line"
                raise VidlociError(message) from error


def _numbered(path: Path, records: list[Any]) -> list[Row]:
    return [_row(f"{path}, record {number}", record) for number, record in enumerate(records, start=1)]


def _row(place: str, record: Any) -> Row:
    if not isinstance(record, dict):
        raise VidlociError(f"{place}: expected an object")
    return place, record


def _from_columns(path: Path, columns: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        lists = [
            [column[key] for key in sorted(column, key=int)] if isinstance(column, dict) else column
            for column in columns.values()
        ]
        return [dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True)]
    except (TypeError, ValueError) as error:
        raise VidlociError(f"{path}: its columns must be lists of one length") from error


def _parquet(path: Path) -> list[dict[str, Any]]:
    import pyarrow
    from pyarrow import parquet

    try:
        check_size(path, MOST_TEXT_BYTES)
        return parquet.read_table(path).to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise VidlociError(f"{path}: not a Parquet file that can be read ({first_line(error)})") from error
