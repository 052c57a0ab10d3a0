"""A video file, addressed by time."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from vidloci.core import (
    Cost,
    Floats,
    Frame,
    Span,
    Store,
    VidlociError,
    digest,
    file_hash,
    file_stamp,
    first_line,
    warn_once,
)
from vidloci.video import _decord, _pyav
from vidloci.video._container import (
    TextTrack,
    open_container,
    picture_stream,
    picture_streams,
    read_text_tracks,
)
from vidloci.video._forgetting import Location
from vidloci.video._sound import read_sound, read_sound_tracks, sound_stream
from vidloci.video._timeline import PacketTable, scan

_BACKENDS = {"pyav": _pyav.read_frames, "decord": _decord.read_frames}
_CHANGED = "the file changed while it was being read; try again once it is complete"


class Video:
    """Frames by time. Time 0 is the first frame, whatever the file's own clock says.

    No decoder stays open between calls, so a `Video` can be shared by threads and forked processes.
    Every frame comes from the content that `fingerprint` stands for: once the file changes, reading fails.

    Args:
        path: Any file that FFmpeg reads.
        backend: `pyav`, or `decord`, which refuses the files that it would misread.
        stream: Which video stream, counted from 1. By default it is the one that a player would show.

    Raises:
        VidlociError: The file cannot be read. The message names it and the cause.

    Example:
        >>> vidloci.Video("video.mp4").duration_s
        60.0
    """

    def __init__(self, path: str | PathLike[str], backend: str = "pyav", stream: int | None = None) -> None:
        self.path = Path(path)
        if backend not in _BACKENDS:
            raise VidlociError(f"video.backend={backend}: choose from {', '.join(_BACKENDS)}")
        with _naming(self.path):
            self._stamp = file_stamp(self.path)
            if not self.path.is_file():
                raise VidlociError(f"{self.path}: not a file")
            survey = _survey(self.path, self._stamp, stream)
            facts = json.loads(survey["facts"])
            self._timeline = PacketTable(np.load(io.BytesIO(survey["packets"])), stream)
            if backend == "decord":
                _decord.refuse_if_misread(self.path, self._timeline)
        self._read = _BACKENDS[backend]
        self._hash = facts["hash"]
        self.fingerprint = f"{self._hash}-{digest(backend, facts['stream'])[:8]}"
        """It starts the names of the video's entries in the cache, by which `forget` finds them."""
        self.fps = len(self._timeline.times_s) / self.duration_s
        self.text_tracks: list[TextTrack] = facts["text_tracks"]
        self.has_sound: bool = facts["has_sound"]
        self.tags: dict[str, str] = facts["tags"]
        """The file's metadata, with its names in lower case."""
        others = [f"video.stream={n}" for n in range(1, facts["streams"] + 1) if n != facts["stream"]]
        self.stream_note = None
        """Names the file's other video streams, unless one was chosen."""
        if others and stream is None:
            read = f"Only video stream {facts['stream']} of {facts['streams']} in {self.path.name} was read"
            self.stream_note = f"{read}; choose another with {' or '.join(others)}."
            warn_once(self.stream_note)
        for note in facts["mended"] + self._timeline.long_holds():
            warn_once(f"{self.path}: {note}")

    @property
    def duration_s(self) -> float:
        """Return the time at which the last frame ends."""
        return self._timeline.duration_s

    def snap(self, seconds: Iterable[float]) -> Floats:
        """Return the time at which the frame on show at each time first appears, without decoding it.

        Raises:
            VidlociError: A time is outside the video.

        Example:
            >>> vidloci.Video("video.mp4").snap([30.01]).tolist()
            [30.0]
        """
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
        """Return each frame's time by frame number, from 0."""
        return self._timeline.times_s

    def sample(self, step_s: float) -> Floats:
        """Return the times of the distinct frames on show about `step_s` seconds apart.

        Example:
            >>> vidloci.Video("video.mp4").sample(20).tolist()
            [10.0, 30.0, 50.0]
        """
        count = max(1, round(self.duration_s / step_s))
        return np.unique(self.snap((np.arange(count) + 0.5) * self.duration_s / count))

    def spread(self, count: int) -> Floats:
        """`count` distinct, evenly spread frame times, or every frame's if the video has fewer.

        Example:
            >>> vidloci.Video("video.mp4").spread(2).tolist()
            [15.0, 45.0]
        """
        times_s = self.sample(self.duration_s / count) if count else np.zeros(0)
        if missing := count - len(times_s):  # several times fell on one frame that is held for long
            others_s = np.setdiff1d(self._timeline.times_s, times_s)
            missing = min(missing, len(others_s))
            middles = (np.arange(missing) * 2 + 1) * len(others_s) // (2 * missing or 1)
            times_s = np.union1d(times_s, others_s[middles])
        return times_s

    def stream(
        self, seconds: Iterable[float], max_side: int | None = None, cost: Cost | None = None
    ) -> Iterator[Frame]:
        """Yield each distinct frame once, in time order, with little held in memory.

        Example:
            >>> [frame.time_s for frame in vidloci.Video("video.mp4").stream([30.01, 0, 30])]
            [0.0, 30.0]
        """
        numbers = self._timeline.on_show(np.unique(self.snap(seconds))).tolist()
        if not numbers:
            return
        with _naming(self.path):
            try:
                for frame in self._read(self.path, self._timeline, numbers, max_side, cost or Cost()):
                    self.check_unchanged()
                    yield frame
            except Exception:
                self.check_unchanged()  # a change is the likelier cause than whatever it broke
                raise

    def frames_at(
        self, seconds: Iterable[float], max_side: int | None = None, cost: Cost | None = None
    ) -> list[Frame]:
        """Return the frame on show at each time, in the order given, as upright RGB.

        Args:
            seconds: Times from 0 to `duration_s`.
            max_side: Larger pictures are shrunk to this many pixels along their longer side.
            cost: Counts the frames that are decoded.

        Raises:
            VidlociError: A time is outside the video, or the file is damaged from its start, or has changed.

        Example:
            >>> [frame.time_s for frame in vidloci.Video("video.mp4").frames_at([30.01, 0])]
            [30.0, 0.0]
        """
        distinct_s, places = np.unique(self.snap(seconds), return_inverse=True)
        frames = list(self.stream(distinct_s, max_side, cost))
        return [frames[place] for place in places]

    def sound(self, span: Span, rate: int, channels: int = 1) -> Floats:
        """Channels x samples from -1 to 1, between two times in seconds. What the file lacks is silent.

        Args:
            span: The start and the end.
            rate: Samples a second.
            channels: 1 or 2.

        Example:
            >>> vidloci.Video("video.mp4").sound((10, 12), 16_000).shape
            (1, 32000)
        """
        with _naming(self.path):
            samples = read_sound(self.path, self._timeline.stream, span, rate, channels)
        self.check_unchanged()
        return samples

    def sound_tracks(self, span: Span, rate: int) -> list[Floats]:
        """Return channels x samples for the default sound track, and for others but dubs and commentary.

        Example:
            >>> vidloci.Video("video.mp4").sound_tracks((10, 12), 16_000)  # it has no sound
            []
        """
        with _naming(self.path):
            tracks = read_sound_tracks(self.path, self._timeline.stream, span, rate)
        self.check_unchanged()
        return tracks

    @cached_property
    def keyframe_times_s(self) -> Floats:
        """Return the frames that decode without any other."""
        return self._timeline.times_s[self._timeline.packets["key"][self._timeline.shown]]

    def check_unchanged(self) -> None:
        """Raise a `VidlociError` unless the file still holds what it did when it was opened."""
        with _naming(self.path):
            stamp = file_stamp(self.path)
            # A new tag or permission moves the change time too, and does no harm.
            if stamp != self._stamp and (stamp[:2] != self._stamp[:2] or file_hash(self.path) != self._hash):
                raise VidlociError(f"{self.path}: {_CHANGED}")
        self._stamp = stamp


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    # A bad file can make PyAV raise nearly anything. Naming the file lets its folder go on.
    try:
        yield
    except VidlociError:
        raise
    except FileNotFoundError as error:
        raise VidlociError(f"{path}: no such file") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise VidlociError(f"{path}: cannot be read ({cause})") from error


def _survey(path: Path, stamp: tuple[int, int, int], stream_number: int | None) -> dict[str, bytes]:
    """Gather all that takes a full read of the file. It is cached until the file changes."""
    store = Store("videos", f"survey-{digest(path.resolve(), stamp, stream_number)}", label=str(path))
    survey = store.get_many(["facts", "packets"])
    if len(survey) == 2:
        return survey
    table, mended = scan(path, stream_number)
    with open_container(path) as container:
        streams = picture_streams(container)
        stream = picture_stream(container, path, stream_number)
        facts = {
            "hash": file_hash(path),
            "mended": mended,
            "stream": streams.index(stream) + 1,
            "streams": len(streams),
            "has_sound": sound_stream(container) is not None,
            "tags": {name.lower(): value for name, value in (stream.metadata | container.metadata).items()},
            "text_tracks": read_text_tracks(container, stream),
        }
    if file_stamp(path) != stamp:
        raise VidlociError(f"{path}: {_CHANGED}")
    buffer = io.BytesIO()
    np.save(buffer, table)
    survey = {"facts": json.dumps(facts).encode(), "packets": buffer.getvalue()}
    store.put(survey | {"location": Location.of(path, str(facts["hash"])).pack()})
    return survey
