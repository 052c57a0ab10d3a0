"""Keep the folder indexed in the background, and map what the user asks to have mapped."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any

from fastapi import HTTPException

from vidloci.core import Request, VidlociError, first_line, progress_to
from vidloci.library import TRACKS
from vidloci.web._folder import Folder, Item
from vidloci.web._worker import IndexJob, MapJob, Worker, WorkerEnded

_LOOK_EVERY_S = 2.0
_REST_PER_LOOK = 20  # a large folder is looked at for at most a twentieth of the time
_IDLE_WORKER_S = 60.0
_MOST_MAPS = 20


class Indexer:
    """Pictures come first, so that all can soon be searched. Then come maps, speech, and text on screen."""

    def __init__(self, folder: Folder) -> None:
        self.has_loaded = threading.Event()
        """Set once the models have loaded, or have failed to."""
        self.load_error: str | None = None
        self.maps: dict[str, MapJob] = {}
        """Those that wait or run, by their palace's id."""
        self.map_errors: dict[str, str] = {}
        self._folder = folder
        self._is_paused = False
        self._questions = 0
        self._task: dict[str, Any] | None = None
        self._worker: Worker | None = None
        self._stopped = threading.Event()
        self._changed = threading.Condition()

    @contextmanager
    def running(self) -> Iterator[None]:
        threading.Thread(target=self._watch, daemon=True).start()
        threading.Thread(target=self._work, daemon=True).start()
        try:
            yield
        finally:
            self._stopped.set()
            self.pause(True)

    def describe(self) -> dict[str, Any]:
        items = self._folder.items.values()
        if self.load_error or not self.has_loaded.is_set():
            state = "failed" if self.load_error else "loading"
        else:
            state = "paused" if self._is_paused else "working" if self._task or self.maps else "idle"
        return {
            "state": state,
            "error": self.load_error,
            "task": self._task,
            "recordings": len(items),
            "searchable": sum(item.entry is not None for item in items),
            "finished": sum(item.state == "indexed" or item.error is not None for item in items),
        }

    def pause(self, is_paused: bool) -> None:
        """Going on again also gives whatever has failed another try."""
        with self._changed:
            self._is_paused = is_paused
            if is_paused:
                self._end_worker()
            else:
                self._folder.forget_errors()
            if self.load_error and not is_paused:
                self.load_error = None
                self.has_loaded.clear()
            self._changed.notify()

    def map(self, palace: str, job: MapJob) -> None:
        with self._changed:
            if len(self.maps) >= _MOST_MAPS:
                message = f"{_MOST_MAPS} maps are waiting, which is the limit"
                raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, message)
            self.maps = self.maps | {palace: job}
            self.map_errors.pop(palace, None)
            if self._task and self._task["step"] in TRACKS:
                self._end_worker()  # someone is waiting for the map, and nobody for these
            self._changed.notify()

    def cancel_map(self, palace: str) -> None:
        with self._changed:
            self.maps = {name: job for name, job in self.maps.items() if name != palace}
            self.map_errors.pop(palace, None)
            if self._task and self._task.get("palace") == palace:
                self._end_worker()

    def renew_worker(self) -> None:
        """End the worker, so that its job resumes in one that has the settings of this moment."""
        with self._changed:
            self._end_worker()

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        self._count_questions(+1)
        try:
            yield
        finally:
            self._count_questions(-1)

    def _count_questions(self, change: int) -> None:
        with self._changed:
            self._questions += change
            if self._worker:
                self._worker.hold(self._questions > 0)

    def _watch(self) -> None:
        rest_s = 0.0
        is_warm = False
        while not self._stopped.wait(rest_s):
            if not self.has_loaded.is_set():
                self._load()
            started = time.monotonic()
            self._folder.look(with_catalogue=self.has_loaded.is_set() and not self.load_error)
            rest_s = max(_LOOK_EVERY_S, _REST_PER_LOOK * (time.monotonic() - started))
            with self._changed:
                self._changed.notify()
            is_warm = is_warm or self._warm_up()

    def _warm_up(self) -> bool:
        """Search one recording, once there is one, which loads what the first question would wait for."""
        engine = self._folder.engine
        entries = {item.path: item.entry for item in self._folder.items.values() if item.entry}
        if not entries:
            return False
        worded = max(entries, key=lambda video: len(entries[video].words))
        # A real question meets the same failure, and tells of it.
        with suppress(Exception), progress_to(lambda description, share: None):
            engine.find(Request(worded, "a person", tracks=()), rough=True)
        return True

    def _load(self) -> None:
        """Here first, so that a download or a bad setting is met once and not for each video."""
        engine = self._folder.engine
        try:
            with progress_to(lambda description, share: None):
                engine.searcher.load()
                engine.models.encoder.embed_query("")
            self._folder.look()
        except Exception as error:  # the page shows it, and offers another try
            self.load_error = first_line(error)
        self.has_loaded.set()

    def _work(self) -> None:
        while not self._stopped.is_set():
            with self._changed:
                if not self._changed.wait_for(self._next, _IDLE_WORKER_S):
                    self._end_worker()
                    continue
                subject = self._next()
                worker = self._worker = self._worker or Worker(self._folder.engine.config)
                worker.hold(self._questions > 0)
            if isinstance(subject, Item):
                self._index(worker, subject)
            elif subject:
                self._map(worker, subject)
            self._task = None

    def _next(self) -> Item | str | None:
        """A recording to index, or the id of a palace to map."""
        if self._is_paused or self.load_error or not self.has_loaded.is_set():
            return None
        items = self._folder.items.values()
        wanting = [each for each in items if each.is_settled and not each.error and each.state != "indexed"]
        newest_first = sorted(wanting, key=lambda each: each.recorded_at or "", reverse=True)
        unseen = [each for each in newest_first if each.entry is None]
        unread = [each for track in TRACKS for each in newest_first if track in each.lacks]
        waiting: list[Item | str] = [*unseen, *self.maps, *unread]
        return next(iter(waiting), None)

    def _index(self, worker: Worker, item: Item) -> None:
        tracks = tuple(item.lacks[:1])
        self._task = {"step": tracks[0] if tracks else "picture", "video": item.name, "share": 0.0}
        entry, error = self._run(worker, IndexJob(item.path, tracks))
        self._folder.keep(item, entry, error)

    def _map(self, worker: Worker, palace: str) -> None:
        job = self.maps.get(palace)
        if job is None:
            return
        self._task = {
            "step": "map",
            "video": self._folder.name_of(job.source),
            "palace": palace,
            "share": 0.0,
        }
        _, error = self._run(worker, job)
        with self._changed:
            self._task = None
            if error or worker is self._worker:  # or else it was paused, and will go on
                self.cancel_map(palace)
            if error:
                self.map_errors[palace] = self._folder.shorten(error)

    def _run(self, worker: Worker, job: IndexJob | MapJob) -> tuple[Any, str | None]:
        """Its result, or why it failed. Neither, if it was stopped on purpose."""

        def show(description: str, share: float) -> None:
            self._task = (self._task or {}) | {"description": description, "share": share}

        try:
            return worker.run(job, show), None
        except WorkerEnded as error:
            with self._changed:
                has_crashed = worker is self._worker
                self._end_worker()
            return None, str(error) if has_crashed else None
        except VidlociError as error:
            return None, str(error)

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.end()
        self._worker = None
