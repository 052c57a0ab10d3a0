"""Zone ARI of each way to find zones. The learned projection is trained on the other half of the videos.

python benchmarks/zones.py FOLDER OUT
"""

import sys
from pathlib import Path
from statistics import fmean

import numpy as np
from labels import labelled_videos, poses_of, zone_ari
from measuring import print_row

import vidloci
from vidloci.models import Models
from vidloci.palace.build import Sampling, label_zones, place_features


def measure(video: Path, visits: list[dict], setting: str) -> float:
    config = vidloci.load_config(setting)
    recording = Sampling(
        vidloci.Engine(config).library.open(video, poses=poses_of(video)), config.palace.step_s
    )
    features = place_features(recording, config.palace, Models(config))
    poses = recording.poses(config.poses)
    labels = label_zones(features, recording.times_s, poses, config.palace)
    return zone_ari(visits, lambda second: labels[np.searchsorted(recording.edges_s[1:-1], second, "right")])


def train(videos: list[Path], folder: Path) -> Path:
    (source := folder / "videos").mkdir(parents=True, exist_ok=True)
    for file in filter(None, [*videos, *map(poses_of, videos)]):
        if not (source / file.name).exists():
            (source / file.name).symlink_to(file.resolve())
    config = vidloci.load_config(f"data.source={source}", f"train.out={folder}", "data.validation_share=0")
    return vidloci.export_checkpoint(vidloci.train_zones(config), folder / "projection")


def main(folder: Path, out: Path) -> None:
    labels = labelled_videos(folder)
    videos = list(labels)
    learned = [train(videos[1 - half :: 2], out / f"half-{half}") for half in (0, 1)]
    ways = {name: [f"palace.zones={name}"] * 2 for name in ("auto", "paper", "time")}
    ways["auto, learned projection"] = [f"palace.checkpoint={path}" for path in learned]
    print_row(["Zones", "Mean ARI", "Each video"], header=True)
    for name, settings in ways.items():
        aris = [measure(video, labels[video]["visits"], settings[n % 2]) for n, video in enumerate(videos)]
        print_row([name, f"{fmean(aris):.3f}", " ".join(f"{ari:.2f}" for ari in aris)])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
