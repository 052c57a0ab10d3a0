"""Keep the folder indexed in the background, and map what the user asks to have mapped."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from vidloci.core import (
    VidlociError,
    first_line,
    progress_to,
    read_versioned_json,
    with_current_reader,
    write_json,
)
from vidloci.library._collection import Collection, Member, NoSuchRecording
from vidloci.library._worker import IndexJob, Job, LookJob, MapJob, Worker, WorkerEnded
from vidloci.palace import PalaceStore, palace_id
from vidloci.recording import TRACKS

_LOOK_EVERY_S = 2.0
_REST_PER_LOOK = 20  # a large folder is looked at for at most a twentieth of the time
_IDLE_WORKER_S = 60.0
_MOST_MAPS = 20


class TooManyMaps(VidlociError):
    """As many mappings are waiting as may."""


class Indexer:
    """Makes pictures first, so that all can soon be searched. Then come maps, speech, and text on screen.

    With nothing else to do, it takes the close looks at long recordings that searches would wait for.

    Args:
        collection: A folder, whose tracks are not made on demand.
        palace: Its palace. The mappings that are asked for are noted beside that, and outlast a restart.
        load: Loads the models that a search needs.
        warm_up: Searches one video, which loads whatever else the first question would wait for.
    """

    def __init__(
        self,
        collection: Collection,
        palace: PalaceStore,
        load: Callable[[], None],
        warm_up: Callable[[Path], Any],
    ) -> None:
        self.has_loaded = threading.Event()
        """Set once the models have loaded, or have failed to."""
        self.load_error: str | None = None
        self._palace = palace
        self._maps_file = palace.place / ".mappings.json"
        self.maps: dict[str, str] = {}
        """The recording or subfolder of each mapping that waits or runs, by the id of its view."""
        if self._maps_file.exists():
            self.maps = read_versioned_json(self._maps_file, 1)["maps"]
        self.map_errors: dict[str, str] = {}
        self._collection = collection
        self._load_models = load
        self._search_one = warm_up
        self._is_paused = False
        self._questions = 0
        self._looked_at: set[str] = set()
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
        members = self._collection.members.values()
        if self.load_error or not self.has_loaded.is_set():
            state = "failed" if self.load_error else "loading"
        else:
            state = "paused" if self._is_paused else "working" if self._task or self._next() else "idle"
        return {
            "state": state,
            "error": self.load_error,
            "task": self._task,
            "recordings": len(members),
            "searchable": sum(member.entry is not None for member in members),
            "finished": sum(member.state == "indexed" or member.error is not None for member in members),
        }

    def pause(self, is_paused: bool) -> None:
        """Going on again also gives whatever has failed another try."""
        with self._changed:
            self._is_paused = is_paused
            if is_paused:
                self._end_worker()
            else:
                self._collection.forget_errors()
            if self.load_error and not is_paused:
                self.load_error = None
                self.has_loaded.clear()
            self._changed.notify()

    def map(self, source: str) -> str:
        """Add a recording to the palace, or a subfolder's, or with `.` all. Returns the id of their view."""
        self.members_of(source)
        palace = palace_id(source, is_folder=source not in self._collection.members)
        with self._changed:
            if len(self.maps) >= _MOST_MAPS:
                raise TooManyMaps(f"{_MOST_MAPS} maps are waiting, which is the limit")
            self._keep_maps(self.maps | {palace: source})
            self.map_errors.pop(palace, None)
            if self._task and self._task["step"] in (*TRACKS, "look"):
                self._end_worker()  # someone is waiting for the map, and nobody for these
            self._changed.notify()
        return palace

    def cancel_map(self, palace: str) -> None:
        with self._changed:
            self._keep_maps({name: source for name, source in self.maps.items() if name != palace})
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

    def members_of(self, source: str) -> list[Member]:
        """List the recordings that a recording's or a subfolder's name stands for."""
        members = self._collection.members
        if source in members:
            return [self._collection.member(source)]
        inside = [
            member for name, member in members.items() if source in map(str, PurePosixPath(name).parents)
        ]
        if not inside:
            raise NoSuchRecording(f"{source}: there is no such recording or subfolder")
        return inside

    def _keep_maps(self, maps: dict[str, str]) -> None:
        if maps:
            write_json(self._maps_file, {"format_version": 1, "maps": maps}, private=True)
        else:
            self._maps_file.unlink(missing_ok=True)
        self.maps = maps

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
            self._collection.refresh(with_entries=self.has_loaded.is_set() and not self.load_error)
            rest_s = max(_LOOK_EVERY_S, _REST_PER_LOOK * (time.monotonic() - started))
            with self._changed:
                if self._task and self._task["step"] == "look" and self._next_needed():
                    self._end_worker()
                self._changed.notify()
            is_warm = is_warm or self._warm_up()

    def _warm_up(self) -> bool:
        """Search one recording, once there is one."""
        entries = {member.path: member.entry for member in self._collection.members.values() if member.entry}
        if not entries:
            return False
        worded = max(entries, key=lambda video: len(entries[video].words))
        # A real question meets the same failure, and tells of it.
        with suppress(Exception), progress_to(lambda description, share: None):
            self._search_one(worded)
        return True

    def _load(self) -> None:
        """Load the models here first, so that a download or a bad setting is met only once."""
        try:
            with progress_to(lambda description, share: None):
                self._load_models()
            self._collection.refresh()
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
                worker = self._worker = self._worker or Worker(
                    with_current_reader(self._collection.recordings.config)
                )
                worker.hold(self._questions > 0)
            if isinstance(subject, Member):
                (self._look if subject.state == "indexed" else self._index)(worker, subject)
            elif subject:
                self._map(worker, subject)
            self._task = None

    def _next(self) -> Member | str | None:
        """Return a recording to index or to look at closely, or the id of a palace to map."""
        if self._is_paused or self.load_error or not self.has_loaded.is_set():
            return None
        return self._next_needed() or self._next_to_look_at()

    def _next_to_look_at(self) -> Member | None:
        indexed = (member for member in self._collection.members.values() if member.state == "indexed")
        tiled = (member for member in indexed if member.entry and member.entry.is_tiled)
        waiting = [member for member in tiled if member.version not in self._looked_at]
        return _newest(waiting) if waiting else None

    def _next_needed(self) -> Member | str | None:
        members = self._collection.members.values()
        wanting = [member for member in members if member.is_settled and not member.error]
        if unseen := [member for member in wanting if member.entry is None]:
            return _newest(unseen)
        if self.maps:
            return next(iter(self.maps))
        for track in TRACKS:
            if unread := [member for member in wanting if track in member.lacks]:
                return _newest(unread)
        return None

    def _index(self, worker: Worker, member: Member) -> None:
        tracks = tuple(member.lacks[:1])
        self._task = {"step": tracks[0] if tracks else "picture", "video": member.name, "share": 0.0}
        entry, error = self._run(worker, IndexJob(member.path, tracks))
        self._collection.keep(member, entry, error)

    def _look(self, worker: Worker, member: Member) -> None:
        self._task = {"step": "look", "video": member.name, "share": 0.0}
        # If it fails, a search that needs the same frames meets the same failure, and tells of it.
        _, error = self._run(worker, LookJob(member.path))
        if error or worker is self._worker:  # or else it was stopped, and will go on
            self._looked_at.add(member.version)

    def _map(self, worker: Worker, palace: str) -> None:
        source = self.maps.get(palace)
        if source is None:
            return
        self._task = {"step": "map", "video": source, "palace": palace, "share": 0.0}
        try:
            members = self.members_of(source)
            # In a folder, a recording that could not be indexed is already listed as such.
            names = {member.name for member in members if member.state != "failed" or member.name == source}
            videos = self._collection.named_videos()
            wanted = tuple(name for name in videos if name in names)
            _, error = self._run(worker, MapJob(self._palace.place, videos, wanted))
        except NoSuchRecording as gone:
            error = str(gone)
        with self._changed:
            self._task = None
            if error or worker is self._worker:  # or else it was paused, and will go on
                self.cancel_map(palace)
            if error:
                self.map_errors[palace] = self._collection.shorten(error)

    def _run(self, worker: Worker, job: Job) -> tuple[Any, str | None]:
        """Return the job's result or why it failed, or neither if it was stopped on purpose."""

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


def _newest(members: list[Member]) -> Member:
    return max(members, key=lambda member: member.clock.timestamp if member.clock else 0)
