"""Search a folder for each of its labelled actions, with a few close looks, with none, and with all.

python benchmarks/folder.py FOLDER

FOLDER has a `labels.jsonl`, with each action's `video`, `start`, `end`, `text` and `visible`.
"""

import json
import sys
from pathlib import Path

import numpy as np
from measuring import print_row

import vidloci

ARMS = {"The default": [], "No close looks": ["search.rounds=0"], "All close looks": ["search.rounds=2"]}


def hits(engine: vidloci.Engine, folder: Path, label: dict) -> tuple[bool, bool]:
    inside = [
        Path(frame.video) == folder / label["video"] and label["start"] <= frame.time_s <= label["end"]
        for frame in engine.search(folder, label["text"]).frames
    ]
    return inside[0], any(inside)


def main(folder: Path) -> None:
    labels = map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
    visible = [label for label in labels if label["visible"]]
    print_row(["Search", "Queries", "hit@1", "hit@8"], header=True)
    for name, settings in ARMS.items():
        engine = vidloci.Engine(vidloci.load_config("tracks.speech=never", "tracks.text=never", *settings))
        shares = np.mean([hits(engine, folder, label) for label in visible], axis=0)
        print_row([name, len(visible), *(100 * shares).tolist()])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
