"""Turn a caller's arguments into a request and a palace."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from vidloci.core import AnyPath, Period, Request, VidlociError, check_question, log
from vidloci.data import read_photo
from vidloci.palace import Palace


def make_request(
    video: AnyPath,
    text: str,
    options: Sequence[str],
    subtitles: AnyPath | None,
    poses: AnyPath | None,
    period: Period | None,
    like: AnyPath | None,
) -> Request:
    if text.strip() or not like:
        check_question(text, options)
    return Request(
        Path(video),
        text.strip(),
        tuple(options),
        subtitles=optional_path(subtitles),
        poses=optional_path(poses),
        period=period,
        photo=read_photo(str(like), Path(video)) if like else None,
    )


def palace_of(video: Path, palace: Palace | AnyPath | None) -> Palace | None:
    """Of a palace that joins several recordings, one video gets its own part."""
    if isinstance(palace, str | PathLike):
        palace = Palace.load(palace)
    if palace and video.is_dir():
        if not palace.recordings:
            raise VidlociError(f"{video}: the palace is of one video; make the folder's with map --together")
        return palace
    if palace and palace.recordings:
        listed = (part.video for part in palace.recordings if video.absolute().match(part.video))
        return palace.of_recording(max(listed, key=len, default=video.name))
    if palace and palace.video not in (None, video.name):
        log.warning("The palace was made from %s, not %s", palace.video, video.name)
    return palace


def optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
