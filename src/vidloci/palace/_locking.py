"""Let one process at a time change a palace's file."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from vidloci.core import VidlociError, check_writable, digest

_WAIT_S = 30


class PalaceChanged(VidlociError):
    """The file is no longer the one on which a change was based."""


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Hold the file's lock. In a folder that does not exist yet there are no edits to lose."""
    check_writable(file)
    target = file.resolve()
    lock = FileLock(target.with_name(f".{digest(target.name)}.lock"), timeout=_WAIT_S)
    try:
        with lock if target.parent.is_dir() else nullcontext():
            yield
    except Timeout as error:
        raise PalaceChanged(f"{file}: another program is changing it") from error
