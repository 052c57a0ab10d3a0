"""The guard on the files that commands write for the user, which keeps them from replacing anyone's work."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from vidloci.core._cache import digest
from vidloci.core._files import check_writable, file_hash, write_text
from vidloci.core._messages import VidlociError, warn_once
from vidloci.core._types import AnyPath


class WouldBeLost(VidlociError):
    """Writing a file would replace someone's work."""


class Output:
    """A file to write. Making one checks it, so that a mistake is found before any long work.

    A file is replaced only if vidloci wrote it there as the same kind of output, and it has not changed
    since. A receipt in the user's state folder records that.

    Args:
        path: The file.
        kind: What it holds, such as "report".
        inputs: The files that the command reads, which are never replaced.
        overwrite: Whether to replace any other file.
    """

    def __init__(
        self, path: AnyPath, kind: str, inputs: Iterable[AnyPath | None] = (), overwrite: bool = False
    ) -> None:
        self.path = Path(path)
        self._kind = kind
        self._overwrite = overwrite
        self._receipt = platformdirs.user_state_path("vidloci") / "receipts-v1" / digest(self.path.resolve())
        check_destination(self.path, inputs)
        self._check_replaceable()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Give the path to write to. It is checked again, since it may have been edited in the meantime."""
        self._check_replaceable()
        yield self.path
        try:
            write_text(self._receipt, self._signature(), private=True)
        except (OSError, VidlociError):
            warn_once(f"{self._receipt.parent} cannot be written, so replacing an output needs --overwrite")

    def _check_replaceable(self) -> None:
        if self._overwrite or not self.path.exists() or not self.path.stat().st_size:
            return
        if not (self._receipt.is_file() and self._receipt.read_text() == self._signature()):
            raise WouldBeLost(
                f"{self.path}: it would be lost, since it is not a file that this command wrote, or has been "
                "edited since; choose another name, or give --overwrite"
            )

    def _signature(self) -> str:
        return digest(self._kind, file_hash(self.path))


def check_destination(path: Path, inputs: Iterable[AnyPath | None] = ()) -> None:
    """Refuse a path that could not be written, or that is one of the inputs under any name."""
    if path.exists() and not path.is_file():
        raise VidlociError(f"{path}: a {'folder' if path.is_dir() else 'device'}; name the file to write")
    for source in map(Path, filter(None, inputs)):
        if path.resolve() == source.resolve() or (
            path.exists() and source.exists() and path.samefile(source)
        ):
            raise VidlociError(f"{path}: it is also an input, and would be overwritten")
    check_writable(path)
    folder = next(filter(Path.exists, path.resolve().parents))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise VidlociError(f"{path}: cannot be written, since {folder} is not a folder that you can write to")
