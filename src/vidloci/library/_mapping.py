"""Map a video or a folder, and write the palaces over earlier ones without losing their corrections."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

from vidloci.core import VidlociError, check_destination, log, one_bar
from vidloci.library._batch import Batch, for_each_video, share_out, some_succeeded
from vidloci.palace import (
    EMPTY,
    Palace,
    changed,
    grown,
    in_order_of,
    palace_to_grow,
    save_over,
    with_corrections,
    with_parts,
)
from vidloci.recording import Recording, Recordings
from vidloci.video import poses_beside, scan_folder


def map_video(
    recordings: Recordings, video: Path, poses: Path | None, out: Path | None, overwrite: bool = False
) -> Palace:
    from vidloci.palace.build import map_recording

    videos = {video.name: video}
    if out:
        check_destination(out, [video, poses])
        palace_to_grow(out, videos, overwrite)
    recording = recordings.open(video, poses=poses)
    _announce_calls(recordings, [recording])
    palace = map_recording(recording, recordings.config, recordings.models).palace
    return save_over(out, videos, partial(with_corrections, palace), overwrite) if out else palace


def map_as_one(recordings: Recordings, folder: Path, out: Path | None, overwrite: bool = False) -> Palace:
    def start_of(video: Path) -> float:
        if re.search("[\ud800-\udfff]", str(video.relative_to(folder))):
            raise VidlociError("its name is not Unicode, so a palace cannot hold it; rename it")
        clock = recordings.open(video).clock
        return clock.timestamp if clock else -float("inf")

    _refuse_tracklets(recordings)
    listing = scan_folder(folder, recordings.config.video.within)
    opened = some_succeeded(for_each_video(start_of, listing.videos))
    for reason in (listing.unreadable | opened.unreadable).values():
        log.warning("Left out %s", reason)
    ordered = sorted(opened.done, key=opened.done.__getitem__)
    videos = {video.relative_to(folder).as_posix(): video for video in ordered}
    if out:
        check_destination(out, listing.videos)
    mapped = list(map_missing(recordings, videos, palace_to_grow(out, videos, overwrite) if out else EMPTY))

    def grow(palace: Palace) -> Palace:
        return in_order_of(reduce(grown, mapped, palace), videos)

    return save_over(out, videos, grow, overwrite) if out else grow(EMPTY)


def map_missing(recordings: Recordings, videos: Mapping[str, Path], palace: Palace) -> Iterator[Palace]:
    """Map each video that the palace lacks, or that other settings mapped. Poses are read from beside it."""
    from vidloci.palace.build import map_recording, recipe_for

    _refuse_tracklets(recordings)
    config, models = recordings.config, recordings.models
    recipes = {part.video: part.recipe for part in palace.parts}
    opened = {name: recordings.open(video, poses=poses_beside(video)) for name, video in videos.items()}
    missing = {
        name: each for name, each in opened.items() if recipes.get(name) != recipe_for(each, config, models)
    }
    _announce_calls(recordings, list(missing.values()))
    with one_bar(len(missing)) as end_step:
        for name, recording in missing.items():
            mapped = map_recording(recording, config, models).palace
            yield with_parts(mapped, {part: changed(part, video=name) for part in mapped.parts})
            end_step()


def map_each(recordings: Recordings, folder: Path, out: Path, overwrite: bool) -> Batch[Path]:
    config = recordings.config
    listing = scan_folder(folder, config.video.within)
    files = _palace_files(listing.videos, folder, out)
    _announce_calls(recordings, [recordings.open(video) for video in listing.videos])

    def write(opener: Recordings, video: Path) -> Path:
        map_video(opener, video, poses_beside(video), files[video], overwrite)
        return files[video]

    batch = share_out(
        partial(write, recordings), lambda: partial(write, Recordings(config)), listing.videos, config
    )
    return some_succeeded(replace(batch, unreadable=batch.unreadable | listing.unreadable))


def _announce_calls(recordings: Recordings, mapped: Sequence[Recording]) -> None:
    from vidloci.palace.build import calls_ahead

    if calls_ahead(recordings.config, 1):
        lengths_s = for_each_video(
            lambda video: recordings.open(video).video.duration_s, (each.path for each in mapped)
        )
        if words := calls_ahead(recordings.config, sum(lengths_s.done.values())):
            log.info("%s", words)


def _refuse_tracklets(recordings: Recordings) -> None:
    if recordings.config.palace.tracklets:
        raise VidlociError("palace.tracklets are of one video, so they cannot be mapped together")


def _palace_files(videos: Sequence[Path], folder: Path, out: Path) -> dict[Path, Path]:
    """NAME.palace.json for each video, with the video's ending kept where two would share a name."""
    shared = Counter(video.with_suffix("") for video in videos)
    names = {
        video: video.with_suffix("") if shared[video.with_suffix("")] == 1 else video for video in videos
    }
    return {video: out / f"{name.relative_to(folder)}.palace.json" for video, name in names.items()}
