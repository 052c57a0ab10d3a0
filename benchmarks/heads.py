"""Train the search's heads in several ways, with three seeds each, and measure them on unseen videos.

python benchmarks/heads.py OUT CAPTIONS_FOLDER KITCHENS.jsonl MOMENTS.jsonl HOUR.jsonl

The first three are trained on. The kitchens and the moments' videos are left out in turn, in folds, and the
hour is only ever searched. It resumes, and the runs share their shards and the reader's answers.
"""

import argparse
import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from measuring import print_row

import vidloci
from vidloci.core import DataConfig
from vidloci.data import Example, read_questions, write_questions
from vidloci.engine import Pipeline
from vidloci.evaluation import bootstrap_interval, hit_at_k, nearest_iou
from vidloci.training.tstar._episodes import plan_episodes
from vidloci.training.tstar._samples import read_episode, read_manifest, write_manifest

FOLDS = 3
SPLICED_S = 2600
SPLICED_FOR_DETECTOR_S = 1300
# The reader takes seconds for each new frame, so it is asked about one spliced video and two small kitchens.
REWARDED = {"train-000000", "P08", "P09"}
DESIGNED_ON = {"P01", "P03", "P08", "P09"}
Outcomes = dict[str, list[float]]
"""By question: hit@1, hit@8 and IoU, in percent."""


@dataclass(frozen=True)
class Arm:
    recipe: str
    source: str
    settings: tuple[str, ...] = ()
    against: str = "plain"


SCAN = ("search.method=tstar", "search.scan=true", "search.grid=4", "search.rounds=0", "grounding=text")
UNTRAINED = {"plain": ("search.scorer=similarity",), "uniform": ("search.method=uniform",), "detector": SCAN}
ARMS = {
    "start": Arm("tstar_captions", "rewarded", ("train.steps=1", "train.learning_rate=0")),
    "reader": Arm("tstar_captions", "rewarded", against="start"),
    "shuffled": Arm("tstar_captions", "rewarded", ("train.shuffle_rewards=true",), "start"),
    "spans": Arm("moments", "labelled"),
    "owl-paper": Arm("tstar_owl", "detected", ("train.loss=paper", "train.learning_rate=0.001"), "detector"),
    "owl": Arm("tstar_owl", "detected", against="detector"),
    "owl-shuffled": Arm("tstar_owl", "detected", ("train.shuffle_rewards=true",), "detector"),
}


class Study:
    def __init__(self, out: Path, captions: Path, folded: dict[str, list[Example]], hour: Path) -> None:
        self._out = out
        self._folded = folded
        self.sets = folded | {"hour": read_questions(hour, DataConfig())}
        self._captions = captions
        self._models = Pipeline(vidloci.load_config())
        self._shards = cache(self._make_shards)

    def untrained(self, name: str) -> Outcomes:
        sets = ["hour"] if name == "detector" else list(self.sets)
        examples = [each for part in sets for each in self.sets[part]]
        return self._search(examples, self._out / name / "searches.json", *UNTRAINED[name])

    def trained(self, name: str, seed: int) -> Outcomes:
        arm = ARMS[name]
        is_detector = arm.source == "detected"
        folds = [] if is_detector else range(FOLDS)
        parts = {
            f"fold-{fold}": [each for part in self._folded.values() for each in _fold(part, fold)]
            for fold in folds
        }
        outcomes = {}
        for part, examples in ({"all": self.sets["hour"]} | parts).items():
            shards = self._shards_without(self._shards(arm.recipe, arm.source), examples, part)
            run = self._out / f"{name}-{seed}" / (part if shards.name.endswith(part) else "all")
            if not (run / "head/README.md").exists():
                places = f"data.shards={shards}", f"train.out={run}", "train.wandb=disabled"
                config = vidloci.load_config(*arm.settings, *places, f"seed={seed}", file=arm.recipe)
                vidloci.export_checkpoint(vidloci.train_tstar(config), run / "head")
            settings = f"search.checkpoint={run / 'head'}", *SCAN * is_detector
            outcomes |= self._search(examples, run / f"{part}.json", *settings)
        return outcomes

    def _source(self, name: str) -> list[Example]:
        if name == "detected":
            return next(_spliced(self._captions, self._out / "short", SPLICED_FOR_DETECTOR_S))[0]
        episodes = list(_spliced(self._captions, self._out, SPLICED_S))
        labelled = [each for captions in zip(*episodes, strict=True) for part in captions for each in part]
        labelled += [each for part in self._folded.values() for each in part]
        return [each for each in labelled if name == "labelled" or each.request.video.stem in REWARDED]

    def _make_shards(self, recipe: str, source: str) -> Path:
        questions = self._out / f"{source}.jsonl"
        write_questions(questions, self._source(source))
        places = f"data.source={questions}", f"data.shards={self._out / f'shards-{source}'}"
        whole = "data.validation_share=0", "data.episode_s=0", "data.split=null"
        as_in_the_hour = ["index.min_step_s=5"] if source == "detected" else []
        return vidloci.make_shards(vidloci.load_config(*places, *whole, *as_in_the_hour, file=recipe))

    def _shards_without(self, shards: Path, left_out: list[Example], part: str) -> Path:
        videos = {each.request.video.name for each in left_out}
        manifest = read_manifest(shards)
        kept = [
            name for name in manifest.train if read_episode(shards, name)[0].request.video.name not in videos
        ]
        if kept == manifest.train:
            return shards
        folder = shards.with_name(f"{shards.name}-{part}")
        write_manifest(folder, replace(manifest, train=kept))
        for file in (file for name in kept for file in shards.glob(f"{name}.*")):
            if not (folder / file.name).exists():
                (folder / file.name).hardlink_to(file)
        return folder

    def _search(self, examples: list[Example], file: Path, *settings: str) -> Outcomes:
        if not file.exists():
            pipeline = Pipeline(
                vidloci.load_config(*settings, "tracks.text=never", "tracks.speech=never"), self._models
            )
            outcomes = {}
            for example in examples:
                found = pipeline.search(example.request, pipeline.collection(example.request))
                spans = example.labels.spans
                hits = [100.0 * hit_at_k([each.time_s for each in found.frames], spans, k) for k in (1, 8)]
                first = (found.moments[0].start_s, found.moments[0].end_s) if found.moments else None
                outcomes[example.id] = [*hits, 100 * nearest_iou(first, spans)]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(outcomes))
        return json.loads(file.read_text())


def _spliced(captions: Path, out: Path, seconds: float) -> Iterator[tuple[list[Example], list[Example]]]:
    """Splice the training clips. For each video, give the questions of first captions and of second ones."""
    data = DataConfig(str(captions / "captions.csv"), split="train", episode_s=seconds, validation_share=0)
    with (captions / "second_captions.csv").open(encoding="utf-8") as file:
        others = {row["video"]: row["caption"] for row in csv.DictReader(file)}
    for episode in plan_episodes(data, out)[0]:
        episode.ensure_video()
        second = [
            replace(example.with_request(question=caption), id=f"{example.id}-second")
            for source, example in zip(episode.sources, episode.examples, strict=True)
            if (caption := others.get(source.request.video.name))
        ]
        yield list(episode.examples), second


def _fold(examples: list[Example], fold: int) -> list[Example]:
    videos = sorted({each.request.video for each in examples})[fold::FOLDS]
    return [each for each in examples if each.request.video in videos]


def _row(study: Study, seeds: list[Outcomes], baseline: Outcomes) -> list[str]:
    """Average each question over the seeds, and pair it with the baseline's."""
    means = {key: np.mean([each[key] for each in seeds], 0) for key in seeds[0]}
    cells = []
    for examples in study.sets.values():
        rows = [means[each.id] for each in examples if each.id in means]
        cells.append(" / ".join(f"{value:.1f}" for value in np.mean(rows, 0)) if rows else "")
    untouched = [
        each.id for part in study.sets.values() for each in part if each.request.video.stem not in DESIGNED_ON
    ]
    cells.append(", ".join(f"{np.mean([row[:2] for row in each.values()]):.1f}" for each in seeds))
    for keys, columns in ((means, [0, 1]), (untouched, [0, 1]), (means, [1])):
        gains = np.array([(means[key] - baseline[key])[columns].mean() for key in keys if key in means])
        low, high = bootstrap_interval(gains)
        cells.append(f"{gains.mean():+.1f} ({low:+.1f} to {high:+.1f})")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("out", "captions", "kitchens", "moments", "hour"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--arms", nargs="+", choices=[*UNTRAINED, *ARMS], default=[*UNTRAINED, *ARMS])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    folded = {
        name: read_questions(getattr(arguments, name), DataConfig()) for name in ("kitchens", "moments")
    }
    study = Study(arguments.out, arguments.captions, folded, arguments.hour)

    def runs(name: str) -> list[Outcomes]:
        if name in UNTRAINED:
            return [study.untrained(name)]
        return [study.trained(name, seed) for seed in ([0] if name == "start" else arguments.seeds)]

    gains = ["Gain", "Gain on the videos that design never saw", "Gain in hit@8"]
    print_row(["hit@1 / hit@8 / IoU", *study.sets, "Score of each seed", *gains, "Over"], header=True)
    for name in arguments.arms:
        against = ARMS[name].against if name in ARMS else name
        print_row([name, *_row(study, runs(name), runs(against)[0]), against])


if __name__ == "__main__":
    main()
