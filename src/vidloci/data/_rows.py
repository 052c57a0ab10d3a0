"""Files of records, in any layout: a table as spreadsheets save it, JSON, JSON Lines or Parquet."""

import csv
import io
import json
import math
import re
from collections import UserDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, zip_longest
from pathlib import Path
from string import ascii_uppercase
from typing import Any, TypeVar

from vidloci.core import (
    MOST_TEXT_BYTES,
    Span,
    VidlociError,
    check_size,
    first_line,
    parse_json,
    parse_literal,
    read_text,
)

Parsed = TypeVar("Parsed")

_HEADER_WITHIN_ROWS = 20
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_GROUPED_DIGITS = re.compile(r"\d{1,3}(?:[,.\s]\d{3}){2,}")
# What R, NumPy, spreadsheets and databases write for a missing value.
_MISSING = ("NA", "<NA>", "NaN", "nan", "#N/A", "NULL", "\\N")
_QUOTED_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s+(?=['"]))?""")


class Row(UserDict[str, Any]):
    """One record, by plain field names and without its empty fields.

    A field that cannot be read raises a ValueError, to which `parse_each` adds the place.
    """

    def __init__(self, place: str, fields: Iterable[tuple[str, Any]], delimiter: str = "") -> None:
        super().__init__()
        self.place = place
        self.written = list(fields)
        self.delimiter = delimiter  # of its table, where every value is text
        self.names = {plain_name(name) for name, _ in self.written}
        self.doubts: dict[str, str] = {}
        """For each field that could be read in two ways, the message that refuses it."""
        for name, value in self.written:
            if not is_gap(value) and self.data.setdefault(plain_name(name), value) != value:
                self.doubts[plain_name(name)] = f"two columns are named '{plain_name(name)}'"

    def __getitem__(self, key: str) -> Any:
        if key in self.doubts:
            raise ValueError(self.doubts[key])
        return self.data[key]

    def first_of(self, *keys: str) -> str:
        """Return the first of these fields that is filled in, or else the first that is there but empty."""
        return min(keys, key=lambda key: (key not in self, key not in self.names))

    def text(self, key: str) -> str:
        return as_text(self[key], key)

    def optional_text(self, key: str) -> str | None:
        return self.text(key) if key in self else None

    def identifier(self, key: str) -> str:
        written = self.text(key)
        if "E+" in written.upper() and written[0].isdigit():
            raise ValueError(f"a spreadsheet has rounded '{key}' to {written}; keep that column as text")
        if _GROUPED_DIGITS.fullmatch(written):
            return re.sub(r"\D", "", written)
        return without_zero_fraction(written)

    def number(self, key: str) -> float:
        # Spreadsheets write semicolons where the comma is the decimal mark.
        return as_number(self[key].replace(",", ".") if self.delimiter == ";" else self[key], key)

    def whole(self, key: str) -> int | None:
        """Return the field as a whole number, or None if it is anything else."""
        try:
            number = self.number(key)
        except ValueError:
            return None
        return int(number) if number.is_integer() else None

    def literal(self, key: str) -> Any:
        """Return a list or an object, also from the text of a cell. An absent field is an empty list."""
        value = self.get(key, [])
        if not isinstance(value, str):
            return value
        # NumPy writes ['a' 'b'], which Python would read as ['ab'].
        return parse_literal(_QUOTED_ITEM.sub(lambda item: f"{item[1]}," if item[2] else item[1], value))

    def listed(self, key: str) -> list[Any]:
        """Return a list without the gaps that pad a short list."""
        values = self.literal(key)
        if not isinstance(values, list):
            raise ValueError(f'\'{key}\' must be a list, such as [1, 2] or ["a", "b"]')
        while values and is_gap(values[-1]):
            values = values[:-1]
        return values

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(as_text(value, key) for value in self.listed(key))

    def numbers(self, key: str) -> tuple[float, ...]:
        return tuple(as_number(value, key) for value in self.listed(key))

    def frame_numbers(self, key: str) -> tuple[int, ...]:
        if any(number < 0 or number % 1 for number in self.numbers(key)):
            raise ValueError(f"'{key}' must be frame numbers: whole, and from 0")
        return tuple(map(int, self.numbers(key)))

    def index(self, key: str, options: Sequence[Any], first: int = 0) -> int:
        """Counted from 0, given one counted from `first`."""
        allowed = range(first, first + len(options))
        number = self.whole(key)
        if number is None or number not in allowed:
            raise ValueError(
                f"'{key}' is {_shown(self[key])}; it must be an index from {first} to {allowed[-1]}"
            )
        return number - first

    def letter(self, key: str, options: Sequence[str]) -> int:
        letters = list(ascii_uppercase[: len(options)])
        if self.text(key).upper() not in letters:
            raise ValueError(f"'{key}' is {_shown(self[key])}; it must be a letter from A to {letters[-1]}")
        return letters.index(self.text(key).upper())

    def choice(self, key: str, options: Sequence[str]) -> int:
        """Return an option, given by its index from 0, its letter or its text."""
        written = self.text(key)
        if len(written) == 1 and written.upper() in ascii_uppercase[: len(options)]:
            place = self.letter(key, options)
        elif self.whole(key) is None and written in options:
            place = options.index(written)
        else:
            place = self.index(key, options)
        if isinstance(self[key], str) and written in options and options[place] != written:
            raise ValueError(f"'{key}' is {_shown(written)}, an option's text too; write an index, unquoted")
        return place


def is_gap(value: Any) -> bool:
    """Null, blank, or the NaN that pandas writes."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: Any, key: str) -> str:
    if type(value) not in (str, int, float) or (type(value) is float and not math.isfinite(value)):
        raise ValueError(f"'{key}' must be text, not {_shown(value)}")
    return str(value).strip()


def as_number(value: Any, key: str) -> float:
    written = str(value).strip()
    if _MAYBE_THOUSANDS.fullmatch(written):
        raise ValueError(f"'{key}' is {written}, whose comma may mark thousands or decimals; use a point")
    try:
        number = float(written.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"'{key}' must be a number, not {_shown(value)}")
    return number


def as_span(value: Any, key: str) -> Span:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError(f"'{key}' has {_shown(value)} in place of [start_s, end_s]")
    start_s, end_s = (as_number(each, key) for each in value)
    if start_s > end_s:
        raise ValueError("a span ends before it starts")
    return start_s, end_s


def without_zero_fraction(written: str) -> str:
    """pandas writes 1 as 1.0 in a column that has a gap."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", written)


def parse_each(rows: Iterable[Row], parse: Callable[[Row], Parsed]) -> list[Parsed]:
    """Parse each row. Any mistake becomes an error that names the row's place."""
    parsed = []
    for row in rows:
        try:
            parsed.append(parse(row))
        except KeyError as error:
            raise VidlociError(f"{row.place}: '{error.args[0]}' is missing") from error
        except (VidlociError, ValueError) as error:
            raise VidlociError(f"{row.place}: {error}") from error
        except (TypeError, AttributeError, IndexError, ArithmeticError) as error:
            raise VidlociError(f"{row.place}: a field has the wrong shape ({error})") from error
    return parsed


def read_content(path: Path, *columns: str) -> Any:
    """Return the rows of a table or of JSON Lines, or else the file's one JSON value.

    A table's header must have the columns. One that has several names is given as "id or q_uid".
    """
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return as_rows(path, _read_parquet(path))
    text = read_text(path)
    is_json = suffix in (".json", ".jsonl") or text.lstrip().startswith(("{", "["))
    if suffix in (".csv", ".tsv") or not is_json:
        return _table_rows(path, text, columns)
    try:
        content = parse_json(text, str(path))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or suffix != ".json":
            return list(_json_lines(path, text))
        raise VidlociError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error
    is_one_line = isinstance(content, dict) and any(
        plain_name(key) in ("id", "question") and not isinstance(value, list | dict)
        for key, value in content.items()
    )
    return [_as_row(f"{path}, line 1", content)] if is_one_line else content


def as_rows(path: Path, content: Any) -> list[Row]:
    """Make rows from a list of records, an object of columns, or an object of records by `q_uid`."""
    if isinstance(content, list):
        return [_as_row(f"{path}, record {number}", each) for number, each in enumerate(content, start=1)]
    if not isinstance(content, dict):
        raise VidlociError(f"{path}: expected a list of records, or one on each line")
    if "question" not in content:
        return [_as_row(f"{path}, entry {key}", each, q_uid=key) for key, each in content.items()]
    try:
        columns = [
            [column[key] for key in sorted(column, key=int)] if isinstance(column, dict) else column
            for column in content.values()
        ]
        return as_rows(path, [dict(zip(content, each, strict=True)) for each in zip(*columns, strict=True)])
    except (TypeError, ValueError) as error:
        raise VidlociError(f"{path}: its columns must be lists of one length") from error


def _as_row(place: str, record: Any, **extra: str) -> Row:
    if isinstance(record, Row):
        return record
    if not isinstance(record, dict):
        raise VidlociError(f"{place}: expected an object")
    return Row(place, (record | extra).items())


def _json_lines(path: Path, text: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), start=1):
        place = f"{path}, line {number}"
        try:
            if line.strip():
                yield _as_row(place, parse_json(line.strip(), place))
        except json.JSONDecodeError as error:
            raise VidlociError(f"{place}: not JSON ({error.msg}); write one object on each line") from error


def _read_parquet(path: Path) -> list[dict[str, Any]]:
    import pyarrow
    from pyarrow import parquet

    try:
        check_size(path, MOST_TEXT_BYTES)
        return parquet.read_table(path).to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise VidlociError(f"{path}: not a Parquet file that can be read ({first_line(error)})") from error


def _table_rows(path: Path, text: str, columns: Sequence[str]) -> list[Row]:
    """Read a table with any delimiter, a title above the header, and empty rows."""
    for delimiter in ",;\t|":
        # Programs that write tabs seldom quote, so a stray quote there is only text.
        has_stray_quote = '"' in text and not _is_well_quoted(text, delimiter)
        quoting: Any = csv.QUOTE_NONE if has_stray_quote and delimiter == "\t" else csv.QUOTE_MINIMAL
        # The reader does not say which cells had quotes, so a space, stripped later, sets "NA" apart from NA.
        spaced = _quoted_cell("|".join(map(re.escape, _MISSING)), delimiter).sub(r'"\1 "', text)
        reader = csv.reader(io.StringIO(spaced), delimiter=delimiter, skipinitialspace=True, quoting=quoting)
        lines = {}
        try:
            header = next((row for row in islice(reader, _HEADER_WITHIN_ROWS) if _has(row, columns)), [])
            for cells in reader if header else ():
                _check_cells(cells, header, has_stray_quote)
                if "".join(cells).strip() and list(map(plain_name, cells)) != list(map(plain_name, header)):
                    lines[f"{path}, line {reader.line_num}"] = list(zip_longest(header, cells, fillvalue=""))
        except csv.Error as error:
            raise VidlociError(f"{path}, line {reader.line_num}: {error}") from error
        if header:
            quotes_text = bool(_quoted_cell(r"[\w ]+", delimiter).search(text))
            return list(_rows_of_cells(lines, delimiter, quotes_text))
    raise VidlociError(f"{path}: no header row with the columns {', '.join(columns)}")


def _quoted_cell(content: str, delimiter: str) -> re.Pattern[str]:
    return re.compile(rf'(?<![^{delimiter}\n ])"({content})"(?![^{delimiter}\n])')


def _rows_of_cells(
    lines: dict[str, list[tuple[str, str]]], delimiter: str, quotes_text: bool
) -> Iterator[Row]:
    # A bare NA is a gap in a table that quotes its text, and is text in one that leaves its gaps empty.
    has_empty_cells = any(name and not cell for cells in lines.values() for name, cell in cells)
    for place, cells in lines.items():
        fields = ((name, "" if quotes_text and cell in _MISSING else cell.strip()) for name, cell in cells)
        row = Row(place, fields, delimiter)
        for name, cell in cells:
            if cell in _MISSING and not quotes_text and not has_empty_cells:
                row.doubts[plain_name(name)] = (
                    f"'{name}' is {cell}, which may be text or a gap; put it in quotes, or leave it empty"
                )
        yield row


def _has(header: list[str], columns: Sequence[str]) -> bool:
    names = set(map(plain_name, header)) - {""}
    return len(names) > 1 and all(names.intersection(column.split(" or ")) for column in columns)


def _check_cells(cells: list[str], header: list[str], has_stray_quote: bool) -> None:
    for cell in map(str.strip, cells):
        if has_stray_quote and "\n" in cell:
            raise csv.Error(f"the quote before '{cell.splitlines()[0][:40]}' is not closed")
    if "".join(cells[len(header) :]).strip():
        raise csv.Error("more cells than the header has; put quotes around text with commas")


def _is_well_quoted(text: str, delimiter: str) -> bool:
    try:
        list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


@lru_cache(1024)
def plain_name(written: str) -> str:
    """`Option (A)` becomes `option_a`."""
    return "_".join(re.findall(r"\w+", written.lower()))


def _shown(value: Any) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)[:60]
