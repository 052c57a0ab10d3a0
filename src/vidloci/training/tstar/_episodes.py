"""Turn a source of questions or captions into episodes, and a caption into a question for the reader."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from vidloci.core import DataConfig, VidlociError, content_words, track
from vidloci.data import Example, check_files_exist, has_captions, read_captions, read_questions
from vidloci.models import Encoder
from vidloci.video import Video, splice, splice_spans

_DISTRACTORS = 3
_NEAREST = 12  # distractors come from the most alike captions, so that a merely similar frame does not help
_MOST_SHARED = 0.5


@dataclass(frozen=True)
class TrainingEpisode:
    """One video to search, and its questions. It is spliced from the questions' videos if `target` is set."""

    name: str
    sources: tuple[Example, ...]
    target: Path | None = None

    @cached_property
    def examples(self) -> list[Example]:
        if self.target is None:
            return list(self.sources)
        clip_spans = dict(zip(self._clips, splice_spans(list(self._clips.values())), strict=True))
        moved = []
        for example in self.sources:
            start, end = clip_spans[example.request.video]
            spans = [(start + max(first, 0), min(start + last, end)) for first, last in example.labels.spans]
            spliced = example.with_request(video=self.target, subtitles=None)
            moved.append(
                spliced.with_labels(spans=tuple(spans or [(start, end)]), keyframes_s=(), keyframe_numbers=())
            )
        return moved

    def ensure_video(self) -> None:
        if self.target is not None and not self.target.exists():
            clips = list(self._clips.values())
            splice(track(clips, f"Splicing {self.name}", len(clips)), self.target)

    @cached_property
    def _clips(self) -> dict[Path, Video]:
        return {path: Video(path) for path in dict.fromkeys(each.request.video for each in self.sources)}


def plan_episodes(config: DataConfig, folder: Path) -> tuple[list[TrainingEpisode], list[TrainingEpisode]]:
    """Training and validation episodes, which share no video. Every job computes the same plan."""
    if config.source is None:
        raise VidlociError("data.source is not set; name a question file, NExT-QA's CSV or a CSV of captions")
    training = _read_by_video(Path(config.source), config)
    random.Random(0).shuffle(training)  # not `seed`, so that runs with different seeds share shards
    if config.validation:
        validation = _read_by_video(Path(config.validation), replace(config, split=None, labels=None))
        held_out = {_video_of(each).resolve() for each in validation}
        for video in map(_video_of, training):
            if video.resolve() in held_out:
                raise VidlociError(f"data.validation={config.validation}: {video} is also a training video")
    else:
        count = max(1, round(len(training) * config.validation_share)) if config.validation_share else 0
        if count >= len(training):
            raise VidlociError(
                f"{config.source}: too few videos to hold any out; set data.validation_share=0"
            )
        validation = training[:count]
        training = training[count:]
    return _group(training, "train", config, folder), _group(validation, "validation", config, folder)


def _read_by_video(path: Path, config: DataConfig) -> list[list[Example]]:
    """Captions come back as questions with no options."""
    is_captions = has_captions(path)
    examples = read_captions(path, config) if is_captions else read_questions(path, config)
    groups = defaultdict(list)
    for example in examples:
        if example.labels.unanswerable:
            continue
        if not (is_captions or example.labels.spans or isinstance(example.labels.answer, int)):
            raise VidlociError(
                f"{path}: question {example.id} needs spans, or options and an answer, to be trained on; "
                "`vidloci distract` adds options to an open question"
            )
        groups[example.request.video].append(example)
    if not groups:
        raise VidlociError(f"{path}: every question is marked unanswerable")
    check_files_exist(example for group in groups.values() for example in group)
    return list(groups.values())


def _video_of(examples: Sequence[Example]) -> Path:
    return examples[0].request.video


def _group(
    videos: list[list[Example]], split: str, config: DataConfig, folder: Path
) -> list[TrainingEpisode]:
    if not config.episode_s or not videos:
        return [
            TrainingEpisode(f"{split}-{number:06}", tuple(examples)) for number, examples in enumerate(videos)
        ]
    total_s = sum(Video(_video_of(examples)).duration_s for examples in videos)
    count = min(len(videos), max(1, round(total_s / config.episode_s)))
    episodes = []
    for number in range(count):
        name = f"{split}-{number:06}"
        sources = tuple(each for examples in videos[number::count] for each in examples)
        episodes.append(TrainingEpisode(name, sources, folder / "episodes" / f"{name}.mp4"))
    return episodes


def is_caption(example: Example) -> bool:
    """Tell whether it describes its moment, and asks nothing."""
    return not example.request.options and example.labels.answer is None


class CaptionQuiz:
    """Turns a caption into a four-option question: how does this description of the picture end?"""

    def __init__(self, examples: Sequence[Example], encoder: Encoder) -> None:
        self._captions = list(filter(is_caption, examples))
        self._encoder = encoder

    def question(self, caption: Example, episode: Sequence[Example]) -> Example:
        opening, ending = _split(caption)
        candidates = self._distractors(caption, episode)
        if len(candidates) < _DISTRACTORS:
            raise VidlociError(
                f"too few different captions outside the episode of {caption.id} to make a question; "
                "add videos, lower data.episode_s, or set data.reward_share=0 to train from spans alone"
            )
        rng = random.Random(caption.id)
        options = rng.sample(candidates, _DISTRACTORS)
        answer = rng.randrange(_DISTRACTORS + 1)
        options.insert(answer, ending)
        text = f'Which words complete the description "{opening} ..."?' if opening else "What is shown?"
        return caption.with_request(question=text, options=tuple(options)).with_labels(answer=answer)

    def _distractors(self, caption: Example, episode: Sequence[Example]) -> list[str]:
        """Pick the endings of the most alike captions, of other episodes, that say something else."""
        words = set(content_words(caption.request.question))
        taken = {_split(each)[1].casefold() for each in episode}
        likeness = self._vectors @ self._encoder.embed_query(caption.request.question)
        endings: list[str] = []
        for place in np.argsort(-likeness, kind="stable"):
            ending = _split(self._captions[place])[1]
            theirs = set(content_words(ending))
            if len(theirs & words) < _MOST_SHARED * len(theirs) and ending.casefold() not in taken:
                endings.append(ending)
                taken.add(ending.casefold())
            if len(endings) == _NEAREST:
                break
        return endings

    @cached_property
    def _vectors(self) -> np.ndarray:
        return self._encoder.embed_vocabulary([each.request.question for each in self._captions])


def _split(caption: Example) -> tuple[str, str]:
    # The opening is the function words before the first word that says something.
    words = caption.request.question.split()
    first = next((place for place, word in enumerate(words) if content_words(word)), 0)
    return " ".join(words[:first]), " ".join(words[first:])
