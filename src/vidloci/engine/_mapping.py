"""Map a video or a folder, and write the palaces over earlier ones without losing their corrections."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vidloci.core import VidlociError, check_destination, log
from vidloci.engine._folders import Batch, for_each_video, share_out, some_succeeded
from vidloci.palace import Palace, check_replaceable, save_over
from vidloci.video import poses_beside, scan_folder

if TYPE_CHECKING:
    from vidloci.engine._engine import Engine


def map_video(engine: "Engine", video: Path, poses: Path | None, out: Path | None, overwrite: bool) -> Palace:
    from vidloci.palace.build import map_recording

    if out:
        check_destination(out, [video, poses])
        check_replaceable(out, [video.name], overwrite)
    palace = map_recording(engine.library.open(video, poses=poses), engine.config, engine.models).palace
    return save_over(palace, out, overwrite) if out else palace


def map_as_one(engine: "Engine", folder: Path, out: Path | None, overwrite: bool) -> Palace:
    from vidloci.palace.build import map_together

    listing = scan_folder(folder, engine.config.video.within)

    def check(video: Path) -> float:
        if re.search("[\ud800-\udfff]", str(video.relative_to(folder))):
            raise VidlociError("its name is not Unicode, so a palace cannot hold it; rename it")
        return engine.library.open(video).video.duration_s

    opened = some_succeeded(for_each_video(check, listing.videos))
    for reason in (listing.unreadable | opened.unreadable).values():
        log.warning("Left out %s", reason)
    recordings = {video.relative_to(folder).as_posix(): engine.library.open(video) for video in opened.done}
    if out:
        check_destination(out, listing.videos)
        check_replaceable(out, list(recordings), overwrite)
    palace = map_together(recordings, engine.config, engine.models).palace
    return save_over(palace, out, overwrite) if out else palace


def map_each(engine: "Engine", folder: Path, out: Path, overwrite: bool) -> Batch[Path]:
    listing = scan_folder(folder, engine.config.video.within)
    files = _palace_files(listing.videos, folder, out)
    open_engine = partial(type(engine), engine.config)

    def write(engine: "Engine", video: Path) -> Path:
        engine.map(video, poses=poses_beside(video), out=files[video], overwrite=overwrite)
        return files[video]

    batch = share_out(partial(write, engine), lambda: partial(write, open_engine()), listing, engine.config)
    return some_succeeded(batch)


def _palace_files(videos: Sequence[Path], folder: Path, out: Path) -> dict[Path, Path]:
    """NAME.palace.json for each video, with the video's ending kept where two would share a name."""
    shared = Counter(video.with_suffix("") for video in videos)
    names = {
        video: video.with_suffix("") if shared[video.with_suffix("")] == 1 else video for video in videos
    }
    return {video: out / f"{name.relative_to(folder)}.palace.json" for video, name in names.items()}
