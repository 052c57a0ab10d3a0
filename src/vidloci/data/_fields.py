"""Read single fields of a record. A mistake is a ValueError, to which the caller adds the place."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from vidloci.core import DataConfig, Span, parse_literal


def text(value: Any, key: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"'{key}' must be text, not {json.dumps(value, default=str)[:60]}")
    return str(value).strip()


def listed(value: Any, key: str) -> list[Any]:
    if isinstance(value, str):  # a table's cell
        value = parse_literal(value)
    if not isinstance(value, list):
        raise ValueError(f"'{key}' must be a list")
    return value


def texts(values: Any, key: str) -> tuple[str, ...]:
    return tuple(text(value, key) for value in listed(values, key))


def identifier(value: Any, key: str) -> str:
    written = text(value, key)
    if "E+" in written.upper() and written[0].isdigit():
        raise ValueError(f"a spreadsheet has rounded '{key}' to {written}; keep that column as text")
    return written.removesuffix(".0")  # as pandas writes a column of integers that has a gap


def number(value: Any, key: str) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(parsed := float(value)):
            return parsed
    except (TypeError, ValueError):
        pass
    raise ValueError(f"'{key}' must be a number, not {json.dumps(value, default=str)[:60]}")


def numbers(values: Any, key: str) -> tuple[float, ...]:
    return tuple(number(value, key) for value in listed(values, key))


def frame_numbers(values: Any, key: str) -> tuple[int, ...]:
    if any(value < 0 or value % 1 for value in numbers(values, key)):
        raise ValueError(f"'{key}' must be frame numbers: whole, and from 0")
    return tuple(map(int, numbers(values, key)))


def index(value: Any, key: str, options: Sequence[Any], first: int = 0) -> int:
    """From 0, given one counted from `first`."""
    allowed = [str(first + place) for place in range(len(options))]
    if (written := text(value, key).removesuffix(".0")) not in allowed:
        raise ValueError(f"'{key}' is {json.dumps(value)}; it must be an index from {first} to {allowed[-1]}")
    return allowed.index(written)


def unambiguous_index(value: Any, key: str, options: Sequence[str]) -> int:
    """Among options that are numbers, "2" in quotes could be an index or an option's text."""
    place = index(value, key, options)
    if isinstance(value, str) and value.strip() in options and options.index(value.strip()) != place:
        raise ValueError(f"'{key}' is {json.dumps(value)}, an option's text too; write an index, unquoted")
    return place


def letter(value: Any, key: str, options: Sequence[str]) -> int:
    allowed = list(ascii_uppercase[: len(options)])
    if (written := text(value, key).upper()) not in allowed:
        raise ValueError(f"'{key}' is {json.dumps(value)}; it must be a letter from A to {allowed[-1]}")
    return allowed.index(written)


def spans(value: Any) -> tuple[Span, ...]:
    if not all(isinstance(span, list) and len(span) == 2 for span in listed(value, "spans")):
        raise ValueError("'spans' must look like [[start_s, end_s], ...]")
    parsed = tuple((number(start, "spans"), number(end, "spans")) for start, end in listed(value, "spans"))
    if any(start > end for start, end in parsed):
        raise ValueError("a span ends before it starts")
    return parsed


def video_folders(path: Path, config: DataConfig, *usual: str) -> list[Path]:
    """Where a benchmark's videos may be. A Parquet release keeps its tables one folder down."""
    if config.videos:
        return [Path(config.videos)]
    roots = [path.parent, *[path.parent.parent] * (path.suffix.lower() == ".parquet")]
    candidates = [root / name for root in roots for name in (*usual, "videos", ".")]
    return [folder for folder in candidates if folder.is_dir()]


def locate(folders: Sequence[Path], *names: str) -> Path:
    """The first that exists, or else the likeliest, to be named as missing."""
    places = [folder / name for name in names for folder in folders]
    return next((place for place in places if place.exists()), places[0])
