"""The demo: videos made from scikit-image's photographs, and a head trained on them."""

import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from vidloci.core import Config, DataConfig, Pixels, Request, log
from vidloci.data import Example, Labels, read_questions, write_questions
from vidloci.models import photograph
from vidloci.training._export import export_checkpoint
from vidloci.training._folders import run_folder
from vidloci.training._train import train_tstar
from vidloci.video import write_video

CAVEAT = (
    "This shows the pipeline working, not a head that generalises: "
    "the long video shows the same few photographs that the head was trained on."
)
# Each photograph's question, with the right option first.
_SUBJECTS = {
    "astronaut": ("What colour is the astronaut's suit?", "Orange", "Green", "Purple", "Black"),
    "cat": ("Which furry pet looks into the camera?", "A cat", "A dog", "A rabbit", "A hamster"),
    "coffee": ("What lies on the saucer beside the cup of coffee?", "A spoon", "A biscuit", "A key", "A pen"),
    "rocket": (
        "What stands between the towers of the launch pad?",
        "A rocket",
        "A tree",
        "A statue",
        "A ship",
    ),
    "camera": (
        "What does the man in the dark coat have on a tripod?",
        "A camera",
        "A lamp",
        "A drum",
        "A sign",
    ),
    "coins": ("Which old round metal things lie in rows?", "Coins", "Wheels", "Plates", "Rings"),
}
_FILLERS = ("brick", "grass", "gravel", "hubble_deep_field", "retina", "cell", "text")
_SIZE, _FPS, _SHOT_S = (512, 288), 2, 6
_SHORT_VIDEOS, _SHORT_SHOTS, _LONG_SHOTS = 3, 12, 100


def with_demo_data(config: Config) -> Config:
    """Make the demo's training videos, if they are not there, and point the settings at them."""
    source = _data_folder(config) / "questions.jsonl"
    if not source.exists():
        log.info("Making the demo's videos in %s", source.parent)
        videos = [source.with_name(f"short-{number}.mp4") for number in range(_SHORT_VIDEOS)]
        write_questions(source, [each for video in videos for each in _make_video(video, _SHORT_SHOTS)])
    return replace(config, data=replace(config.data, source=str(source)))


def prepare_demo(config: Config) -> tuple[Config, Example]:
    """Shard, train and export. Returns settings that use the new head, and a question about a long video."""
    head = export_checkpoint(train_tstar(with_demo_data(config)), run_folder(config, "tstar") / "head")
    questions = _data_folder(config) / "long.jsonl"
    if not questions.exists():
        write_questions(questions, _make_video(questions.with_suffix(".mp4"), _LONG_SHOTS))
    trained = replace(config, search=replace(config.search, checkpoint=str(head)))
    return trained, read_questions(questions, DataConfig())[0]


def _data_folder(config: Config) -> Path:
    return run_folder(config, "tstar") / "data"


def _make_video(path: Path, shots: int) -> list[Example]:
    """Each subject is on show once, among pans over textures."""
    rng = random.Random(path.name)
    names = [*_SUBJECTS, *rng.choices(_FILLERS, k=shots - len(_SUBJECTS))]
    rng.shuffle(names)
    write_video(path, (picture for name in names for picture in _pan(photograph(name), rng)), _FPS, _SIZE)
    questions = []
    for name, (text, right, *wrong) in _SUBJECTS.items():
        options, start_s = rng.sample([right, *wrong], 1 + len(wrong)), names.index(name) * _SHOT_S
        span = (float(start_s), start_s + _SHOT_S - 0.001)
        questions.append(
            Example(
                f"{path.stem}-{name}",
                Request(path, text, tuple(options)),
                Labels(options.index(right), (span,)),
            )
        )
    return questions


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
