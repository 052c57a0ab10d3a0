"""Palaces on disk, with undo and redo, safe for several processes to change."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from vidloci.core import VidlociError, digest, file_hash, file_stamp, make_private, read_text, write_text
from vidloci.palace._keeping import palace_files, palaces_by_video, palaces_root
from vidloci.palace._locking import PalaceChanged, locked
from vidloci.palace._palace import Palace
from vidloci.palace._reverting import reverted

_MOST_STEPS = 50


class NoSuchPalace(VidlociError):
    """No file has that id."""


class PalaceStore:
    """Holds the palaces in `place`, by id. A change names the `revision_of` the palace that it rests on."""

    def __init__(self, place: Path) -> None:
        self.place = place
        self._load = lru_cache(256)(lambda file, stamp: Palace.load(file))
        self._by_video = lru_cache(1)(lambda revision: palaces_by_video(place, self._read))
        if place.is_relative_to(palaces_root()):
            with suppress(OSError):  # A search needs no palace, and the first write reports it.
                make_private(palaces_root())

    def revision(self) -> str:
        return digest([(name, file_stamp(file)) for name, file in palace_files(self.place).items()])

    def revision_of(self, name: str) -> str:
        return file_hash(self._file(name))

    def load(self, name: str) -> Palace:
        return self._read(self._file(name))

    def by_video(self) -> dict[str, tuple[str, Palace]]:
        return self._by_video(self.revision())

    def count_steps(self, name: str, direction: str) -> int:
        """Count the steps that there are to `undo`, or to `redo`."""
        return len(_History(self._file(name), direction).steps())

    def edit(self, name: str, revision: str, change: Callable[[Palace], Palace]) -> None:
        with self._unchanged(name, revision) as file:
            _History(file, "undo").replace(_as_text(change(Palace.load(file))))
            shutil.rmtree(_History(file, "redo").folder, ignore_errors=True)

    def take_back(self, name: str, revision: str, direction: str) -> None:
        """Take the last step back, for `undo` or `redo`. Hand edits and mappings made since then stay."""
        with self._unchanged(name, revision) as file:
            history = _History(file, direction)
            if not history.steps():
                raise VidlociError(f"there is nothing to {direction}")
            step = history.steps()[-1]
            text = history.text_without(step)
            if text is None:
                _remove(step)
                raise PalaceChanged("that step had already been overwritten elsewhere")
            _History(file, "redo" if direction == "undo" else "undo").replace(text)
            _remove(step)

    def _file(self, name: str) -> Path:
        if file := palace_files(self.place).get(name):
            return file
        raise NoSuchPalace(f"{name}: there is no such palace")

    def _read(self, file: Path) -> Palace:
        return self._load(file, file_stamp(file))

    @contextmanager
    def _unchanged(self, name: str, revision: str) -> Iterator[Path]:
        file = self._file(name)
        with locked(file):
            if revision != file_hash(file):
                raise PalaceChanged("the palace was changed elsewhere in the meantime")
            yield file


class _History:
    """Keeps a stack of steps as palace files: N.json from before each, and N.after from after it."""

    def __init__(self, file: Path, direction: str) -> None:
        self.folder = file.with_name(f".{digest(file.name)}.{direction}")
        self._file = file

    def steps(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*.json"))

    def replace(self, text: str) -> None:
        """Write the palace's file, and record that as a step."""
        steps = self.steps()
        number = int(steps[-1].stem) + 1 if steps else 0
        step = self.folder / f"{number:09}.json"
        # A folder that the user chose may be one that they share, so there the palace's own mode decides.
        private = self._file.is_relative_to(palaces_root()) or not self._file.stat().st_mode & 0o077
        write_text(step.with_suffix(".after"), text, private=private)
        write_text(step, read_text(self._file), private=private)
        write_text(self._file, text, private=private)
        for old in self.steps()[:-_MOST_STEPS]:
            _remove(old)

    def text_without(self, step: Path) -> str | None:
        """Return what the file holds once the step is taken back, or None if nothing is left of the step."""
        after = step.with_suffix(".after")
        if not after.exists():  # earlier releases kept none
            after = self._file
        now, before = Palace.load(self._file), Palace.load(step)
        if read_text(after) == read_text(self._file) and before.as_mapped == now.as_mapped:
            return read_text(step)
        try:
            palace = reverted(now, Palace.load(after), before)
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise VidlociError(f"{self._file}: a later edit of the file is in the way ({cause})") from error
        return None if palace.model_dump() == now.model_dump() else _as_text(palace)


def _remove(step: Path) -> None:
    step.unlink()
    step.with_suffix(".after").unlink(missing_ok=True)


def _as_text(palace: Palace) -> str:
    return json.dumps(palace.model_dump(), indent=2, ensure_ascii=False) + "\n"
