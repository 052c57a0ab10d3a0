"""Turn a source of questions or captions into training and validation episodes."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from vidloci.core import DataConfig, VidlociError, track
from vidloci.data import Example, check_files_exist, has_captions, read_captions, read_questions
from vidloci.video import Video, splice, splice_spans


@dataclass(frozen=True)
class Episode:
    """One video to search, and its questions. It is spliced from the questions' videos if `target` is set."""

    name: str
    sources: tuple[Example, ...]
    target: Path | None = None

    @cached_property
    def questions(self) -> list[Example]:
        if self.target is None:
            return list(self.sources)
        spans = dict(zip(self._clips, splice_spans(list(self._clips.values())), strict=True))
        moved = []
        for question in self.sources:
            start, end = spans[question.request.video]
            inside = tuple(
                (start + max(first, 0), min(start + last, end)) for first, last in question.labels.spans
            )
            spliced = question.with_request(video=self.target, subtitles=None)
            moved.append(
                spliced.with_labels(spans=inside or ((start, end),), keyframes_s=(), keyframe_numbers=())
            )
        return moved

    def ensure_video(self) -> Path:
        if self.target is not None and not self.target.exists():
            clips = list(self._clips.values())
            splice(track(clips, f"Splicing {self.name}", len(clips)), self.target)
        return self.target or self.sources[0].request.video

    @cached_property
    def _clips(self) -> dict[Path, Video]:
        return {path: Video(path) for path in dict.fromkeys(each.request.video for each in self.sources)}


def read_source(path: Path, config: DataConfig) -> list[Example]:
    """Captions come back as questions with no options."""
    captioned = has_captions(path)
    questions = read_captions(path, config) if captioned else read_questions(path, config)
    if not (questions := [each for each in questions if not each.labels.unanswerable]):
        raise VidlociError(f"{path}: every question is marked unanswerable")
    if not captioned and (
        unusable := [each.id for each in questions if not isinstance(each.labels.answer, int)]
    ):
        raise VidlociError(
            f"{path}: question {unusable[0]} needs options and an answer to be trained on; "
            "`vidloci distract` adds options to an open question"
        )
    check_files_exist(questions)
    return questions


def plan_episodes(config: DataConfig, folder: Path) -> tuple[list[Episode], list[Episode]]:
    """Training and validation episodes, which share no video. Every job computes the same plan."""
    assert config.source is not None
    training = _by_video(read_source(Path(config.source), config))
    random.Random(0).shuffle(training)  # not `seed`, so that runs with different seeds share shards
    if config.validation:
        validation = _by_video(read_source(Path(config.validation), replace(config, split=None, labels=None)))
        held_out = {questions[0].request.video.resolve() for questions in validation}
        if shared := [
            each[0].request.video for each in training if each[0].request.video.resolve() in held_out
        ]:
            raise VidlociError(f"data.validation={config.validation}: {shared[0]} is also a training video")
    else:
        count = max(1, round(len(training) * config.validation_share)) if config.validation_share else 0
        if count >= len(training):
            raise VidlociError(
                f"{config.source}: too few videos to hold any out; set data.validation_share=0"
            )
        training, validation = training[count:], training[:count]
    return _group(training, "train", config, folder), _group(validation, "validation", config, folder)


def _by_video(questions: Sequence[Example]) -> list[list[Example]]:
    groups = defaultdict(list)
    for question in questions:
        groups[question.request.video].append(question)
    return list(groups.values())


def _group(videos: list[list[Example]], split: str, config: DataConfig, folder: Path) -> list[Episode]:
    if not config.episode_s or not videos:
        return [Episode(f"{split}-{number:06}", tuple(questions)) for number, questions in enumerate(videos)]
    total_s = sum(Video(questions[0].request.video).duration_s for questions in videos)
    count = min(len(videos), max(1, round(total_s / config.episode_s)))
    episodes = []
    for number in range(count):
        name, sources = (
            f"{split}-{number:06}",
            [each for questions in videos[number::count] for each in questions],
        )
        episodes.append(Episode(name, tuple(sources), folder / "episodes" / f"{name}.mp4"))
    return episodes
