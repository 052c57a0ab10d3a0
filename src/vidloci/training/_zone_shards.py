"""Write each video's sampled frames, with their place embeddings and poses, as a shard."""

from pathlib import Path

import numpy as np

from vidloci.core._cache import digest
from vidloci.core._config import Config
from vidloci.core._errors import VidlociError
from vidloci.core._progress import log
from vidloci.data._frame_shards import describe_frame_shards, write_frame_shard
from vidloci.data._poses import read_poses
from vidloci.data._questions import check_files_exist, read_questions
from vidloci.models._place_encoder import PlaceEncoder
from vidloci.palace._layout import gaze_points
from vidloci.palace._recording import FRAME_SIDE, Recording
from vidloci.training._folders import shards_folder
from vidloci.video._folder import videos_in
from vidloci.video._video import Footage, Video

_POSE_ENDINGS = (".tum.txt", ".images.txt", ".epic.json")


def make_zone_shards(config: Config) -> Path:
    """Shard the videos of `data.source`, a folder or a question file, or this job's share of them."""
    data, folder = config.data, shards_folder(config, "zones")
    if data.source is None:
        raise VidlociError("data.source is not set; name a folder of videos, or a question file")
    encoder = PlaceEncoder(config.palace.place_model, config.device)
    settings = {"palace.place_model": encoder.model, "palace.step_s": config.palace.step_s}
    done, source = describe_frame_shards(folder), Path(data.source)
    if any(each["settings"] != settings for each in done.values()):
        raise VidlociError(
            f"{folder} holds shards with another palace.place_model or step_s; set data.shards"
        )
    for video, poses in list(_videos_and_poses(source, config).items())[data.job :: data.jobs]:
        name = (
            video.relative_to(source) if source.is_dir() else Path(video.parent.name, video.name)
        ).as_posix()
        footage, path = (
            Footage(Video(video, config.video.backend)),
            folder / f"frames-{digest(name)[:16]}.tar",
        )
        if path in done and done[path]["fingerprint"] == footage.fingerprint:
            continue
        log.info("Sharding %s", video)
        recording = Recording(footage, config.palace.step_s)
        times_s, gazes = recording.times_s, np.full((len(recording.times_s), 2), np.nan)
        if poses:
            gazes = gaze_points(read_poses(poses, config.poses, footage.duration_s, footage.fps).at(times_s))[
                0
            ]
        described: dict[str, object] = {
            "video": name,
            "fingerprint": footage.fingerprint,
            "settings": settings,
        }
        described |= {"duration_s": footage.duration_s, "fps": footage.fps, "times_s": times_s.tolist()}
        write_frame_shard(
            path, footage.stream(times_s, FRAME_SIDE), recording.places(encoder), gazes, described
        )
    return folder


def _videos_and_poses(source: Path, config: Config) -> dict[Path, Path | None]:
    if not source.is_dir():
        check_files_exist(questions := read_questions(source, config.data))
        return {each.video: each.poses for each in sorted(questions, key=lambda each: each.poses is not None)}
    beside = {
        video: (video.with_name(video.stem + ending) for ending in _POSE_ENDINGS)
        for video in videos_in(source)
    }
    return {video: next((path for path in paths if path.is_file()), None) for video, paths in beside.items()}
