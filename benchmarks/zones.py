"""Zone ARI of each way to find zones, or the share in the largest zone for a video of one place.

python benchmarks/zones.py FOLDER [KEY=VALUE]...

Each setting is one more row, as in `palace.zones=paper` or `palace.checkpoint=my-zones`.
"""

import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

import numpy as np
from labels import Label, labelled_seconds, labelled_videos, poses_of
from measuring import print_row

import vidloci
from vidloci.evaluation import adjusted_rand
from vidloci.palace.build import Sampling, find_zones
from vidloci.recording import Recordings


def measure(recordings: Recordings, video: Path, labels: Label) -> float:
    config = recordings.config
    sampling = Sampling(recordings.open(video, poses=poses_of(video)), config.palace.step_s)
    zones, _ = find_zones(
        sampling, sampling.poses(config.poses), config.palace, recordings.models.place_encoder
    )
    pairs = [
        (zone, int(zones[np.searchsorted(sampling.edges_s[1:-1], second, "right")]))
        for second, zone in labelled_seconds(labels)
    ]
    if len({zone for zone, _ in pairs}) == 1:
        return max(Counter(pairs).values()) / len(pairs)
    return adjusted_rand(pairs)


def main(folder: Path, settings: list[str]) -> None:
    print_row(["Zones", "Mean", "Each video"], header=True)
    for setting in ["palace.zones=auto", *settings]:
        recordings = Recordings(vidloci.load_config(setting))
        figures = [measure(recordings, *each) for each in labelled_videos(folder).items()]
        print_row([setting, f"{fmean(figures):.2f}", " ".join(f"{each:.2f}" for each in figures)])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
