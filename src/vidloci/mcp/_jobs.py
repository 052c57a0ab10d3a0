"""Calls that may outlast a client's patience. Each runs on, and the same call again takes up the wait."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future

from vidloci.agent import Result
from vidloci.core import Cancelled, VidlociError, cancelled_by, progress_to

_MOST_JOBS = 8


class Job:
    def __init__(self, work: Callable[[], Result]) -> None:
        self.outcome: Future[Result] = Future()
        self.progress = "Starting"
        self.has_left = threading.Event()
        """Set while the client has cancelled the call. It ends a wait for a reader, but not indexing."""
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def _run(self, work: Callable[[], Result]) -> None:
        try:
            with progress_to(self._note), cancelled_by(self.has_left):
                self.outcome.set_result(work())
        except Cancelled:
            self.outcome.cancel()
        except Exception as error:  # whoever waits for the outcome reports it
            self.outcome.set_exception(error)

    def _note(self, description: str, share: float) -> None:
        self.progress = f"{description}, {share:.0%}"


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[Hashable, Job] = {}

    @property
    def running(self) -> int:
        return sum(not job.outcome.done() for job in self._jobs.values())

    def join(self, call: Hashable, work: Callable[[], Result]) -> Job:
        """Return the job of this call whose result has not been collected, or else a new one."""
        if call not in self._jobs or self._jobs[call].outcome.cancelled():
            if self.running >= _MOST_JOBS:
                raise VidlociError(f"{_MOST_JOBS} calls are still running; repeat one of them to wait for it")
            if len(self._jobs) >= _MOST_JOBS:
                self._jobs = {key: job for key, job in self._jobs.items() if not job.outcome.done()}
            self._jobs[call] = Job(work)
        self._jobs[call].has_left.clear()
        return self._jobs[call]

    def collect(self, finished: Job) -> Result:
        # A result is given once, since the files may change.
        self._jobs = {call: job for call, job in self._jobs.items() if job is not finished}
        return finished.outcome.result()
