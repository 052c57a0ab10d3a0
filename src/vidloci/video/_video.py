"""A video file, addressed by time."""

import io
from collections.abc import Iterable, Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import xxhash

from vidloci.core import Cost, Floats, Frame, Store, VidlociError, digest
from vidloci.video import _decord, _pyav
from vidloci.video._timeline import Timeline, scan

_BACKENDS = {"pyav": _pyav.read_frames, "decord": _decord.read_frames}
_REMEMBER_FROM_BYTES = 32 << 20  # smaller files are as quick to scan again


class Video:
    """Frames by time. Time 0 is the first frame, whatever the file's own clock says.

    No decoder stays open between calls, so a `Video` can be shared by threads and forked processes.
    """

    def __init__(self, path: str | PathLike[str], backend: str = "pyav") -> None:
        self.path = Path(path)
        if backend not in _BACKENDS:
            raise VidlociError(f"video.backend={backend}: choose from {', '.join(_BACKENDS)}")
        if not self.path.is_file():
            raise VidlociError(f"{path}: {'not a file' if self.path.exists() else 'no such file'}")
        content_hash, self._timeline = _survey(self.path)
        if backend == "decord":
            _decord.refuse_if_misread(self.path, self._timeline)
        self._read = _BACKENDS[backend]
        self.fingerprint = digest(content_hash, backend)
        self.fps = len(self._timeline.times_s) / self.duration_s

    @property
    def duration_s(self) -> float:
        """The time at which the last frame ends."""
        return self._timeline.duration_s

    def snap(self, seconds: Iterable[float]) -> Floats:
        """The time at which the frame on show at each time first appears."""
        try:
            times_s = np.fromiter(seconds, float)
        except (TypeError, ValueError) as error:
            raise VidlociError(f"{self.path}: times must be a list of seconds ({error})") from error
        outside = ~((times_s >= 0) & (times_s <= self.duration_s + 1e-6))
        if outside.any():
            raise VidlociError(
                f"{self.path}: no frame at {times_s[outside][0]} s; it lasts {self.duration_s} s"
            )
        return self._timeline.packets["time_s"][self._timeline.on_show(times_s)]

    @property
    def frame_times_s(self) -> Floats:
        """By frame number, from 0."""
        return self._timeline.times_s

    def sample(self, step_s: float) -> Floats:
        """The distinct frames on show at times about `step_s` apart."""
        count = max(1, round(self.duration_s / step_s))
        return np.unique(self.snap((np.arange(count) + 0.5) * self.duration_s / count))

    def spread(self, count: int) -> Floats:
        """`count` distinct, evenly spread frame times, or every frame's if the video has fewer."""
        times_s = self.sample(self.duration_s / count) if count else np.zeros(0)
        if missing := count - len(times_s):  # several times fell on one frame that is held for long
            others_s = np.setdiff1d(self._timeline.times_s, times_s)
            missing = min(missing, len(others_s))
            times_s = np.union1d(
                times_s, others_s[(np.arange(missing) * 2 + 1) * len(others_s) // (2 * missing or 1)]
            )
        return times_s

    def stream(
        self, seconds: Iterable[float], max_side: int | None = None, cost: Cost | None = None
    ) -> Iterator[Frame]:
        """One frame for each distinct frame asked for, in time order, with little held in memory."""
        numbers = self._timeline.on_show(np.unique(self.snap(seconds))).tolist()
        if numbers:
            yield from self._read(self.path, self._timeline, numbers, max_side, cost or Cost())

    def frames_at(
        self, seconds: Iterable[float], max_side: int | None = None, cost: Cost | None = None
    ) -> list[Frame]:
        distinct_s, places = np.unique(self.snap(seconds), return_inverse=True)
        frames = list(self.stream(distinct_s, max_side, cost))
        return [frames[place] for place in places]

    @cached_property
    def keyframe_times_s(self) -> Floats:
        """The frames that decode without any other."""
        return self._timeline.times_s[self._timeline.packets["key"][self._timeline.shown]]


def _survey(path: Path) -> tuple[str, Timeline]:
    """The file's hash and timeline. Both need a full read, so those of large files are cached."""
    status = path.stat()
    identity = digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    store = Store("videos", identity, label=str(path)) if status.st_size >= _REMEMBER_FROM_BYTES else None
    if store and len(known := store.get_many(["hash", "packets"])) == 2:
        return known["hash"].decode(), Timeline(np.load(io.BytesIO(known["packets"])))
    table, content = scan(path), xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            content.update(block)
    if store:
        np.save(buffer := io.BytesIO(), table)
        store.put({"hash": content.hexdigest().encode(), "packets": buffer.getvalue()})
    return content.hexdigest(), Timeline(table)
