"""Train the action head: from narrated videos, to shards of their glances and labels, to a checkpoint."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from vidloci.core import (
    Config,
    EncoderConfig,
    VidlociError,
    content_stamp,
    digest,
    log,
    read_versioned_json,
    write_json,
)
from vidloci.data import read_narrations, write_tar
from vidloci.models import Models
from vidloci.palace.build import (
    ACTION_RECIPE,
    Lexicon,
    Sampling,
    load_action_head,
    thing_words,
)
from vidloci.recording import Recordings
from vidloci.training._export import read_checkpoint, settings_to_resume, verdict_in_words
from vidloci.training._shards import Shard, distinct_parts, shards_folder, write_missing
from vidloci.training._slurm import requeuing
from vidloci.training.actions._narrated import read_narrated

_FORMAT_VERSION = 1


@requeuing()
def train_actions(config: Config) -> Path:
    """Shard the narrated videos if that is still to do, and learn to tell verbs and the things in hand.

    Args:
        config: `data.source` is a CSV of video, start, end and sentence, with times in seconds, or
            EPIC-KITCHENS' own. `data.videos` is the videos' folder, if they are not beside it.

    Returns:
        The last checkpoint. Calling again resumes from it.

    Raises:
        VidlociError: If a row or a video cannot be read, the narrations name no known verb or thing, or
            `train.out` holds a run with other settings.

    Example:
        >>> from dataclasses import replace
        >>> with open("told.csv", "w") as file:
        ...     print("video,start,end,sentence", file=file)
        ...     print("video.mp4,0,30,wash the cup", "video.mp4,30,60,cut bread", sep="\\n", file=file)
        >>> data = replace(config.data, source="told.csv")
        >>> train = replace(config.train, out="actions", steps=2)
        >>> vidloci.train_actions(replace(config, data=data, train=train)).name
        'last.ckpt'
    """
    config = settings_to_resume(config, "actions")
    models = Models(config)
    settings = {"feature_recipe": ACTION_RECIPE, "encoder.model": models.encoder.model}
    folder = shards_folder(config, "actions")
    shards = (
        _ensure_shards(config, models, settings)
        if config.data.source
        else sorted(folder.glob("actions-*.tar"))
    )
    if not shards:
        raise VidlociError(f"{folder}: no shards here; set data.source to a CSV of narrations")
    described = list(map(_description, shards))
    for shard, description in zip(shards, described, strict=True):
        if not description:
            raise VidlociError(f"{shard} is missing; run the unfinished sharding jobs again")
        if description["settings"] != settings:
            raise VidlociError(f"{shard} was made with {description['settings']}")
    things = Lexicon.of_things(thing_words(config.palace.vocabulary), models.encoder)
    verbs = Lexicon.of_verbs(models.encoder)
    narrated = read_narrated(shards, things.words)

    from vidloci.training._fit import fit
    from vidloci.training.actions._module import ActionModule, GlanceData

    rooms = Lexicon.of_rooms(models.encoder)
    module = ActionModule(narrated, things, verbs, rooms, settings, config)
    logits = things.logits(narrated.context.near.mean(1))
    module.rivals["untrained"] = logits == logits.max(1, keepdims=True)
    if models.encoder.model == EncoderConfig.model:
        shipped = load_action_head(None, models.encoder).chances(narrated.context, things, verbs, rooms)
        module.rivals["shipped"] = shipped.things >= config.palace.least_confidence
    made_with = settings | {"data.source": digest(described), "palace.vocabulary": digest(things.words)}
    checkpoint = fit(module, GlanceData(len(narrated.folds), config), made_with, "actions")
    if verdict := verdict_in_words(read_checkpoint(checkpoint).validation["metrics"]):
        log.info("%s", verdict)
    return checkpoint


def _description(shard: Path) -> dict[str, Any]:
    """Read the file beside a shard, which is written last and so marks it finished."""
    file = shard.with_suffix(".json")
    return read_versioned_json(file, _FORMAT_VERSION) if shard.exists() and file.exists() else {}


def _ensure_shards(config: Config, models: Models, settings: dict[str, Any]) -> list[Path]:
    """Write this job's missing shards, and list those of every job."""
    data = config.data
    videos = read_narrations(Path(str(data.source)), Path(data.videos) if data.videos else None)
    names = distinct_parts(videos)
    recordings = Recordings(config, models)

    def write(path: Path, video: Path, told: list[dict], description: dict[str, Any]) -> None:
        pairs = Sampling(recordings.open(video), config.palace.step_s).glances()
        arrays = {f"{name}.npy": array for name, array in vars(pairs).items()}
        write_tar(path, [arrays | {"json": told}])
        write_json(path.with_suffix(".json"), description)

    shards = {}
    for video, narrations in videos.items():
        told = list(map(asdict, narrations))
        inputs = digest(content_stamp(video), told, config.palace.step_s)
        path = shards_folder(config, "actions") / f"actions-{digest(names[video])[:16]}.tar"
        description = {"format_version": _FORMAT_VERSION, "settings": settings, "inputs": inputs}
        is_finished = _description(path) == description
        shards[path] = Shard(str(video), is_finished, partial(write, path, video, told, description))
    write_missing(list(shards.values()), data)
    return list(shards)
