"""Train the action head: from narrated videos, to shards of their glances and labels, to a checkpoint."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import (
    Config,
    Floats,
    TuningConfig,
    VidlociError,
    content_stamp,
    digest,
    log,
    read_versioned_json,
    stem,
    words_of,
    write_json,
)
from vidloci.data import Narration, from_npy, read_narrations, read_tar, write_tar
from vidloci.library import Library
from vidloci.models import Models
from vidloci.palace.build import (
    ACTION_RECIPE,
    Context,
    Glances,
    Lexicon,
    Sampling,
    smoothing_of,
    thing_words,
    verb_forms,
)
from vidloci.training._shards import run_folder, shards_folder

_FORMAT_VERSION = 1
_MOST_FOLDS = 5
_LEAST_GLANCES = 10


@dataclass(frozen=True, eq=False)
class Narrated:
    """The glances that a narration covers. A label is 1 or 0, or NaN where the narration leaves it open."""

    context: Context
    things: Floats
    verbs: Floats
    folds: np.ndarray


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
    narrated = _read(shards, things.words, config.palace.tuning)

    from vidloci.training._action_module import ActionModule, GlanceData
    from vidloci.training._fit import fit

    module = ActionModule(narrated, things, verbs, Lexicon.of_rooms(models.encoder), settings, config)
    made_with = settings | {"data.source": digest(described), "palace.vocabulary": digest(things.words)}
    made_with |= {f"palace.tuning.{name}": each for name, each in smoothing_of(config.palace.tuning).items()}
    return fit(module, GlanceData(len(narrated.folds), config), made_with, run_folder(config, "actions"))


def things_named(narration: Narration, words: Sequence[str]) -> Floats:
    """A word that only shares its noun with a named thing, as "frying pan" does with "pan", is left open."""
    listed = set(map(_stems, narration.things))
    said = _stems(narration.sentence)
    phrases = listed or {
        said[start : start + length] for start in range(1, len(said)) for length in (1, 2, 3)
    }
    nouns = {phrase[-1:] for phrase in phrases}
    return np.array(
        [1 if each in phrases else np.nan if each[-1:] in nouns else 0 for each in map(_stems, words)]
    )


def verb_named(narration: Narration) -> Floats:
    """The first verb that is known, in any regular form."""
    verbs = verb_forms()
    for word in words_of(narration.verb or narration.sentence):
        named = [any(_is_form_of(word, plain) for plain in forms) for forms in verbs.values()]
        if any(named):
            return np.eye(len(verbs))[named.index(True)]
    return np.full(len(verbs), np.nan)


def _is_form_of(word: str, verb: str) -> bool:
    return bool(re.fullmatch(rf"{verb}(e?s)?|{verb.removesuffix('e')}{verb[-1]}?(ing|ed)", word))


def _stems(text: str) -> tuple[str, ...]:
    return tuple(map(stem, words_of(text)))


def _description(shard: Path) -> dict[str, Any]:
    """It is written last, and so marks a shard finished."""
    file = shard.with_suffix(".json")
    return read_versioned_json(file, _FORMAT_VERSION) if shard.exists() and file.exists() else {}


def _ensure_shards(config: Config, models: Models, settings: dict[str, Any]) -> list[Path]:
    """Returns the shards of all the source's videos, whichever job makes them."""
    data = config.data
    videos = read_narrations(Path(str(data.source)), Path(data.videos) if data.videos else None)
    shards = []
    for number, (video, narrations) in enumerate(videos.items()):
        told = list(map(asdict, narrations))
        inputs = digest(content_stamp(video), told, config.palace.step_s)
        shard = shards_folder(config, "actions") / f"actions-{digest(video.parts[-2:])[:16]}.tar"
        shards.append(shard)
        description = {"format_version": _FORMAT_VERSION, "settings": settings, "inputs": inputs}
        if number % data.jobs == data.job and _description(shard) != description:
            log.info("Sharding %s", video)
            glances = Sampling(Library(config, models).open(video), config.palace.step_s).glances()
            arrays = {f"{name}.npy": each for name, each in vars(glances).items()}
            write_tar(shard, [arrays | {"json": told}])
            write_json(shard.with_suffix(".json"), description)
    return shards


def _read(shards: Sequence[Path], words: Sequence[str], tuning: TuningConfig) -> Narrated:
    def parse(members: dict[str, Any]) -> tuple[Glances, list[Narration]]:
        glances = Glances(*(from_npy(members[f"{name}.npy"]) for name in ("frames", "times_s", "views")))
        return glances, [Narration(**each) for each in json.loads(members["json"])]

    rows = []
    for glances, narrations in (sample for shard in shards for sample in read_tar(shard, parse)):
        context = Context.of(glances, tuning)
        for each in narrations:
            labels = things_named(each, words), verb_named(each), each.participant
            during = np.flatnonzero((each.start_s <= glances.times_s) & (glances.times_s < each.end_s))
            rows += [(context.near[n], context.around[n], *labels) for n in during]
    if len(rows) < _LEAST_GLANCES:
        raise VidlociError(f"the narrations cover {len(rows)} glances, and training needs {_LEAST_GLANCES}")
    near, around, things, verbs, participants = map(np.array, zip(*rows, strict=True))
    if not np.nansum(things) or not np.nansum(verbs):
        raise VidlociError("the narrations name no known verb, or no known thing; see palace.vocabulary")
    return Narrated(Context(near, around), things.astype("f"), verbs.astype("f"), _folds(participants))


def _folds(participants: np.ndarray) -> np.ndarray:
    """A participant is never in two folds, unless there is only one, whose time is then cut up."""
    numbers = np.unique(participants, return_inverse=True)[1]
    return numbers % _MOST_FOLDS if numbers.max() else np.arange(len(numbers)) * _MOST_FOLDS // len(numbers)
