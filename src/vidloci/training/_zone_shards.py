"""Write each video's sampled frames, with their place embeddings and poses, as a shard."""

from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import Config, VidlociError, content_stamp, digest, log
from vidloci.data import check_files_exist, describe_frame_shards, read_questions, write_frame_shard
from vidloci.library import FRAME_SIDE, Library
from vidloci.models import Models, PlaceEncoder
from vidloci.palace.build import Sampling, gaze_track
from vidloci.training._folders import shards_folder
from vidloci.video import poses_beside, videos_in


def make_zone_shards(config: Config) -> Path:
    """Shard the videos of `data.source`, a folder or a question file, or this job's share of them."""
    ensure_zone_shards(config)
    return shards_folder(config, "zones")


def ensure_zone_shards(config: Config) -> list[Path]:
    """Returns the shards of all the source's videos, whichever job makes them."""
    data, folder = config.data, shards_folder(config, "zones")
    if data.source is None:
        raise VidlociError("data.source is not set; name a folder of videos, or a question file")
    encoder = PlaceEncoder(config.palace.place_model, config.device)
    settings = {"palace.place_model": encoder.model, "palace.step_s": config.palace.step_s}
    done, source, shards = describe_frame_shards(folder), Path(data.source), []
    if any(each["settings"] != settings for each in done.values()):
        raise VidlociError(
            f"{folder} holds shards with another palace.place_model or step_s; set data.shards"
        )
    for number, (video, poses) in enumerate(_videos_and_poses(source, config).items()):
        name = (
            video.relative_to(source) if source.is_dir() else Path(video.parent.name, video.name)
        ).as_posix()
        shards.append(path := folder / f"frames-{digest(name)[:16]}.tar")
        inputs = {
            "content": content_stamp(video),
            "poses": poses and digest(content_stamp(poses), config.poses),
        }
        current = path.exists() and inputs.items() <= done.get(path, {}).items()
        if number % data.jobs == data.job and not current:
            log.info("Sharding %s", video)
            _write(path, video, poses, encoder, {"video": name, "settings": settings, **inputs}, config)
    return shards


def _write(
    path: Path,
    video: Path,
    poses: Path | None,
    encoder: PlaceEncoder,
    described: dict[str, Any],
    config: Config,
) -> None:
    recording = Library(config, Models(config)).open(video, poses=poses)
    footage = recording.video
    sampling = Sampling(recording, config.palace.step_s)
    times_s = sampling.times_s
    gaze = gaze_track(recording, config)
    gazes = gaze[1] if gaze else np.full((len(times_s), 2), np.nan)
    timing = {"duration_s": footage.duration_s, "fps": footage.fps, "times_s": times_s.tolist()}
    write_frame_shard(
        path, footage.stream(times_s, FRAME_SIDE), sampling.places(encoder), gazes, described | timing
    )


def _videos_and_poses(source: Path, config: Config) -> dict[Path, Path | None]:
    if not source.is_dir():
        check_files_exist(questions := read_questions(source, config.data))
        return {
            each.request.video: each.request.poses
            for each in sorted(questions, key=lambda each: each.request.poses is not None)
        }
    return {video: poses_beside(video) for video in videos_in(source)}
