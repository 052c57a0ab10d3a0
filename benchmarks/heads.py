"""Train the moment head in several ways, with three seeds each, and measure it on videos that it never saw.

python benchmarks/heads.py OUT CAPTIONS.csv KITCHENS.jsonl MOMENTS.jsonl HOUR.jsonl

The first three are trained on. The kitchens and the moments' videos are left out in turn, in folds, and the
hour is only ever searched. It resumes, and all runs share one set of shards and of the reader's answers.
OUT/spans-0/all/head is the head that ships.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from measuring import print_row

import vidloci
from vidloci.core import DataConfig
from vidloci.data import Example, read_questions, write_questions
from vidloci.training.tstar._episodes import plan_episodes
from vidloci.training.tstar._samples import read_episode, read_manifest, write_manifest

FOLDS = 3
SPLICED_S = 2600
VARIANTS = {
    "spans": ["train.teacher=spans"],
    "both": ["train.teacher=both"],
    "reader": ["train.teacher=reader"],
    "shuffled": ["train.teacher=reader", "train.shuffle_rewards=true"],
}
Outcomes = list[dict]


class Study:
    def __init__(self, out: Path, captions: Path, folded: dict[str, list[Example]], hour: Path) -> None:
        self._out = out
        self._folded = folded
        self._hour = read_questions(hour, DataConfig())
        source = out / "captions-kitchens-moments.jsonl"
        write_questions(source, _spliced(captions, out) + [each for part in folded.values() for each in part])
        self._settings = [f"data.source={source}", "data.validation_share=0"]
        self._shards = vidloci.make_shards(self._config(f"data.shards={out / 'shards'}"))

    def plain(self) -> dict[str, Outcomes]:
        sets = self._folded | {"hour": self._hour}
        folder = self._out / "plain"
        return {
            name: self._search(each, folder / name, "search.scorer=similarity") for name, each in sets.items()
        }

    def trained(self, variant: str, seed: int) -> dict[str, Outcomes]:
        folder = self._out / f"{variant}-{seed}"
        settings = [*VARIANTS[variant], f"seed={seed}"]
        outcomes: dict[str, Outcomes] = {name: [] for name in self._folded}
        for fold in range(FOLDS):
            left_out = {name: _fold(examples, fold) for name, examples in self._folded.items()}
            videos = {each.request.video.name for examples in left_out.values() for each in examples}
            run = folder / f"fold-{fold}"
            head = self._train(run, *settings, f"data.shards={self._shards_without(videos, fold)}")
            for name, examples in left_out.items():
                outcomes[name] += self._search(examples, run / name, f"search.checkpoint={head}")
        head = self._train(folder / "all", *settings, *self._settings, f"data.shards={self._shards}")
        return outcomes | {"hour": self._search(self._hour, folder / "all/hour", f"search.checkpoint={head}")}

    def _config(self, *settings: str) -> vidloci.Config:
        return vidloci.load_config(*self._settings, *settings, file="moments")

    def _train(self, run: Path, *settings: str) -> Path:
        if not (run / "head/README.md").exists():
            config = vidloci.load_config(
                *settings, f"train.out={run}", "train.wandb=disabled", file="moments"
            )
            vidloci.export_checkpoint(vidloci.train_tstar(config), run / "head")
        return run / "head"

    def _shards_without(self, videos: set[str], fold: int) -> Path:
        folder = self._out / f"shards-fold-{fold}"
        manifest = read_manifest(self._shards)
        kept = [
            name
            for name in manifest.train
            if read_episode(self._shards, name)[0].request.video.name not in videos
        ]
        write_manifest(folder, replace(manifest, train=kept))
        for file in (file for name in kept for file in self._shards.glob(f"{name}.*")):
            if not (folder / file.name).exists():
                (folder / file.name).hardlink_to(file)
        return folder

    def _search(self, examples: list[Example], run: Path, setting: str) -> Outcomes:
        questions = run.with_suffix(".jsonl")
        if not (run / "metrics.json").exists():
            write_questions(questions, examples)
            vidloci.Engine(vidloci.load_config(setting)).evaluate(questions, run, search_only=True)
        return [json.loads((run / "metrics.json").read_text())] * len(examples)


def _spliced(captions: Path, out: Path) -> list[Example]:
    data = DataConfig(source=str(captions), split="train", episode_s=SPLICED_S, validation_share=0)
    episodes, _ = plan_episodes(data, out)
    for episode in episodes:
        episode.ensure_video()
    return [example for episode in episodes for example in episode.examples]


def _fold(examples: list[Example], fold: int) -> list[Example]:
    videos = sorted({each.request.video for each in examples})[fold::FOLDS]
    return [each for each in examples if each.request.video in videos]


def _cells(outcomes: dict[str, Outcomes]) -> list[str]:
    measures = ("hit@1", "hit@8", "moment_iou")
    return [
        " / ".join(f"{fmean(each[name] for each in part):.1f}" for name in measures)
        for part in outcomes.values()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("out", "captions", "kitchens", "moments", "hour"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--variants", nargs="*", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    folded = {
        name: read_questions(getattr(arguments, name), DataConfig()) for name in ("kitchens", "moments")
    }
    study = Study(arguments.out, arguments.captions, folded, arguments.hour)
    print_row(["hit@1 / hit@8 / IoU", *folded, "hour"], header=True)
    print_row(["plain similarity", *_cells(study.plain())])
    for variant in arguments.variants:
        for seed in arguments.seeds:
            print_row([f"{variant}, seed {seed}", *_cells(study.trained(variant, seed))])


if __name__ == "__main__":
    main()
