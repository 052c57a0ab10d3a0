"""A second process for indexing and mapping.

It runs at low priority and waits while a question is answered, so that questions stay quick. Ending it
stops the work at once and frees its memory. All that work resumes from the cache.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import psutil

from vidloci.core import Config, Cost, Crop, RebuiltForReader, Track, VidlociError, first_line, progress_to
from vidloci.library._catalogue import Entry
from vidloci.library._mapping import map_missing
from vidloci.models import Models
from vidloci.palace import PalaceStore
from vidloci.recording import Recordings

# With a niceness above 5, any other busy program would all but stop the worker.
_LOW_PRIORITY = getattr(psutil, "IDLE_PRIORITY_CLASS", 5)
_starting = threading.Lock()


@dataclass(frozen=True)
class IndexJob:
    video: Path
    tracks: tuple[Track, ...]
    """Those to make beside the pictures."""

    def run(self, recordings: Recordings) -> Entry:
        return Entry.make(recordings.open(self.video), self.tracks)


@dataclass(frozen=True)
class LookJob:
    """Take in advance every close look that a search of the video might take."""

    video: Path

    def run(self, recordings: Recordings) -> None:
        recording = recordings.open(self.video)
        times_s = recording.index(Cost()).zoom_times_s(recording.video)
        recording.embed([Crop(time_s) for time_s in times_s.tolist()], Cost())


@dataclass(frozen=True)
class MapJob:
    place: Path
    """Where the collection's palace is kept."""
    videos: dict[str, Path]
    """All of the collection's, by name and in order."""
    wanted: tuple[str, ...]

    def run(self, recordings: Recordings) -> None:
        """Each recording joins as soon as it is mapped, so a job that is stopped loses only the last."""
        store = PalaceStore(self.place, lambda: self.videos)
        for mapped in map_missing(
            recordings, {name: self.videos[name] for name in self.wanted}, store.load()
        ):
            store.add(mapped)


Job = IndexJob | LookJob | MapJob


class WorkerEnded(VidlociError):
    """The process went before its job was done."""


class _Progress(NamedTuple):
    description: str
    share: float


class Worker:
    """The server's end of the process. The process waits for an answer to each report of its progress."""

    def __init__(self, config: Config) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(other_end, config), daemon=True)
        with other_end, _without_users_code():
            self._process.start()
        with suppress(psutil.Error):  # the server's own may be lower still
            psutil.Process(self._process.pid).nice(_LOW_PRIORITY)
        self._may_work = threading.Event()
        self._may_work.set()

    def run(self, job: Job, show: Callable[[str, float], None]) -> Any:
        """Return what the job gives. Its progress goes to `show`."""
        try:
            outcome = self._exchange(job)
            while isinstance(outcome, _Progress):
                show(*outcome)
                outcome = self._exchange(None)
        except (EOFError, OSError) as error:
            self._process.join()
            status = self._process.exitcode
            raise WorkerEnded(f"the work on it crashed (status {status}); memory may be short") from error
        if isinstance(outcome, VidlociError):
            raise outcome
        return outcome

    def hold(self, is_held: bool) -> None:
        """While it is held, it waits at its next step."""
        if is_held:
            self._may_work.clear()
        else:
            self._may_work.set()

    def end(self) -> None:
        self._process.kill()
        self._process.join()
        self._may_work.set()

    def _exchange(self, message: Job | None) -> Any:
        self._may_work.wait()
        self._connection.send(message)
        return self._connection.recv()


@contextmanager
def _without_users_code() -> Iterator[None]:
    """Keep a process that is spawned now from running the user's script, or modules in the working folder."""
    with _starting:
        script = sys.modules["__main__"]
        was_safe = os.environ.get("PYTHONSAFEPATH", "")
        sys.modules["__main__"] = ModuleType("__main__")
        os.environ["PYTHONSAFEPATH"] = "1"
        try:
            yield
        finally:
            sys.modules["__main__"] = script
            os.environ["PYTHONSAFEPATH"] = was_safe


def _serve(connection: Any, config: Config) -> None:
    def show(description: str, share: float) -> None:
        connection.send(_Progress(description, share))
        connection.recv()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches both processes, and the server acts on it
    multiprocessing.current_process().daemon = False  # a daemon may not start processes of its own
    threading.Thread(target=_exit_with_server, daemon=True).start()
    recordings = RebuiltForReader(config, _open_recordings)
    with progress_to(show), suppress(EOFError, OSError):  # the server may have gone
        while True:
            connection.send(_outcome(connection.recv(), recordings))


def _open_recordings(config: Config, earlier: Recordings | None) -> Recordings:
    return Recordings(config, Models(config, earlier.models if earlier else None))


def _outcome(job: Job, recordings: RebuiltForReader[Recordings]) -> Any:
    try:
        return recordings.run(job.run)
    except VidlociError as error:
        return VidlociError(str(error))
    except Exception as error:  # decoders raise all kinds, and the other videos may be sound
        return VidlociError(f"{type(error).__name__}: {first_line(error)}")


def _exit_with_server() -> None:
    server = multiprocessing.parent_process()
    assert server
    server.join()
    os._exit(0)
