"""Train the action head on labelled videos, and map each with weights that never saw it.

python benchmarks/folds.py FOLDER ZONES OUT [KEY=VALUE]...

ZONES is what whitening.py wrote. OUT/palaces gets the palaces, for palace.py to score. OUT/all is the head
that was trained on every video.
"""

import csv
import sys
from pathlib import Path

from labels import Label, labelled_videos

import vidloci

FOLDS = 6


def write_narrations(videos: dict[Path, Label], path: Path) -> None:
    """Each labelled stretch is a row, with its verb and every name of each thing in hand."""
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["video", "start", "end", "sentence", "things"])
        for video, labels in videos.items():
            verbs = {(each["start"], each["end"]): each["verb"] for each in labels["actions"]}
            things: dict[tuple[float, float], list[str]] = {}
            for each in labels["interactions"]:
                things.setdefault((each["start"], each["end"]), []).extend(each["names"])
            for span, names in things.items():
                rows.writerow([video.name, *span, verbs.get(span, "unknown"), ";".join(names)])


def train(folder: Path, videos: dict[Path, Label], out: Path, settings: list[str]) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    source = out / "narrations.csv"
    write_narrations(videos, source)
    places = f"data.source={source}", f"data.videos={folder}", f"train.out={out / 'run'}"
    config = vidloci.load_config(*places, "train.save_every=300", *settings)
    return vidloci.export_checkpoint(vidloci.train_actions(config), out / "head")


def main(folder: Path, zones: Path, out: Path, settings: list[str]) -> None:
    videos = labelled_videos(folder)
    (out / "palaces").mkdir(parents=True, exist_ok=True)
    for fold in range(FOLDS):
        left_out = list(videos)[fold::FOLDS]
        others = {video: labels for video, labels in videos.items() if video not in left_out}
        head = train(folder, others, out / f"fold-{fold}", settings)
        for video in left_out:
            unseen = f"palace.actions={head}", f"palace.checkpoint={zones / video.stem}"
            engine = vidloci.Engine(vidloci.load_config(*unseen, *settings))
            engine.map(video, out=out / "palaces" / f"{video.stem}.json")
    train(folder, videos, out / "all", settings)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
