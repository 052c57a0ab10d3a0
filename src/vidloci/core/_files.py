"""Read users' files within limits, and write ours so that a kill never leaves half of one."""

import ast
import codecs
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import charset_normalizer
import numpy as np
import safetensors.numpy
import xxhash
from safetensors import SafetensorError

from vidloci.core._messages import VidlociError, first_line, log
from vidloci.core._types import Floats

Model = TypeVar("Model")
MOST_TEXT_BYTES = 2 << 30
_LONG_BYTES = 16 << 20
_MOST_SIDE = 16_384
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_BLOCK_BYTES = 1 << 14
_STAMP_BLOCKS = 256
_EXPORT_VERSION = 1


def check_size(path: Path, most_bytes: int) -> None:
    if path.is_char_device():  # such as /dev/zero, which never ends
        raise VidlociError(f"{path}: a device, not a file")
    size = path.stat().st_size
    if size > most_bytes:
        raise VidlociError(f"{path}: {size >> 20:,} MiB, and the limit for it is {most_bytes >> 20:,} MiB")


def check_resolution(width: int, height: int, path: Path) -> None:
    if max(width, height) > _MOST_SIDE:
        raise VidlociError(f"{path}: {width} x {height} pixels, and the limit is {_MOST_SIDE:,} a side")


def check_writable(path: Path) -> None:
    """Renaming over a read-only file would succeed. So would anything, for root, hence the mode."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise VidlociError(f"{path}: it is read-only; make it writable, or choose another file")


def check_output(path: Path, *inputs: Path) -> None:
    """Refuse, before any long work, a file that could not be written or that would replace an input."""
    if path.is_dir():
        raise VidlociError(f"{path}: a folder; name the file to write")
    if path.resolve() in map(Path.resolve, inputs):
        raise VidlociError(f"{path}: it is also an input, and would be overwritten")
    check_writable(path)
    folder = next(filter(Path.exists, path.resolve().parents))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise VidlociError(f"{path}: cannot be written, since {folder} is not a folder that you can write to")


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
        raise VidlociError(f"{source}: nested too deeply") from None
    except json.JSONDecodeError:
        raise
    except ValueError as error:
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
    check_writable(path)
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


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    with atomic_path(path) as partial:
        partial.touch(0o600 if private else 0o666)
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def write_lines(path: Path, records: Iterable[Any]) -> None:
    write_text(path, "".join(json.dumps(record) + "\n" for record in records))


def file_stamp(file: Path) -> tuple[int, int, int]:
    """Size and dates. The change time moves even if a file is replaced by one of the same size and date."""
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_hash(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, xxhash.xxh3_128).hexdigest()


def content_stamp(file: Path) -> str:
    """A hash of blocks from all through a file: quick for a video or a model, and exact for a small file."""
    size = file.stat().st_size
    content = xxhash.xxh3_128()
    with file.open("rb") as opened:
        for start in range(0, size, max(_BLOCK_BYTES, size // _STAMP_BLOCKS)):
            opened.seek(start)
            content.update(opened.read(_BLOCK_BYTES))
    return f"{size} {content.hexdigest()}"


def shipped(folder: str) -> Path:
    """`configs` or `checkpoints`: inside the package in a wheel, beside `src` in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / folder if (package / folder).is_dir() else package.parent.parent / folder


def write_export(
    folder: Path, kind: str, described: Mapping[str, Any], weights: dict[str, Floats], training: Mapping
) -> None:
    """Write a trained model's folder: its weights as safetensors, and a config that describes it."""
    config = folder / "config.json"
    taken = [file.name for file in (config, folder / "README.md") if file.exists()]
    if taken and not (config.exists() and kind in read_json(config)):
        raise VidlociError(f"{folder}: its {taken[0]} is not a {kind}'s and would be lost; choose another")
    with atomic_path(folder / f"{kind}.safetensors") as partial:
        partial.write_bytes(safetensors.numpy.save(weights))
    write_json(config, {"format_version": _EXPORT_VERSION, kind: described, "training": training})


def read_export(
    folder: Path, kind: str, setting: str, build: Callable[[dict[str, Any], dict[str, Floats]], Model]
) -> Model:
    """`build` makes the model from its description and weights, and raises if they do not fit."""
    file = folder / "config.json"
    config = read_versioned_json(file, _EXPORT_VERSION) if file.is_file() else {}
    if kind not in config:
        raise VidlociError(f"{setting}={folder}: not an exported {kind}; make one with `vidloci export`")
    try:
        weights = safetensors.numpy.load_file(folder / f"{kind}.safetensors")
        if not all(np.isfinite(each).all() for each in weights.values()):
            raise ValueError("a weight is not finite")
        return build(config[kind], weights)
    except (KeyError, TypeError, ValueError, OSError, SafetensorError) as error:
        raise VidlociError(f"{setting}={folder}: the {kind} is damaged ({first_line(error)})") from error
