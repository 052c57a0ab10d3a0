"""A video's sampled frames as a WebDataset shard, so that a corpus is decoded once."""

import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import (
    Cost,
    Floats,
    Frame,
    VidlociError,
    content_stamp,
    digest,
    read_versioned_json,
    write_json,
)
from vidloci.data._tar import from_jpegs, read_tar, to_jpeg, write_tar

_FORMAT_VERSION = 1


def write_frame_shard(
    path: Path, frames: Iterable[Frame], places: Floats, gazes: Floats, described: dict[str, Any]
) -> None:
    """`gazes` are the points looked at, or NaN. The description beside a shard marks it finished."""
    samples = (
        {"jpg": to_jpeg(frame.pixels), "place.npy": place, "gaze.npy": gaze, "json": {"time_s": frame.time_s}}
        for frame, place, gaze in zip(frames, places, gazes, strict=True)
    )
    write_tar(path, samples)
    write_json(path.with_suffix(".json"), {"format_version": _FORMAT_VERSION, **described})


def describe_frame_shards(folder: Path) -> dict[Path, dict[str, Any]]:
    files = sorted(folder.glob("frames-*.json"))
    return {path.with_suffix(".tar"): read_versioned_json(path, _FORMAT_VERSION) for path in files}


def read_places(path: Path) -> tuple[Floats, Floats, Floats]:
    """Each frame's time, place embedding and gaze."""

    def row(members: dict[str, Any]) -> tuple[Any, ...]:
        arrays = (
            np.load(io.BytesIO(members[name]), allow_pickle=False) for name in ("place.npy", "gaze.npy")
        )
        return json.loads(members["json"])["time_s"], *arrays

    times_s, places, gazes = map(np.array, zip(*read_tar(path, row), strict=True))
    return times_s, places, gazes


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
        self.path, (self._shard, described) = video, matches[0]
        self.duration_s, self.fps, self._times_s = (
            described["duration_s"],
            described["fps"],
            described["times_s"],
        )
        self.fingerprint, self._step_s = (
            digest(described["content"], "shard"),
            described["settings"]["palace.step_s"],
        )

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
