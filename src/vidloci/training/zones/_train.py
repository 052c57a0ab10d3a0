"""Train the embedding that finds zones: from videos, to shards of their sampled frames, to a checkpoint."""

from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from vidloci.core import (
    Config,
    PalaceConfig,
    VidlociError,
    content_stamp,
    digest,
    latest_checkpoint,
    log,
    track,
)
from vidloci.data import (
    check_files_exist,
    describe_frame_shards,
    read_questions,
    read_visits,
    write_frame_shard,
)
from vidloci.models import Models, PlaceEncoder
from vidloci.palace.build import Projection, Sampling, load_projection
from vidloci.recording import FRAME_SIDE, Recordings
from vidloci.training._export import read_checkpoint, verdict_in_words
from vidloci.training._shards import Shard, distinct_parts, run_folder, shards_folder, write_missing
from vidloci.training._slurm import requeuing
from vidloci.training.zones._whitening import Walk, fit_in_folds, read_walk
from vidloci.video import videos_in

_METHOD = "whitening"
_NOT_MEASURED = (
    "The zones were not measured, which needs two videos, and labelled visits to two places in one"
)


@requeuing()
def make_zone_shards(config: Config) -> Path:
    """Store each video's sampled frames, with their place embeddings and labels, so that it is decoded once.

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
    """Shard `data.source` if that is still to do, and fit an embedding in which each place keeps one look.

    Args:
        config: The `data` settings say what to train on. A video's visits are read from a
            `NAME.labels.json` beside it. Without one, the stretches in which the camera stays stand in.

    Returns:
        The checkpoint.

    Raises:
        VidlociError: If the shards are unfinished, or `train.out` holds a run of another method.

    Example:
        >>> from dataclasses import replace
        >>> with open("video.labels.json", "w") as file:
        ...     print('{"visits": [{"zone": "desk", "start": 0, "end": 60}]}', file=file)
        >>> data = replace(config.data, source="questions.jsonl")
        >>> train = replace(config.train, out="zones")
        >>> vidloci.train_zones(replace(config, data=data, train=train)).name
        'last.ckpt'
    """
    wanted = _ensure_shards(config) if config.data.source else []
    folder = shards_folder(config, "zones")
    described = describe_frame_shards(folder)
    shards = sorted(wanted or described)
    if not shards:
        raise VidlociError(f"{folder}: no shards here; set data.source to a folder of videos")
    for path in shards:
        if path not in described or not path.exists():
            raise VidlociError(f"{path} is missing; run the unfinished sharding jobs again")
    out = run_folder(config, "zones")
    if (earlier := latest_checkpoint(out)) and read_checkpoint(earlier).shards.get("method") != _METHOD:
        raise VidlociError(f"{out} holds a run of another method, which can still be exported; set train.out")
    settings = described[shards[0]]["settings"]
    videos = [read_walk(path, described[path]) for path in track(shards, "Following the camera", len(shards))]
    trained_on = {"palace.place_model": settings["palace.place_model"]}
    projection, folds = fit_in_folds(videos, trained_on, config.train.zones.rank)
    figures = _held_out_figures(videos, folds, config)
    log.info("%s", verdict_in_words(figures) or _NOT_MEASURED)

    from vidloci.training._fit import save_solved

    return save_solved("projection", projection, figures, settings | {"method": _METHOD}, config, out)


def _held_out_figures(videos: list[Walk], folds: dict[Walk, Projection], config: Config) -> dict[str, float]:
    """Give the mean ARI of the labelled videos, each with an embedding that was fitted without it."""
    measured = [video for video in videos if video in folds and video.is_scored]
    if not measured:
        return {}
    models: dict[str, Any] = {"trained": folds, "untrained": dict.fromkeys(folds)}
    encoder = PlaceEncoder(config.palace.place_model, config.device)
    if shipped := load_projection(PalaceConfig(), encoder):
        models["shipped"] = dict.fromkeys(folds, shipped)
    return {f"{name}_ari": fmean(video.ari(own[video]) for video in measured) for name, own in models.items()}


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
    videos = _videos(source, config)
    parts = distinct_parts(videos)
    for video in videos:
        name = (video.relative_to(source) if source.is_dir() else Path(*parts[video])).as_posix()
        path = folder / f"frames-{digest(name)[:16]}.tar"
        inputs = {
            "content": content_stamp(video),
            "visits": read_visits(labels) if (labels := video.with_suffix(".labels.json")).exists() else None,
        }
        is_finished = (
            path.exists() and path in done and all(done[path].get(key) == inputs[key] for key in inputs)
        )
        described = {"video": name, "settings": settings, **inputs}
        shards[path] = Shard(name, is_finished, partial(_write, path, video, encoder, described, config))
    write_missing(list(shards.values()), data)
    return list(shards)


def _write(
    path: Path,
    video: Path,
    encoder: PlaceEncoder,
    described: dict[str, Any],
    config: Config,
) -> None:
    recording = Recordings(config, Models(config)).open(video)
    decoder = recording.video
    sampling = Sampling(recording, config.palace.step_s)
    times_s = sampling.times_s
    timing = {"duration_s": decoder.duration_s, "fps": decoder.fps, "times_s": times_s.tolist()}
    write_frame_shard(path, decoder.stream(times_s, FRAME_SIDE), sampling.places(encoder), described | timing)


def _videos(source: Path, config: Config) -> list[Path]:
    if source.is_dir():
        return videos_in(source)
    questions = read_questions(source, config.data)
    check_files_exist(questions)
    return list(dict.fromkeys(each.request.video for each in questions))
