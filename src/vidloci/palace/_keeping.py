"""Where the palaces of a folder of videos are kept, and which of them holds each recording.

A palace's id is its file's path among them. It names its videos from the same subfolder of the videos.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath

import platformdirs

from vidloci.core import VidlociError, digest
from vidloci.palace._palace import Palace

PALACE_ENDING = ".palace.json"
_TOGETHER = "together"


def palaces_root() -> Path:
    """It is among the user's application data, and not in the cache, since corrections cannot be remade."""
    return platformdirs.user_data_path("vidloci") / "palaces"


def palaces_folder(videos: Path) -> Path:
    root = videos.resolve()
    return palaces_root() / f"{root.name[:40]}-{digest(root)[:12]}"


def palace_id(source: str, is_folder: bool) -> str:
    """Give the id of the palace of a recording, or of a subfolder that is mapped as one place."""
    return f"{PurePosixPath(source, _TOGETHER) if is_folder else source}{PALACE_ENDING}"


def source_of(palace_id: str) -> str:
    path = PurePosixPath(palace_id.removesuffix(PALACE_ENDING))
    return str(path.parent if path.name == _TOGETHER else path)


def palace_files(place: Path) -> dict[str, Path]:
    """Return the palaces' files by id."""
    return {file.relative_to(place).as_posix(): file for file in sorted(place.rglob(f"*{PALACE_ENDING}"))}


def videos_of(palace_id: str, palace: Palace) -> list[str]:
    inside = [part.video for part in palace.recordings] or [palace.video or ""]
    return [str(PurePosixPath(palace_id).parent / video) for video in inside]


def palaces_by_video(
    place: Path, load: Callable[[Path], Palace] = Palace.load
) -> dict[str, tuple[str, Palace]]:
    """Map each video to the id of the last changed palace that holds it, and to its part of that."""
    found: dict[str, tuple[str, Palace]] = {}
    for name, file in sorted(palace_files(place).items(), key=lambda each: each[1].stat().st_mtime_ns):
        with suppress(VidlociError):  # the app's page for it says what is wrong
            palace = load(file)
            parts = [palace.of_recording(part.video) for part in palace.recordings] or [palace]
            found |= {video: (name, part) for video, part in zip(videos_of(name, palace), parts, strict=True)}
    return found
