"""Read users' files, and write ours so that a kill never leaves half of one."""

import ast
import codecs
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import charset_normalizer
import xxhash

from vidloci.core._errors import VidlociError
from vidloci.core._limits import MOST_TEXT_BYTES, check_size, too_deep
from vidloci.core._progress import log

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_LONG_BYTES = 16 << 20
_BLOCKS, _BLOCK_BYTES = 256, 1 << 14


def read_text(path: Path, most_bytes: int = MOST_TEXT_BYTES) -> str:
    """The file's text, without a byte-order mark and with plain line ends."""
    try:
        check_size(path, most_bytes)
        _refuse_long_binary(path)
        raw = path.read_bytes()
    except OSError as error:
        raise VidlociError(f"{path}: {error.strerror}") from error
    decoded = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise VidlociError(f"{path}: not text in a known encoding; save it as UTF-8")
    if decoded.encoding == "cp1252" and not raw.isascii():
        log.warning("%s is not Unicode; reading it as Western European. If it is not, save it as UTF-8", path)
    return str(decoded).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _refuse_long_binary(path: Path) -> None:
    """From its start alone, so that a video given in place of a text file is not read into memory."""
    if path.stat().st_size > _LONG_BYTES:
        with path.open("rb") as file:
            start = file.read(1 << 16)
        if b"\0" in start and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise VidlociError(f"{path}: not text in a known encoding; save it as UTF-8")


def read_json(path: Path) -> Any:
    try:
        return parse_json(read_text(path), str(path))
    except json.JSONDecodeError as error:
        raise VidlociError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error


def parse_json(text: str, source: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise too_deep(source) from None
    except ValueError as error:
        if isinstance(error, json.JSONDecodeError):
            raise
        raise VidlociError(f"{source}: a number has thousands of digits") from error


def parse_literal(text: str) -> Any:
    """JSON, or the same with Python's quotes, as pandas and some models write it. None for anything else."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text)
    return None


def read_versioned_json(path: Path, version: int) -> dict[str, Any]:
    """One of our own JSON files, refused if this release does not know its format."""
    content = read_json(path)
    found = content.get("format_version") if isinstance(content, dict) else None
    if found != version:
        raise VidlociError(f"{path}: format_version is {found!r}, and this vidloci reads version {version}")
    return content


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` once the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    target = Path(os.path.realpath(path))  # a link stays a link
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # there may be no earlier file
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        if error.filename not in (None, str(partial)):
            raise
        raise VidlociError(f"{path}: cannot be written ({error.strerror})") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def write_lines(path: Path, records: Iterable[Any]) -> None:
    write_text(path, "".join(json.dumps(record) + "\n" for record in records))


def content_stamp(file: Path) -> str:
    """A hash of blocks from all through a file: quick for a video or a model, and exact for a small file."""
    size, content = file.stat().st_size, xxhash.xxh3_128()
    with file.open("rb") as opened:
        for start in range(0, size, max(_BLOCK_BYTES, size // _BLOCKS)):
            opened.seek(start)
            content.update(opened.read(_BLOCK_BYTES))
    return f"{size} {content.hexdigest()}"


def shipped(folder: str) -> Path:
    """`configs` or `checkpoints`: inside the package in a wheel, beside `src` in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / folder if (package / folder).is_dir() else package.parent.parent / folder
