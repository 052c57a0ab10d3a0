"""Zone ARI of folders that are each mapped as one palace, with a fold's embedding and with none.

python benchmarks/together.py FOLDERS LABELLED FOLDS [KEY=VALUE]...

FOLDERS/NAME holds the recordings that LABELLED/NAME.mp4 joins. FOLDS is what folds.py wrote.
"""

import sys
from pathlib import Path
from statistics import fmean

from labels import labelled_videos, score
from measuring import print_row

import vidloci


def main(folders: Path, labelled: Path, folds: Path, settings: list[str]) -> None:
    print_row(["Embedding", "Mean", "Each folder"], header=True)
    for name in ("learned", "frozen"):
        figures = []
        for video, labels in labelled_videos(labelled).items():
            checkpoint = name if name == "frozen" else folds / "zones" / video.stem
            engine = vidloci.Engine(vidloci.load_config(f"palace.checkpoint={checkpoint}", *settings))
            figures.append(score(labels, engine.map_together(folders / video.stem))["ARI"])
        print_row([name, f"{fmean(figures):.2f}", " ".join(f"{each:.2f}" for each in figures)])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), sys.argv[4:])
