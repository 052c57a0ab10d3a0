"""Map each labelled video with an action head and a zone embedding that never saw it.

python benchmarks/folds.py FOLDER OUT [KEY=VALUE]...

OUT/palaces gets the palaces, for palace.py to score. Run again, it goes on where it stopped.
"""

import csv
import sys
from pathlib import Path

from labels import Label, labelled_videos

import vidloci
from vidloci.core import write_export
from vidloci.data import describe_frame_shards
from vidloci.training.zones._whitening import fit_in_folds, read_walk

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
    shards = f"data.shards={out.parent / 'shards'}"
    config = vidloci.load_config(*places, shards, "train.save_every=300", *settings)
    return vidloci.export_checkpoint(vidloci.train_actions(config), out / "head")


def export_embeddings(folder: Path, out: Path, settings: list[str]) -> None:
    """Write the embeddings by which `vidloci train zones` measures itself, under their videos' names."""
    config = vidloci.load_config(f"data.source={folder}", f"data.shards={out / 'frames'}", *settings)
    described = describe_frame_shards(vidloci.make_zone_shards(config))
    walks = {read_walk(shard, each): Path(each["video"]).stem for shard, each in described.items()}
    trained_on = {"palace.place_model": config.palace.place_model}
    for walk, fitted in fit_in_folds(list(walks), trained_on, config.train.zones.rank)[1].items():
        about = {"trained_on": trained_on, "same_place": fitted.same_place}
        write_export(out / "zones" / walks[walk], "projection", about, fitted.weights, {}, "One fold.\n")


def main(folder: Path, out: Path, settings: list[str]) -> None:
    videos = labelled_videos(folder)
    if not (out / "zones").exists():
        export_embeddings(folder, out, settings)
    for fold in range(FOLDS):
        left_out = list(videos)[fold::FOLDS]
        others = {video: labels for video, labels in videos.items() if video not in left_out}
        head = train(folder, others, out / f"fold-{fold}", settings)
        for video in left_out:
            unseen = f"palace.actions={head}", f"palace.checkpoint={out / 'zones' / video.stem}"
            engine = vidloci.Engine(vidloci.load_config(*unseen, *settings))
            engine.map(video, out=out / "palaces" / f"{video.stem}.json")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
