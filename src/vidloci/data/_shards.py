"""WebDataset tar files of JSON, JPEG and NumPy members, and the shards of a video's sampled frames.

Nothing in them is unpickled.
"""

import io
import json
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from vidloci.core import (
    Cost,
    Floats,
    Frame,
    Pixels,
    VidlociError,
    atomic_path,
    content_stamp,
    digest,
    first_line,
    read_versioned_json,
    write_json,
)

Item = TypeVar("Item")
_FORMAT_VERSION = 1


def write_tar(path: Path, samples: Iterable[dict[str, Any]]) -> None:
    import webdataset

    with atomic_path(path) as partial, partial.open("wb") as file, webdataset.TarWriter(file, mtime=0) as tar:
        for number, members in enumerate(samples):
            tar.write({"__key__": f"{number:08}", **members})  # a key ends at its first dot, so ids go inside


def read_tar(path: Path, parse: Callable[[dict[str, Any]], Item]) -> Iterator[Item]:
    from webdataset import tariterators

    # The file is opened here, since webdataset would read a name such as "pipe:..." as a command.
    with path.open("rb") as file:
        try:
            members = tariterators.tar_file_expander([{"url": path.name, "stream": file}])
            yield from map(parse, tariterators.group_by_keys(members))
        except (tarfile.TarError, KeyError, TypeError, ValueError) as error:
            raise VidlociError(f"{path}: damaged ({first_line(error)}); delete it and shard again") from error


def to_jpeg(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return jpeg.getvalue()


def from_jpegs(jpegs: Sequence[bytes]) -> list[Pixels]:
    return [np.asarray(Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("RGB")) for jpeg in jpegs]


def from_npy(content: bytes) -> np.ndarray:
    return np.load(io.BytesIO(content), allow_pickle=False)


def write_frame_shard(path: Path, frames: Iterable[Frame], places: Floats, described: dict[str, Any]) -> None:
    """The description beside a shard marks it finished."""
    samples = (
        {"jpg": to_jpeg(frame.pixels), "place.npy": place, "json": {"time_s": frame.time_s}}
        for frame, place in zip(frames, places, strict=True)
    )
    write_tar(path, samples)
    write_json(path.with_suffix(".json"), {"format_version": _FORMAT_VERSION, **described})


def describe_frame_shards(folder: Path) -> dict[Path, dict[str, Any]]:
    files = sorted(folder.glob("frames-*.json"))
    return {path.with_suffix(".tar"): read_versioned_json(path, _FORMAT_VERSION) for path in files}


def read_frames(path: Path) -> Iterator[Pixels]:
    return read_tar(path, lambda members: from_jpegs([members["jpg"]])[0])


def read_places(path: Path) -> tuple[Floats, Floats]:
    """Return each frame's time and place embedding."""

    def row(members: dict[str, Any]) -> tuple[Any, ...]:
        return json.loads(members["json"])["time_s"], from_npy(members["place.npy"])

    times_s, places = map(np.array, zip(*read_tar(path, row), strict=True))
    return times_s, places


class ShardFrames:
    """Stands in for the video that a shard was made from, which need not be there."""

    def __init__(self, folder: Path, video: Path) -> None:
        shards = describe_frame_shards(folder).items()
        matches = [(path, each) for path, each in shards if Path(each["video"]).name == video.name]
        if video.is_file():
            stamp = content_stamp(video)
            matches = [(path, each) for path, each in shards if each["content"] == stamp][:1]
        elif len(matches) > 1:
            matches = [match for match in matches if video.as_posix().endswith(match[1]["video"])]
        if len(matches) != 1:
            raise VidlociError(
                f"data.shards={folder}: no single shard of {video}; run `vidloci shards --zones`"
            )
        self.path = video
        self._shard, described = matches[0]
        self.duration_s = described["duration_s"]
        self.fps = described["fps"]
        self.fingerprint = digest(described["content"], "shard")
        self._times_s = described["times_s"]
        self._step_s = described["settings"]["palace.step_s"]

    def sample(self, step_s: float) -> Floats:
        if step_s != self._step_s:
            raise VidlociError(f"{self._shard} was made with palace.step_s={self._step_s}")
        return np.array(self._times_s)

    def stream(
        self, seconds: Iterable[float], max_side: int | None = None, cost: Cost | None = None
    ) -> Iterator[Frame]:
        wanted = set(seconds)
        for time_s, jpeg in zip(
            self._times_s, read_tar(self._shard, lambda members: members["jpg"]), strict=True
        ):
            if time_s in wanted:
                yield Frame(time_s, from_jpegs([jpeg])[0])
