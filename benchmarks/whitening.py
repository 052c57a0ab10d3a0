"""Fit the shipped zone embedding on videos with labelled visits.

python benchmarks/whitening.py FOLDER OUT

It shrinks the directions in which frames of one zone differ most, and the one that all frames share. OUT/all
is fitted on every video. OUT/NAME is fitted without that video, for measuring on it.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from labels import Label, adjusted_rand, labelled_videos
from measuring import print_row

import vidloci
from vidloci.core import Floats, PalaceConfig, write_export
from vidloci.palace.build import Projection, Sampling, label_zones
from vidloci.recording import Recordings

DIRECTIONS = 32
CENTRING = 0.7
AS_GOOD = 0.03  # in ARI. Of the cosines this near the best, the lowest wins, which makes the fewest zones
COSINES = np.arange(0.58, 0.75, 0.015).round(3)


@dataclass(frozen=True, eq=False)
class Labelled:
    times_s: Floats
    features: Floats
    zones: np.ndarray
    """Empty where a frame has no label."""


def read(recordings: Recordings, video: Path, labels: Label) -> Labelled:
    sampling = Sampling(recordings.open(video), recordings.config.palace.step_s)
    frames = range(0, len(sampling.times_s), 2)
    times_s = sampling.times_s[frames]
    zones = [next((v["zone"] for v in labels["visits"] if v["start"] <= t < v["end"]), "") for t in times_s]
    return Labelled(times_s, sampling.places(recordings.models.place_encoder, frames), np.array(zones))


def fit(videos: list[Labelled]) -> Projection:
    scatter = 0
    for video in videos:
        groups = [video.features[video.zones == zone] for zone in np.unique(video.zones) if zone]
        offsets = np.concatenate([group - group.mean(0) for group in groups])
        scatter += (
            offsets.T @ offsets / len(offsets) ** 0.5
        )  # a long video counts for more, though not in full
    spreads, axes = np.linalg.eigh(scatter)
    widest = axes[:, -DIRECTIONS:]
    unchanged = np.eye(len(axes))
    matrix = unchanged - widest * (1 - np.sqrt(spreads[-DIRECTIONS - 1] / spreads[-DIRECTIONS:])) @ widest.T
    shared = np.mean([video.features.mean(0) for video in videos], axis=0) @ matrix
    matrix -= CENTRING * np.outer(matrix @ shared, shared) / (shared @ shared)
    left, strengths, right = np.linalg.svd(matrix - unchanged)
    weights = {"down": (left * strengths)[:, : DIRECTIONS + 1], "up": right[: DIRECTIONS + 1]}
    return Projection({}, {name: np.ascontiguousarray(each, np.float32) for name, each in weights.items()})


def ari(video: Labelled, projection: Projection, cosine: float) -> float:
    found = label_zones(projection(video.features), video.times_s, None, PalaceConfig(same_place=cosine))
    return adjusted_rand([pair for pair in zip(video.zones, found, strict=True) if pair[0]])


def main(folder: Path, out: Path) -> None:
    recordings = Recordings(vidloci.Config())
    videos = {
        video.stem: read(recordings, video, labels) for video, labels in labelled_videos(folder).items()
    }
    without = {name: [other for other in videos if other != name] for name in [*videos, "all"]}
    fitted = {name: fit([videos[other] for other in others]) for name, others in without.items()}
    aris = {name: [ari(video, fitted[name], cosine) for cosine in COSINES] for name, video in videos.items()}
    print_row(["Left out", "Cosine", "ARI"], header=True)
    for name, others in without.items():
        means = np.mean([aris[other] for other in others], axis=0)
        best = int(np.argmax(means >= means.max() - AS_GOOD))
        trained_on = {"palace.place_model": recordings.models.place_encoder.model}
        described = {"trained_on": trained_on, "same_place": float(COSINES[best])}
        card = f"# A zone embedding for vidloci\n\nIt was fitted on {len(others)} videos.\n"
        write_export(out / name, "projection", described, fitted[name].weights, {"videos": others}, card)
        print_row([name, str(COSINES[best]), f"{aris[name][best]:.2f}" if name in aris else ""])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
