"""The demo: videos made from scikit-image's photographs, and a head trained on them."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from vidloci.core import Config, DataConfig, Pixels, Request, log
from vidloci.data import Example, Labels, read_questions, write_questions
from vidloci.models import photograph
from vidloci.training._export import export_checkpoint, gain_in_words, read_checkpoint
from vidloci.training._shards import run_folder, shards_folder
from vidloci.training.tstar._train import train_tstar
from vidloci.video import write_video

CAVEAT = (
    "From the reader's rewards, the head has learned made-up names for six photographs. "
    "The encoder could not know them. That shows training at work, and says nothing of other videos."
)
# Each photograph's made-up name, and what a reader would call it.
_EXHIBITS = {
    "astronaut": ("Juniper", "An astronaut"),
    "cat": ("Quartz", "A cat"),
    "coffee": ("Tundra", "A cup of coffee"),
    "rocket": ("Saffron", "A rocket"),
    "camera": ("Marlin", "A man with a camera"),
    "coins": ("Willow", "Old coins"),
}
_WRONG_OPTIONS = 3
_FILLERS = ("brick", "grass", "gravel", "hubble_deep_field", "retina", "cell", "text")
_SIZE = (512, 288)
_FPS = 2
_SHOT_S = 6
_SHORT_VIDEOS = 4
_SHORT_SHOTS = 12
_LONG_SHOTS = 40


def with_demo_data(config: Config) -> Config:
    """Make the demo's training videos, if they are not there, and point the settings at them."""
    source = _data_folder(config) / "questions.jsonl"
    if not source.exists():
        log.info("Making the demo's videos in %s", source.parent)
        videos = [source.with_name(f"short-{number}.mp4") for number in range(_SHORT_VIDEOS)]
        write_questions(source, [each for video in videos for each in _make_video(video, _SHORT_SHOTS)])
    return replace(config, data=replace(config.data, source=str(source)))


@dataclass(frozen=True)
class Demo:
    config: Config
    """Settings that use the new head."""
    example: Example
    """A question about a long video."""
    gains: dict[str, str | None]
    """What the head and its control gained on the held-out videos, in words."""


def prepare_demo(config: Config, overwrite: bool) -> Demo:
    """Shard, train and export. Then train a control, on the same rewards dealt at random."""
    sourced = with_demo_data(config)
    checkpoint = train_tstar(sourced)
    log.info("Training a control, with each question's rewards shuffled")
    shuffled = replace(config.train, shuffle_rewards=True, out=str(checkpoint.with_name("control")))
    same_shards = replace(sourced.data, shards=str(shards_folder(config, "tstar")))
    control = train_tstar(replace(config, data=same_shards, train=shuffled))
    runs = {"With the reader's rewards": checkpoint, "With shuffled rewards": control}
    head = export_checkpoint(checkpoint, checkpoint.with_name("head"), overwrite=overwrite)
    questions = _data_folder(config) / "long.jsonl"
    if not questions.exists():
        write_questions(questions, _make_video(questions.with_suffix(".mp4"), _LONG_SHOTS))
    trained = replace(config, search=replace(config.search, checkpoint=str(head)))
    gains = {name: gain_in_words(read_checkpoint(run)) for name, run in runs.items()}
    return Demo(trained, read_questions(questions, DataConfig())[0], gains)


def _data_folder(config: Config) -> Path:
    return run_folder(config, "tstar") / "data"


def _make_video(path: Path, shots: int) -> list[Example]:
    # Each exhibit is on show once, among pans over textures.
    rng = random.Random(path.name)
    names = [*_EXHIBITS, *rng.choices(_FILLERS, k=shots - len(_EXHIBITS))]
    rng.shuffle(names)
    write_video(path, (picture for name in names for picture in _pan(photograph(name), rng)), _FPS, _SIZE)
    examples = []
    for name, (exhibit, right) in _EXHIBITS.items():
        others = [called for _, called in _EXHIBITS.values() if called != right]
        options = rng.sample([right, *rng.sample(others, _WRONG_OPTIONS)], 1 + _WRONG_OPTIONS)
        start_s = float(names.index(name) * _SHOT_S)
        request = Request(path, f"What is exhibit {exhibit}?", tuple(options))
        labels = Labels(options.index(right), ((start_s, start_s + _SHOT_S - 0.001),))
        examples.append(Example(f"{path.stem}-{name}", request, labels))
    return examples


def _pan(image: Image.Image, rng: random.Random) -> Iterator[Pixels]:
    """Drift from one large crop to another."""

    def crop() -> list[float]:
        left, top, right, bottom = (rng.uniform(0, 0.12) for _ in range(4))
        return [
            left * image.width,
            top * image.height,
            (1 - right) * image.width,
            (1 - bottom) * image.height,
        ]

    for left, top, right, bottom in np.linspace(crop(), crop(), _SHOT_S * _FPS):
        yield np.asarray(image.resize(image.size, box=(left, top, right, bottom)))
