"""A second process for indexing and mapping.

It runs at low priority and waits while a question is answered, so that questions stay quick. Ending it
stops the work at once and frees its memory. All that work resumes from the cache.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from vidloci.core import Config, Track, VidlociError, first_line, progress_to
from vidloci.engine import Engine
from vidloci.library import Entry
from vidloci.video import poses_beside

_NICENESS = 5  # with more, any other busy program would all but stop it
# Ctrl-C reaches both processes, and is the server's to act on.
_PROGRAM = f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); import {__name__} as m; m.main()"


@dataclass(frozen=True)
class IndexJob:
    video: Path
    tracks: tuple[Track, ...]
    """Those to make beside the pictures."""

    def run(self, engine: Engine) -> Entry:
        return engine.entry(self.video, self.tracks)


@dataclass(frozen=True)
class MapJob:
    source: Path
    """A video, or a folder to map as one place."""
    out: Path

    def run(self, engine: Engine) -> None:
        if self.source.is_dir():
            engine.map_together(self.source, out=self.out)
        else:
            engine.map(self.source, poses=poses_beside(self.source), out=self.out)


class WorkerEnded(VidlociError):
    """The process went before its job was done."""


class Worker:
    """The server's end. Only these two processes read each other's pickles, through their own pipes."""

    def __init__(self, config: Config) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            creationflags=getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),
        )
        if hasattr(os, "setpriority"):
            with suppress(OSError):  # the server's own may be lower still
                os.setpriority(os.PRIO_PROCESS, self._process.pid, _NICENESS)
        self._sending = threading.Lock()
        self._send(config)

    def run(self, job: IndexJob | MapJob, show: Callable[[str, float], None]) -> Any:
        """What the job gives. Its progress goes to `show`."""
        assert self._process.stdout
        self._send(job)
        while True:
            try:
                kind, content = pickle.load(self._process.stdout)
            except (EOFError, pickle.UnpicklingError, ValueError) as error:
                status = self._process.wait()
                raise WorkerEnded(f"the work on it crashed (status {status}); memory may be short") from error
            if kind == "done":
                return content
            if kind == "failed":
                raise VidlociError(content)
            show(*content)

    def hold(self, is_held: bool) -> None:
        """While it is held, it waits at its next step."""
        self._send(is_held)

    def end(self) -> None:
        self._process.kill()
        self._process.wait()

    def _send(self, message: Any) -> None:
        assert self._process.stdin
        with self._sending, suppress(OSError):  # `run` reports a process that has gone
            _write(self._process.stdin, message)


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the replies
    config = pickle.load(sys.stdin.buffer)
    jobs: queue.SimpleQueue[IndexJob | MapJob] = queue.SimpleQueue()
    may_work = threading.Event()
    may_work.set()

    def listen() -> None:
        with suppress(EOFError):
            while True:
                message = pickle.load(sys.stdin.buffer)
                if message is True:
                    may_work.clear()
                elif message is False:
                    may_work.set()
                else:
                    jobs.put(message)
        os._exit(0)  # the server has gone

    def show(description: str, share: float) -> None:
        _write(replies, ("progress", (description, share)))
        may_work.wait()

    threading.Thread(target=listen, daemon=True).start()
    engine = Engine(config)
    with progress_to(show):
        while job := jobs.get():
            may_work.wait()
            try:
                _write(replies, ("done", job.run(engine)))
            except VidlociError as error:
                _write(replies, ("failed", str(error)))
            except Exception as error:  # decoders raise all kinds, and the other videos may be sound
                _write(replies, ("failed", f"{type(error).__name__}: {first_line(error)}"))


def _write(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
