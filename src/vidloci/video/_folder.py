"""Find the videos in a folder, and the files that belong beside a video."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from vidloci.core import VidlociError, warn_once
from vidloci.video._container import check_self_contained

_VIDEO_ENDINGS = frozenset(
    ".264 .265 .3g2 .3gp .asf .avi .dav .divx .dv .f4v .flv .h264 .h265 .hevc .ivf .m1v .m2t .m2ts .m2v .m4v "
    ".mjpeg .mjpg .mkv .mod .mov .mp4 .mpeg .mpg .mts .mxf .ogm .ogv .qt .rm .rmvb .tod .trp .ts .vob .vro "
    ".webm .wmv .wtv .y4m".split()
)
_SUBTITLE_ENDINGS = (".srt", ".vtt", ".ass", ".ssa")
_POSE_ENDINGS = (".tum.txt", ".images.txt", ".epic.json")
# The bins, snapshots and previews of Windows, macOS, Linux and network drives.
_SYSTEM_FOLDERS = frozenset(
    "$recycle.bin|recycler|system volume information|__macosx|network trash folder|lost+found|"
    "@eadir|#recycle|#snapshot|@recycle|@recently-snapshot|@__thumb|@transcode|~snapshot".split("|")
)


@dataclass
class Listing:
    """What a folder holds, at any depth."""

    videos: list[Path] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)
    """For each subfolder that cannot be listed, a line that names it and the cause."""
    subtitles: list[Path] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    """How many other entries there are, by their ending or as "hidden or system"."""


def scan_folder(folder: Path, within: str | None = None, may_be_empty: bool = False) -> Listing:
    """Return the videos in order, known by their endings. What is skipped is counted in one warning."""
    listing = Listing()
    walked = set[str]()

    def unreadable(error: OSError) -> None:
        listing.unreadable[Path(error.filename)] = f"{error.filename}: {error.strerror}"

    for parent, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(parent)) in walked:  # links can lead in a circle
            folders.clear()
            continue
        walked.add(real)
        hidden = {name for name in folders + files if name[0] == "." or name.lower() in _SYSTEM_FOLDERS}
        listing.skipped.update("hidden or system" for _ in hidden)
        outside = {name for name in folders + files if leads_out(Path(parent, name), within)} - hidden
        listing.skipped.update("leading out of the folder" for _ in outside)
        folders[:] = sorted(set(folders) - hidden - outside)
        for path in (Path(parent, name) for name in sorted(set(files) - hidden - outside)):
            if path.suffix.lower() in _VIDEO_ENDINGS:
                listing.videos.append(path)
            elif path.suffix.lower() in _SUBTITLE_ENDINGS:
                listing.subtitles.append(path)
            elif not path.name.lower().endswith(_POSE_ENDINGS):
                listing.skipped[path.suffix.lower() or "with no ending"] += 1
    if listing.skipped:
        counts = ", ".join(f"{count} {kind}" for kind, count in listing.skipped.most_common())
        warn_once(f"{folder}: skipped what is not a video ({counts})")
    if not (listing.videos or may_be_empty):
        raise VidlociError("; ".join([f"{folder}: no videos in this folder", *listing.unreadable.values()]))
    listing.videos.sort(key=lambda path: path.parts)
    return listing


def videos_in(folder: Path) -> list[Path]:
    """List the videos. Subfolders that cannot be read become warnings."""
    listing = scan_folder(folder)
    for cause in listing.unreadable.values():
        warn_once(f"Left out {cause}")
    return listing.videos


def leads_out(path: Path, within: str | None) -> bool:
    """Tell whether the path, once its links are followed, lies outside that folder."""
    return within is not None and not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(within))


def check_within(path: Path, within: str | None) -> None:
    """Refuse a file outside the folder. A playlist is refused too, since it may name any file."""
    if leads_out(path, within):
        raise VidlociError(f"{path}: leads out of the folder that may be read")
    if within is not None and path.is_file():
        check_self_contained(path)


def subtitles_beside(video: Path, within: str | None = None) -> list[Path]:
    """talk.srt, talk.en.vtt and the like, beside talk.mp4 or in a Subs folder there, as players find them."""
    names = _names_in(video.parent)
    prefix = f"{video.stem}.".lower()
    namesakes = [video.with_name(name) for name in names if name.lower().startswith(prefix)]
    # talk.2.srt belongs to talk.2.mp4, if there is one.
    rivals = {f"{path.stem}.".lower() for path in namesakes if path.suffix.lower() in _VIDEO_ENDINGS}
    rivals.discard(prefix)
    for folder in (video.with_name(name) for name in names if name.lower() in ("subs", "subtitles")):
        namesakes += [folder / name for name in _names_in(folder) if name.lower().startswith(prefix)]
    files = (path for path in namesakes if path.suffix.lower() in _SUBTITLE_ENDINGS)
    files = (path for path in files if not leads_out(path, within))
    return sorted(path for path in files if not path.name.lower().startswith(tuple(rivals)))


def poses_beside(video: Path) -> Path | None:
    return next(filter(Path.is_file, (video.with_name(video.stem + end) for end in _POSE_ENDINGS)), None)


def _names_in(folder: Path) -> list[str]:
    """Empty if it is a file or cannot be listed."""
    _, folders, files = next(os.walk(folder), ("", [], []))
    return folders + files
