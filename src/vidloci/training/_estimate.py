"""A dry run: count what a training run will ask of the reader, and time a small piece of each part."""

import math
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vidloci.core import Config
from vidloci.search import CELL_RECIPE
from vidloci.training._episodes import Episode, plan_episodes
from vidloci.training._rewards import ReaderReward
from vidloci.training._sharding import HeadSearches, earns_reward
from vidloci.training._shards import Sample, write_shard
from vidloci.training._train import wanted_teachers

_TRIED_QUESTIONS = 3


@dataclass(frozen=True)
class Estimate:
    """Calls are upper bounds, since answers are cached. Bytes and seconds are scaled up from one video."""

    videos: int
    questions: int
    reward_calls: int
    validation_calls: int
    grounder_calls: int
    shard_bytes: float
    search_s: float
    """To index, to record the shards, and to search in validation."""
    reader_s: float


def estimate_training(config: Config) -> Estimate:
    """It searches one video for a few questions and makes one batch of reader calls. Nothing is kept."""
    with tempfile.TemporaryDirectory() as folder:
        training, validation = plan_episodes(config.data, Path(folder))
        share = math.ceil(config.data.reward_share)  # so that the few that are tried have their frames
        searches = HeadSearches(replace(config, data=replace(config.data, reward_share=share)))
        examples = [each for episode in training for each in episode.sources]
        held_out = [each for episode in validation for each in episode.sources]
        quiz = searches.quiz(examples + held_out)
        video_s = _seconds_a_video(searches, training[0])
        first, *others = training[0].examples[: 1 + _TRIED_QUESTIONS]
        list(searches.record([first], quiz))  # untimed, since it loads the models
        tried = others or [first]
        started = time.perf_counter()
        samples = list(searches.record(tried, quiz))
        question_s = (time.perf_counter() - started) / len(tried)
        write_shard(Path(folder, "tried.tar"), samples)
        all_bytes = Path(folder, "tried.tar").stat().st_size

    train = config.train
    grids = [each for each in samples if each.cells]
    uses_rewards, _ = wanted_teachers(config, searches.untrained.recipe == CELL_RECIPE)
    rewarded = sum(earns_reward(each, config.data.reward_share) for each in examples)
    drawings = math.ceil(train.steps / (train.redraw_every or train.steps))
    validations = 1 + math.ceil(train.steps / train.validate_every)
    searched = len(examples) * drawings + len(held_out) * validations
    picture_bytes = sum(len(jpeg) for each in grids for jpeg in each.cells + each.uniform)
    shard_bytes = (picture_bytes * rewarded + (all_bytes - picture_bytes) * len(examples)) / len(tried)

    grids_a_question = max(len(grids) / len(tried), searches.engine.searcher.recipe.rounds or 1)
    grid_count = math.ceil(grids_a_question * rewarded) * drawings
    reward_calls = _reward_calls(config, grid_count, rewarded, searches.engine.searcher.recipe.grid**2)
    reward_calls *= uses_rewards
    spliced = bool(config.data.episode_s)  # which gives every question a span
    unlabelled = sum(
        bool(each.request.options) and not each.labels.spans and not spliced for each in held_out
    )
    validation_calls = unlabelled * validations
    calls = reward_calls + validation_calls
    return Estimate(
        videos=len(training) + len(validation),
        questions=len(examples) + len(held_out),
        reward_calls=reward_calls,
        validation_calls=validation_calls,
        grounder_calls=2 * searched * (searches.engine.searcher.recipe.grounding == "vlm"),
        shard_bytes=shard_bytes * drawings,
        search_s=video_s * len(training + validation) + question_s * searched,
        reader_s=calls * _seconds_a_call(searches, grids) if calls and grids else 0,
    )


def _seconds_a_video(searches: HeadSearches, episode: Episode) -> float:
    """To splice and to index it, with the encoder loaded."""
    engine = searches.engine
    uses_index = engine.searcher.recipe.uses_index
    if uses_index:
        list(engine.models.encoder.embed_pictures([np.zeros((8, 8, 3), np.uint8)]))
    started = time.perf_counter()
    episode.ensure_video()
    if uses_index:
        engine.index(episode.examples[0].request.video)
    return time.perf_counter() - started


def _reward_calls(config: Config, grids: int, questions: int, cells: int) -> int:
    """One for each draw, and the baselines. There can be no more than there are different things to show."""
    train = config.train
    draws = train.steps * train.batch_size * train.devices * train.nodes * train.samples
    baselines = min(questions, draws // train.samples)
    if train.reward == "set":
        return min(draws, grids * math.comb(cells, min(train.picks, cells - 1))) + baselines
    return min(draws * train.picks, grids * cells) + baselines * train.picks


def _seconds_a_call(searches: HeadSearches, grids: list[Sample]) -> float:
    config = searches.config
    reader = searches.engine.models.reader
    reward = ReaderReward(lambda: reader, config.reader, config.train)
    shown = config.train.picks if config.train.reward == "set" else 1
    calls = [
        (reward.prompt(grid, grid.cells[start : start + shown]), grid.options)
        for grid in grids
        for start in range(len(grid.cells))
    ][: max(2, reader.concurrency)]
    started = time.perf_counter()
    for reply in reader.choose_many(calls):
        if isinstance(reply, Exception):
            raise reply
    return (time.perf_counter() - started) / len(calls)
