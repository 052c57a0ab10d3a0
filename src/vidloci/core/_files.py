"""Read users' files within limits, and write ours so that a kill never leaves half of one."""

import ast
import hashlib
import io
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import xxhash

from vidloci.core._messages import VidlociError

MOST_TEXT_BYTES = 2 << 30
_MOST_SIDE = 16_384
_BLOCK_BYTES = 1 << 14
_STAMP_BLOCKS = 256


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


def read_text(path: Path, most_bytes: int = MOST_TEXT_BYTES) -> str:
    """Read a file of UTF-8, UTF-16 or UTF-32, without its byte-order marks and with plain line ends.

    Older encodings are refused, since nothing in a file says which one it has, and a guess garbles words.
    """
    try:
        check_size(path, most_bytes)
        with path.open("rb") as file, io.TextIOWrapper(file, json.detect_encoding(file.peek(4))) as lines:
            return "".join(lines).replace("\ufeff", "")
    except UnicodeError as error:
        raise VidlociError(f"{path}: not Unicode text; save it as UTF-8") from error
    except OSError as error:
        raise VidlociError(f"{path}: {error.strerror}") from error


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


def object_in(reply: str) -> dict[str, Any] | None:
    """Return the JSON object in a model's reply, which may stand in a code fence or among other words."""
    fields = parse_literal(reply[reply.find("{") : reply.rfind("}") + 1])
    return fields if isinstance(fields, dict) else None


def read_versioned_json(path: Path, *versions: int) -> dict[str, Any]:
    """Read one of our own JSON files, refused if this release does not know its format."""
    content = read_json(path)
    found = content.get("format_version") if isinstance(content, dict) else None
    if found not in versions:
        known = " and ".join(map(str, versions))
        raise VidlociError(f"{path}: format_version is {found!r}, and this vidloci reads version {known}")
    return content


@contextmanager
def atomic_path(path: Path, private: bool = False) -> Iterator[Path]:
    """Give a temporary path that becomes `path` once the block ends without an error.

    A private file can be read by its owner alone. Any other keeps the mode of the file that it replaces.
    """
    check_writable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    target = Path(os.path.realpath(path))  # a link stays a link
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.touch(0o600 if private or target.exists() else 0o666)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists() and not private:
            with suppress(PermissionError):  # FAT has no modes.
                shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        if error.filename not in (None, str(partial)):
            raise
        raise VidlociError(f"{path}: cannot be written ({error.strerror})") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def make_private(folder: Path) -> Path:
    """Make the folder if need be, and close it to other users."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with suppress(PermissionError):  # FAT has no modes.
        folder.chmod(0o700)
    return folder


def write_text(path: Path, text: str, private: bool = False) -> None:
    with atomic_path(path, private) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_json(path: Path, content: Any, private: bool = False) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n", private)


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
    """Hash blocks from all through a file: quick for a video or a model, and exact for a small file."""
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
