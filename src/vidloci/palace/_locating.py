"""Find a palace's recordings among the videos, by their content and whatever they are now called."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path, PurePosixPath

from vidloci.core import VidlociError, content_stamp, file_stamp
from vidloci.palace._clock import with_parts
from vidloci.palace._graph import Part
from vidloci.palace._nodes import changed
from vidloci.palace._palace import Palace

_SAME_LENGTH_S = 0.1


def find_parts(palace: Palace, videos: Mapping[str, Path], folder: str = ".") -> dict[Part, Part]:
    """Give each part that is among the videos its present name, in the videos' order.

    `folder` is the one from which the palace names its videos. A part that has no `content`, as in version 1,
    is known by its name and its length.
    """
    names: dict[str, Part] = {}
    for part in palace.parts:
        name = str(PurePosixPath(folder, part.video))
        if name in videos and is_of(part, videos[name], knows_length=palace.duration_s is not None):
            names[name] = part
    for part in (each for each in palace.parts if each.content and each not in names.values()):
        renamed = (name for name, video in videos.items() if name not in names and _has_content(video, part))
        if new_name := next(renamed, None):
            names[new_name] = part
    return {
        names[name]: changed(names[name], video=name, content=content_of(video) or names[name].content)
        for name, video in videos.items()
        if name in names
    }


def located(palace: Palace, videos: Mapping[str, Path], folder: str = ".") -> Palace:
    """Keep the recordings that are among the videos, under their present names."""
    return with_parts(palace, find_parts(palace, videos, folder))


def is_of(part: Part, video: Path, knows_length: bool) -> bool:
    """Tell whether this video is the one that was mapped. Nothing speaks against one that is not there."""
    if not video.is_file():
        return True
    if part.content:
        return _has_content(video, part)
    return not knows_length or abs(_length_s(video, file_stamp(video)) - part.duration_s) <= _SAME_LENGTH_S


def content_of(video: Path) -> str | None:
    try:
        return _content(video, file_stamp(video))
    except OSError:
        return None


def _has_content(video: Path, part: Part) -> bool:
    """The size comes first, so that few files are read."""
    size = str(part.content).partition(" ")[0]
    return video.is_file() and str(video.stat().st_size) == size and content_of(video) == part.content


@lru_cache(100_000)
def _content(video: Path, stamp: object) -> str:
    return content_stamp(video)


@lru_cache(100_000)
def _length_s(video: Path, stamp: object) -> float:
    from vidloci.video import Video

    try:
        return Video(video).duration_s
    except VidlociError:
        return float("inf")
