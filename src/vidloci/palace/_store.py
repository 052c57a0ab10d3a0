"""A folder's one palace on disk, with undo and redo, safe for several processes to change."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from vidloci.core import VidlociError, digest, file_hash, file_stamp, make_private
from vidloci.palace._clock import with_parts
from vidloci.palace._graph import Part
from vidloci.palace._growing import EMPTY, grown, in_order_of, taken_in
from vidloci.palace._history import History
from vidloci.palace._keeping import PALACE_ENDING, PALACE_FILE, palaces_root
from vidloci.palace._locating import find_parts, located
from vidloci.palace._locking import PalaceChanged, locked
from vidloci.palace._marks import corrections_of
from vidloci.palace._nodes import changed
from vidloci.palace._palace import Palace
from vidloci.palace._reverting import reverted

_SET_ASIDE = ".set-aside"


@dataclass(frozen=True)
class _Assembled:
    palace: Palace
    revision: str
    taken_in: list[Path]
    """The other files that it holds, and that its own file does not yet."""


class PalaceStore:
    """Holds the palace of the recordings that are there now. Reading it writes nothing.

    Any other palace file in `place` is taken in, with its corrections and its history, and is left as it is.

    Args:
        place: The folder in which it is kept.
        videos: Gives the recordings by name, in the order in which they were made.
    """

    def __init__(self, place: Path, videos: Callable[[], Mapping[str, Path]]) -> None:
        self.place = place
        self.file = place / PALACE_FILE
        self._videos = videos
        self._load = lru_cache(256)(lambda file, stamp: Palace.load(file))
        self._assemble_once = lru_cache(1)(lambda state: self._assemble())
        if place.is_relative_to(palaces_root()):
            with suppress(OSError):  # A search needs no palace, and the first write reports it.
                make_private(palaces_root())

    def state(self) -> str:
        """This changes whenever the palace may have, and is quick to tell."""
        files = [*self._files(), *self._spare_files()]
        stamps = []
        for file in [*files, *self._videos().values()] if files else ():
            with suppress(OSError):
                stamps.append((file, file_stamp(file)))
        return digest(stamps)

    def revision(self) -> str:
        """A change names the revision that it rests on."""
        return self._assembled().revision

    def load(self) -> Palace:
        return self._assembled().palace

    def count_steps(self, direction: str) -> int:
        """Count the steps that there are to `undo`, or to `redo`."""
        files = [self.file, *self._assembled().taken_in * (direction == "undo")]
        return sum(len(History(file, direction).steps()) for file in files)

    def add(self, mapped: Palace) -> None:
        """Join a recording that was just mapped, in place of any earlier mapping of it."""
        with self._changing() as palace:
            self._write(in_order_of(grown(palace, mapped), self._videos()))

    def edit(self, revision: str, change: Callable[[Palace], Palace]) -> None:
        with self._changing(revision) as before:
            after = change(before)
            History(self.file, "undo").push(before, after)
            self._write(after)
            History(self.file, "redo").clear()

    def take_back(self, revision: str, direction: str) -> None:
        """Take the last step back, for `undo` or `redo`. Hand edits and mappings made since then stay."""
        with self._changing(revision) as now:
            history = History(self.file, direction)
            if not history.steps():
                raise VidlociError(f"there is nothing to {direction}")
            step = history.steps()[-1]
            after, before = (located(Palace.load(file), self._videos()) for file in (step.after, step.before))
            try:
                palace = reverted(now, after, before)
            except ValidationError as error:
                cause = error.errors()[0]["msg"].removeprefix("Value error, ")
                raise VidlociError(f"a later edit of the palace's file is in the way ({cause})") from error
            if palace.model_dump() == now.model_dump():
                history.remove(step)
                raise PalaceChanged("that step had already been overwritten elsewhere")
            History(self.file, "redo" if direction == "undo" else "undo").push(now, palace)
            self._write(palace)
            history.remove(step)

    def delete(self, revision: str) -> None:
        """Leave an empty palace, with no history, which remembers only what not to take in again."""
        with self._changing(revision) as palace:
            self._write(changed(EMPTY, sources=palace.sources))
            for direction in ("undo", "redo"):
                History(self.file, direction).clear()
            shutil.rmtree(self.place / _SET_ASIDE, ignore_errors=True)

    def _files(self) -> list[Path]:
        """List the palace files here, the least recently changed first."""
        return sorted(self.place.rglob(f"*{PALACE_ENDING}"), key=lambda file: file.stat().st_mtime_ns)

    def _spare_files(self) -> list[Path]:
        """List those that count only for recordings that the palace lacks."""
        if self.file.exists() or not self.place.is_relative_to(palaces_root()):
            return sorted((self.place / _SET_ASIDE).glob("*.json"))
        # A folder that was renamed has its palace under its earlier name.
        return sorted(palaces_root().glob(f"*/{PALACE_FILE}"), key=lambda file: -file.stat().st_mtime_ns)

    def _read(self, file: Path) -> Palace:
        return self._load(file, file_stamp(file))

    def _folder_of(self, file: Path) -> str:
        """Give the subfolder from which a file names its videos."""
        return file.parent.relative_to(self.place).as_posix() if file.is_relative_to(self.place) else "."

    def _assembled(self) -> _Assembled:
        return self._assemble_once(self.state())

    def _assemble(self) -> _Assembled:
        files, spares = self._files(), self._spare_files()
        videos = self._videos() if files or spares else {}
        palace = located(self._read(self.file), videos) if self.file in files else EMPTY
        known = palace.sources
        for file in spares:
            with suppress(VidlociError):  # A broken palace of another folder is told of there.
                if lacking := self._lacking(palace, file, videos):
                    palace = grown(palace, with_parts(self._read(file), lacking))
        sources: list[str] = []
        newcomers = {}
        for file in (each for each in files if each != self.file):
            found = find_parts(self._read(file), videos, self._folder_of(file))
            keys = {part: digest(file_hash(file), part.video) for part in found}
            sources += keys.values()
            if new := {part: found[part] for part in found if keys[part] not in known}:
                newcomers[file] = with_parts(self._read(file), new)
        palace = taken_in([palace, *newcomers.values()])
        palace = changed(in_order_of(palace, videos), sources=tuple(sources))
        return _Assembled(palace, digest(list(map(file_stamp, files)), palace.parts), list(newcomers))

    def _lacking(self, palace: Palace, file: Path, videos: Mapping[str, Path]) -> dict[Part, Part]:
        """In another folder's palace, a name and a length alone are too little to go by."""
        names = {part.video for part in palace.parts}
        is_ours = file.is_relative_to(self.place)
        found = find_parts(self._read(file), videos).items()
        return {old: new for old, new in found if (old.content or is_ours) and new.video not in names}

    @contextmanager
    def _changing(self, revision: str | None = None) -> Iterator[Palace]:
        """Hold the lock, and first make the palace's own file hold all that was taken in."""
        with locked(self.file):
            assembled = self._assembled()
            if revision not in (None, assembled.revision):
                raise PalaceChanged("the palace was changed elsewhere in the meantime")
            history = History(self.file, "undo")
            history.complete()
            for file in assembled.taken_in:
                for step in History(file, "undo").steps():
                    states = (Palace.load(each) for each in (step.before, step.after))
                    history.push(*(located(each, self._videos(), self._folder_of(file)) for each in states))
            if assembled.taken_in:
                self._write(assembled.palace)
            yield assembled.palace

    def _write(self, palace: Palace) -> None:
        """A corrected recording that is gone is set aside, and comes back with its corrections if it does."""
        earlier = self._read(self.file) if self.file.exists() else EMPTY
        found = find_parts(earlier, self._videos())
        gone = {
            self._set_aside_as(part): with_parts(earlier, {part: part})
            for part in earlier.parts
            if part not in found
        }
        for file, own in gone.items():
            if corrections_of(own):
                own.save(file, overwrite=True)
        palace.save(self.file, overwrite=True)
        back = {
            self._set_aside_as(each) for part in palace.parts for each in (part, changed(part, content=None))
        }
        for file in back - gone.keys():
            file.unlink(missing_ok=True)

    def _set_aside_as(self, part: Part) -> Path:
        return self.place / _SET_ASIDE / f"{digest(part.content or part.video)}.json"
