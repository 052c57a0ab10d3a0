"""Map a video or a folder, and write the palaces over earlier ones without losing their corrections."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from vidloci.core import VidlociError, check_destination, log
from vidloci.library._batch import Batch, for_each_video, share_out, some_succeeded
from vidloci.palace import Palace, check_replaceable, save_over
from vidloci.recording import Recordings
from vidloci.video import poses_beside, scan_folder


def map_video(
    recordings: Recordings, video: Path, poses: Path | None, out: Path | None, overwrite: bool = False
) -> Palace:
    from vidloci.palace.build import map_recording

    if out:
        check_destination(out, [video, poses])
        check_replaceable(out, [video.name], overwrite)
    palace = map_recording(recordings.open(video, poses=poses), recordings.config, recordings.models).palace
    return save_over(palace, out, overwrite) if out else palace


def map_as_one(recordings: Recordings, folder: Path, out: Path | None, overwrite: bool = False) -> Palace:
    from vidloci.palace.build import map_together

    def check(video: Path) -> float:
        if re.search("[\ud800-\udfff]", str(video.relative_to(folder))):
            raise VidlociError("its name is not Unicode, so a palace cannot hold it; rename it")
        return recordings.open(video).video.duration_s

    listing = scan_folder(folder, recordings.config.video.within)
    opened = some_succeeded(for_each_video(check, listing.videos))
    for reason in (listing.unreadable | opened.unreadable).values():
        log.warning("Left out %s", reason)
    by_name = {video.relative_to(folder).as_posix(): recordings.open(video) for video in opened.done}
    if out:
        check_destination(out, listing.videos)
        check_replaceable(out, list(by_name), overwrite)
    palace = map_together(by_name, recordings.config, recordings.models).palace
    return save_over(palace, out, overwrite) if out else palace


def map_each(recordings: Recordings, folder: Path, out: Path, overwrite: bool) -> Batch[Path]:
    config = recordings.config
    listing = scan_folder(folder, config.video.within)
    files = _palace_files(listing.videos, folder, out)

    def write(opener: Recordings, video: Path) -> Path:
        map_video(opener, video, poses_beside(video), files[video], overwrite)
        return files[video]

    batch = share_out(
        partial(write, recordings), lambda: partial(write, Recordings(config)), listing.videos, config
    )
    return some_succeeded(replace(batch, unreadable=batch.unreadable | listing.unreadable))


def _palace_files(videos: Sequence[Path], folder: Path, out: Path) -> dict[Path, Path]:
    """NAME.palace.json for each video, with the video's ending kept where two would share a name."""
    shared = Counter(video.with_suffix("") for video in videos)
    names = {
        video: video.with_suffix("") if shared[video.with_suffix("")] == 1 else video for video in videos
    }
    return {video: out / f"{name.relative_to(folder)}.palace.json" for video, name in names.items()}
