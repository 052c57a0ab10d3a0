"""Find the videos in a folder."""

import os
from pathlib import Path

from vidloci.core import VidlociError

_ENDINGS = frozenset("3gp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv".split())
_POSE_ENDINGS = (".tum.txt", ".images.txt", ".epic.json")


def videos_in(folder: Path) -> list[Path]:
    """At any depth, in order. What is hidden, such as a bin or the ._ twins that macOS leaves, is skipped."""
    found, walked = list[Path](), set[str]()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in walked:  # links can lead in a circle
            folders.clear()
            continue
        walked.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in files if not name.startswith("."))
        found += [path for path in paths if path.suffix[1:].lower() in _ENDINGS and path.is_file()]
    if not found:
        raise VidlociError(f"{folder}: no videos in this folder")
    return sorted(found)


def poses_beside(video: Path) -> Path | None:
    return next(filter(Path.is_file, (video.with_name(video.stem + end) for end in _POSE_ENDINGS)), None)
