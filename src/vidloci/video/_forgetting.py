"""Delete what the cache holds of videos, and keep track of where each video was."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from vidloci.core import (
    AnyPath,
    Store,
    VidlociError,
    cache_folder,
    delete_entries,
    file_hash,
    file_stamp,
    log,
)

# These hold parts of many videos, and are made again from what remains.
_MIXED = ("catalogue-", "pictures-")


@dataclass(frozen=True)
class Location:
    """Where a video was when it was read. Its entries in the cache have names that start with `content`."""

    path: str
    mount: str
    content: str
    size: int
    modified_ns: int

    @classmethod
    def of(cls, file: Path, content: str) -> Self:
        path = file.resolve()
        mount = next(filter(os.path.ismount, path.parents), path.anchor)
        return cls(str(path), str(mount), content, *file_stamp(path)[:2])

    def pack(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    def is_reachable(self) -> bool:
        """Tell whether its folder is there. An unplugged drive may leave an empty folder behind."""
        return os.path.ismount(self.mount) and os.access(Path(self.path).parent, os.R_OK | os.X_OK)

    def is_gone(self) -> bool:
        """Tell whether the video has been deleted, or replaced by another."""
        path = Path(self.path)
        if not self.is_reachable():
            return False
        if not path.is_file():
            return True
        return file_stamp(path)[:2] != (self.size, self.modified_ns) and file_hash(path) != self.content


def forget(*videos: AnyPath, gone: bool = False) -> list[Path]:
    """Delete the words, embeddings and pictures that the cache holds of videos. Palaces are kept.

    Args:
        videos: Videos, or folders of them. They need not exist any more.
        gone: Also forget each video that has been deleted or replaced. One is kept if its folder cannot be
            reached, as on an unplugged drive, or if it has been read under another name that remains.

    Returns:
        The videos that were forgotten.

    Raises:
        VidlociError: If the cache holds nothing of one of the videos or folders.

    Example:
        >>> summary = vidloci.Engine(config).index("video.mp4")
        >>> "video.mp4" in [video.name for video in vidloci.forget("video.mp4")]
        True
    """
    known = _locations()
    named = {location for video in videos for location in _at(Path(video), set(known.values()))}
    missing = {location for location in known.values() if gone and location.is_gone()}
    remaining = set(known.values()) - named - missing
    if gone and (unreachable := {location.path for location in remaining if not location.is_reachable()}):
        log.info("Kept %d whose folder cannot be reached; name the folder to forget them", len(unreachable))
    contents = {location.content for location in missing} - {location.content for location in remaining}
    contents |= {location.content for location in named}
    surveys = [
        name for name, location in known.items() if location in missing or location.content in contents
    ]
    if contents:
        delete_entries((*contents, *_MIXED))
    delete_entries(tuple(surveys))
    return sorted({Path(location.path) for location in named | missing if location.content in contents})


def _locations() -> dict[str, Location]:
    """Give the location in each video's survey, by the survey's name."""
    names = [file.stem for file in cache_folder("videos").glob("survey-*.sqlite")]
    saved = {name: Store("videos", name, label="").get("location") for name in names}
    return {name: Location(**json.loads(packed)) for name, packed in saved.items() if packed}


def _at(path: Path, known: set[Location]) -> set[Location]:
    """Give those at the path, under it or linked from it. A moved file is known by its content."""
    content = file_hash(path) if path.is_file() else None
    places = {path.resolve(), *(link.resolve() for link in path.rglob("*") if link.is_symlink())}
    under = {location for location in known if any(map(Path(location.path).is_relative_to, places))}
    found = under | {location for location in known if location.content == content}
    if not found:
        raise VidlociError(f"{path}: the cache holds nothing of it")
    return found
