"""Write the shards that a configuration describes. Finished episodes are skipped, so it resumes."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from vidloci.core import Config, VidlociError, changed_settings, content_stamp, digest, log, track
from vidloci.data import Manifest, Sample, read_manifest, write_manifest, write_questions, write_shard
from vidloci.engine import Engine
from vidloci.search import CellFeatures, Searcher, feature_settings
from vidloci.training._caption_questions import CaptionQuiz
from vidloci.training._episodes import Episode, plan_episodes
from vidloci.training._folders import shards_folder
from vidloci.training._samples import record_samples


def head_search_config(config: Config) -> Config:
    """The settings of the loop in which a head is recorded and validated."""
    return replace(config, search=replace(config.search, scorer="trained", checkpoint=None))


def make_shards(config: Config) -> Path:
    """Shard `data.source`, or this job's share of it. Returns the shards' folder."""
    data, folder = config.data, shards_folder(config, "tstar")
    if data.source is None:
        raise VidlociError("data.source is not set; name a question file, NExT-QA's CSV or a CSV of captions")
    if data.job >= data.jobs:
        raise VidlociError(f"data.job={data.job}: must be below data.jobs={data.jobs}")
    engine = Engine(head_search_config(config))
    models, searcher = engine.models, engine.searcher
    if searcher.recipe.rounds == 0 or searcher.recipe.grid == 1:
        raise VidlociError(
            "shards hold a search's grids, so search.rounds must be 1 or more and search.grid 2"
        )
    training, validation = plan_episodes(data, folder)
    _claim(folder, config, searcher, training, validation)
    features = CellFeatures(data.features, models.encoder, lambda: models.detector)

    @cache
    def quiz() -> CaptionQuiz:
        return CaptionQuiz(
            [each for episode in training + validation for each in episode.sources], models.encoder
        )

    def samples(episode: Episode) -> Iterator[Sample]:
        for question in track(episode.questions, f"Sharding {episode.name}", len(episode.questions)):
            posed = question if question.request.options else quiz().question(question, episode.questions)
            yield from record_samples(question, posed, engine, features)

    share = (training + validation)[data.job :: data.jobs]
    endings = {episode.name: (".jsonl", ".tar") for episode in training}
    waiting = [
        episode
        for episode in share
        if not all(
            (folder / (episode.name + ending)).exists() for ending in endings.get(episode.name, [".jsonl"])
        )
    ]
    for number, episode in enumerate(waiting, start=1):
        log.info("Episode %d of %d: %s", number, len(waiting), episode.name)
        episode.ensure_video()
        if episode.name in endings:
            write_shard(folder / f"{episode.name}.tar", samples(episode))
        write_questions(
            folder / f"{episode.name}.jsonl", episode.questions
        )  # last: it marks the episode done
    return folder


def _claim(
    folder: Path, config: Config, searcher: Searcher, training: list[Episode], validation: list[Episode]
) -> None:
    """Write the manifest, unless the folder holds shards made in another way."""
    stamp = cache(content_stamp)
    sources = [
        [
            (
                stamp(each.request.video),
                each.request.question,
                each.request.options,
                each.labels.answer,
                each.labels.spans,
            )
            for each in episode.sources
        ]
        for episode in training + validation
    ]
    trained_on = feature_settings(config.data.features, config)
    plan = asdict(searcher.recipe)
    settings = trained_on | {
        "data.source": digest(sources, config.data.episode_s, len(validation)),
        "data.features": config.data.features,
        "search": {"method": config.search.method, "rounds": plan["rounds"], "grid": plan["grid"]},
        "search.effort": config.search.effort,
        "search.subtitles": config.search.subtitles,
        "grounding": plan["grounding"],
        "grounder.model": config.grounder.model if plan["grounding"] == "vlm" else None,
        "index": plan["index"],
        "reader.max_side": config.reader.max_side,
        "train.picks": config.train.picks,
    }
    before = read_manifest(folder)
    if before and any(folder.glob("*.jsonl")):
        if changed := changed_settings(before.settings, settings):
            raise VidlociError(
                f"{folder} holds shards with a different {', '.join(changed)}; set data.shards"
            )
        return
    if before and changed_settings(before.settings, settings):
        for stale in folder.glob("episodes/*.mp4"):
            stale.unlink()
    names = [[episode.name for episode in split] for split in (training, validation)]
    write_manifest(folder, Manifest(settings, trained_on, *names))
