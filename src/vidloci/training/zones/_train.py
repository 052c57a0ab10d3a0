"""Train the embedding that finds zones: from videos, to shards of their sampled frames, to a checkpoint."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import Config, VidlociError, content_stamp, digest
from vidloci.data import (
    check_files_exist,
    describe_frame_shards,
    read_places,
    read_questions,
    write_frame_shard,
)
from vidloci.models import Models, PlaceEncoder
from vidloci.palace.build import Sampling, gaze_track
from vidloci.recording import FRAME_SIDE, Recordings
from vidloci.training._export import settings_to_resume
from vidloci.training._shards import Shard, distinct_parts, shards_folder, write_missing
from vidloci.training._slurm import requeuing
from vidloci.video import poses_beside, videos_in


@requeuing()
def make_zone_shards(config: Config) -> Path:
    """Store each video's sampled frames, with their place embeddings and poses, so that it is decoded once.

    Args:
        config: `data.source` is a folder of videos or a question file. With `data.jobs`, only this job's
            share is made.

    Returns:
        The shards' folder.

    Raises:
        VidlociError: If a video cannot be read, or the folder holds shards that were made in another way.

    Example:
        >>> from dataclasses import replace
        >>> data = replace(config.data, source="questions.jsonl", shards="frames")
        >>> len(list(vidloci.make_zone_shards(replace(config, data=data)).glob("*.tar")))
        1
    """
    _ensure_shards(config)
    return shards_folder(config, "zones")


@requeuing()
def train_zones(config: Config) -> Path:
    """Shard `data.source` if that is still to do, and learn without labels to embed each place alike.

    Args:
        config: The `data`, `train` and `train.zones` settings say what to train on, and how.

    Returns:
        The last checkpoint. Calling again resumes from it.

    Raises:
        VidlociError: If the shards are unfinished, or `train.out` holds a run with other settings.

    Example:
        >>> from dataclasses import replace
        >>> data = replace(config.data, source="questions.jsonl")
        >>> train = replace(config.train, out="zones", steps=2)
        >>> vidloci.train_zones(replace(config, data=data, train=train)).name
        'last.ckpt'
    """
    config = settings_to_resume(config, "zones")
    wanted = _ensure_shards(config) if config.data.source else []
    folder = shards_folder(config, "zones")
    described = describe_frame_shards(folder)
    shards = sorted(wanted or described)
    if not shards:
        raise VidlociError(f"{folder}: no shards here; set data.source to a folder of videos")
    for path in shards:
        if path not in described or not path.exists():
            raise VidlociError(f"{path} is missing; run the unfinished sharding jobs again")
    share = config.data.validation_share
    held_out = min(len(shards) - 1, max(1, round(len(shards) * share))) if share else 0
    settings = described[shards[0]]["settings"]
    sources = [(described[path]["content"], described[path]["poses"]) for path in shards]

    from pytorch_lightning import seed_everything

    from vidloci.training._fit import fit
    from vidloci.training.zones._module import ExcerptData, ZoneModule

    seed_everything(config.seed, verbose=False)
    _, places, _ = read_places(shards[0])
    module = ZoneModule(places.shape[1], settings["palace.place_model"], config)
    data = ExcerptData(shards[held_out:], shards[:held_out], config)
    made_with = settings | {"data.source": digest(sources, held_out)}
    return fit(module, data, made_with, "zones")


def _ensure_shards(config: Config) -> list[Path]:
    """Write this job's missing shards, and list those of every job."""
    data = config.data
    folder = shards_folder(config, "zones")
    if data.source is None:
        raise VidlociError("data.source is not set; name a folder of videos, or a question file")
    encoder = PlaceEncoder(config.palace.place_model, config.device)
    settings = {"palace.place_model": encoder.model, "palace.step_s": config.palace.step_s}
    done = describe_frame_shards(folder)
    source = Path(data.source)
    shards = {}
    if any(each["settings"] != settings for each in done.values()):
        raise VidlociError(
            f"{folder} holds shards with another palace.place_model or step_s; set data.shards"
        )
    videos = _videos_and_poses(source, config)
    parts = distinct_parts(videos)
    for video, poses in videos.items():
        name = (video.relative_to(source) if source.is_dir() else Path(*parts[video])).as_posix()
        path = folder / f"frames-{digest(name)[:16]}.tar"
        inputs = {
            "content": content_stamp(video),
            "poses": poses and digest(content_stamp(poses), config.poses),
        }
        is_finished = path.exists() and inputs.items() <= done.get(path, {}).items()
        described = {"video": name, "settings": settings, **inputs}
        shards[path] = Shard(
            name, is_finished, partial(_write, path, video, poses, encoder, described, config)
        )
    write_missing(list(shards.values()), data)
    return list(shards)


def _write(
    path: Path,
    video: Path,
    poses: Path | None,
    encoder: PlaceEncoder,
    described: dict[str, Any],
    config: Config,
) -> None:
    recording = Recordings(config, Models(config)).open(video, poses=poses)
    decoder = recording.video
    sampling = Sampling(recording, config.palace.step_s)
    times_s = sampling.times_s
    gaze = gaze_track(recording, config)
    gazes = gaze[1] if gaze else np.full((len(times_s), 2), np.nan)
    timing = {"duration_s": decoder.duration_s, "fps": decoder.fps, "times_s": times_s.tolist()}
    write_frame_shard(
        path, decoder.stream(times_s, FRAME_SIDE), sampling.places(encoder), gazes, described | timing
    )


def _videos_and_poses(source: Path, config: Config) -> dict[Path, Path | None]:
    if not source.is_dir():
        questions = read_questions(source, config.data)
        check_files_exist(questions)
        return {
            each.request.video: each.request.poses
            for each in sorted(questions, key=lambda each: each.request.poses is not None)
        }
    return {video: poses_beside(video) for video in videos_in(source)}
