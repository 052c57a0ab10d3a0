"""Read a CSV file as spreadsheets save it: any delimiter, a title above the header, empty rows."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vidloci.core import VidlociError, read_text

Row = tuple[str, dict[str, Any]]
"""A record's place in its file, for error messages, and its fields."""
_HEADER_WITHIN_ROWS = 20


def read_table(path: Path, *required: str) -> list[Row]:
    """Each row as text, by lower-case column name."""
    text = read_text(path)
    for delimiter in ",;\t|":
        # Programs that write tabs seldom quote, so a stray quote there is only text.
        stray = '"' in text and not _is_well_quoted(text, delimiter)
        quoting: Any = csv.QUOTE_NONE if stray and delimiter == "\t" else csv.QUOTE_MINIMAL
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, quoting=quoting)
        try:
            for _, cells in zip(range(_HEADER_WITHIN_ROWS), reader, strict=False):
                header = list(map(field_name, cells))
                if set(required) <= set(header) and sum(map(bool, header)) > 1:
                    lines = ((f"{path}, line {reader.line_num}", row) for row in reader)
                    return list(_rows(header, lines, stray))
        except csv.Error as error:
            raise VidlociError(f"{path}, line {reader.line_num}: {error}") from error
    raise VidlociError(f"{path}: no header row with the columns {', '.join(required)}")


def field_name(written: str) -> str:
    return re.sub(r"[\s-]+", "_", written.strip().lower())


def _is_well_quoted(text: str, delimiter: str) -> bool:
    try:
        list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _rows(header: list[str], lines: Iterator[tuple[str, list[str]]], stray_quote: bool) -> Iterator[Row]:
    for place, cells in lines:
        cells = [cell.strip() for cell in cells]
        if stray_quote and (long := next((cell for cell in cells if "\n" in cell), None)):
            raise VidlociError(f"{place}: the quote before '{long.splitlines()[0][:40]}' is not closed")
        if any(cells[len(header) :]):
            raise VidlociError(f"{place}: more cells than the header has; put quotes around text with commas")
        if any(cells) and list(map(field_name, cells)) != header:
            yield place, dict(zip(header, cells + [""] * len(header), strict=False))


def rows_in_split(path: Path, rows: list[Row], split: str | None) -> list[Row]:
    if split is None:
        return rows
    kept = [
        (place, row)
        for place, row in rows
        if any(field_name(key) == "split" and str(row[key]).lower() == split.lower() for key in row)
    ]
    if not kept:
        raise VidlociError(f"data.split={split}: no row of {path} has that in a 'split' column")
    return kept
