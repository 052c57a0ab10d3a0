"""A dry run: count what a training run will ask of the reader, and time a small piece of each part."""

import math
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vidloci.core import Config, Cost
from vidloci.data import from_jpegs
from vidloci.training.tstar._episodes import TrainingEpisode, plan_episodes
from vidloci.training.tstar._rewards import ReaderReward
from vidloci.training.tstar._samples import Sample, write_shard
from vidloci.training.tstar._sharding import HeadSearches, earns_reward
from vidloci.training.tstar._train import CHECKED_QUESTIONS, loss_form, wanted_teachers

_TRIED_QUESTIONS = 3


@dataclass(frozen=True)
class TrainingEstimate:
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


def estimate_training(config: Config) -> TrainingEstimate:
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
    uses_rewards, _ = wanted_teachers(config, searches.architecture)
    rewarded = sum(earns_reward(each, config.data.reward_share) for each in examples)
    drawings = math.ceil(train.steps / (train.redraw_every or train.steps))
    validations = 1 + math.ceil(train.steps / train.validate_every)
    searched = len(examples) * drawings + len(held_out) * validations
    picture_bytes = sum(len(jpeg) for each in grids for jpeg in each.cells + each.uniform)
    shard_bytes = (picture_bytes * rewarded + (all_bytes - picture_bytes) * len(examples)) / len(tried)

    grids_a_question = max(len(grids) / len(tried), searches.preset.rounds or 1)
    cells = searches.preset.grid**2
    if searches.architecture.sees_timeline:  # A question's samples all have the same frames.
        grids_a_question, cells = 1, config.data.candidates
    grid_count = math.ceil(grids_a_question * rewarded) * drawings
    spliced = bool(config.data.episode_s)  # which gives every question a span
    has_spans = spliced or any(each.labels.spans for each in examples)
    checked = min(rewarded, CHECKED_QUESTIONS) if has_spans else 0
    reward_calls = _reward_calls(config, grid_count, rewarded, checked, cells)
    reward_calls *= uses_rewards
    unlabelled = sum(
        bool(each.request.options) and not each.labels.spans and not spliced for each in held_out
    )
    held_out_rewarded = uses_rewards * sum(earns_reward(each, config.data.reward_share) for each in held_out)
    calls_a_draw = 1 if train.reward == "set" else train.picks
    validation_calls = unlabelled * validations + held_out_rewarded * calls_a_draw * (validations + 1)
    calls = reward_calls + validation_calls
    return TrainingEstimate(
        videos=len(training) + len(validation),
        questions=len(examples) + len(held_out),
        reward_calls=reward_calls,
        validation_calls=validation_calls,
        grounder_calls=2 * searched * (searches.preset.object_source == "vlm"),
        shard_bytes=shard_bytes * drawings,
        search_s=video_s * len(training + validation) + question_s * searched,
        reader_s=calls * _seconds_a_call(searches, grids) if calls and grids else 0,
    )


def _seconds_a_video(searches: HeadSearches, episode: TrainingEpisode) -> float:
    """Time the splicing and indexing of an episode, with the encoder loaded."""
    uses_index = searches.preset.uses_index
    if uses_index:
        list(searches.models.encoder.embed_pictures([np.zeros((8, 8, 3), np.uint8)]))
    started = time.perf_counter()
    episode.ensure_video()
    if uses_index:
        searches.recording(episode.examples[0].request).index(Cost())
    return time.perf_counter() - started


def _reward_calls(config: Config, grids: int, questions: int, checked: int, cells: int) -> int:
    """Count one call for each draw and baseline, up to the number of different things to show."""
    train = config.train
    draws = train.steps * train.batch_size * train.devices * train.nodes * train.samples
    baselines = min(questions, draws // train.samples)
    if train.reward == "set":
        sets = min(draws, grids * math.comb(cells, min(train.picks, cells - 1)))
        return sets + checked * cells + min(questions, baselines + checked)
    if loss_form(train) == "exact":
        return min(2 * draws // train.samples, grids) * cells + questions * train.picks
    singles = min(draws * train.picks + checked * cells, grids * cells)
    return singles + min(questions, baselines + checked) * train.picks


def _seconds_a_call(searches: HeadSearches, grids: list[Sample]) -> float:
    config = searches.config
    reader = searches.models.reader
    reward = ReaderReward(lambda: reader, config.reader, config.train)
    shown = config.train.picks if config.train.reward == "set" else 1
    if config.train.signal == "likelihood":
        started = time.perf_counter()
        reader.likelihoods([*from_jpegs(grids[0].cells[:shown]), grids[0].question], [grids[0].question])
        return time.perf_counter() - started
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
