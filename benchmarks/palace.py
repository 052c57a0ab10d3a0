"""Zones, things and verbs, on labelled videos.

python benchmarks/palace.py FOLDER OUT [KEY=VALUE]...

A palace that is already in OUT is scored as it is, so that each video can be mapped with weights that never
saw it. `benchmarks/scale.py map` times mapping.
"""

import sys
from pathlib import Path
from statistics import fmean

from labels import labelled_videos, poses_of, score
from measuring import print_row

import vidloci

POOLED = {"Pooled precision": ("True", "Claimed"), "Verbs that are right": ("Verbs right", "Verbs")}


def main(folder: Path, out: Path, settings: list[str]) -> None:
    engine = vidloci.Engine(vidloci.load_config(*settings))
    rows = {}
    for video, labels in labelled_videos(folder).items():
        path = out / f"{video.stem}.json"
        if not path.exists():
            engine.map(video, poses=poses_of(video), out=path)
        palace = vidloci.Palace.load(path)
        rows[video.stem] = {"Zones": len(palace.zones), **score(labels, palace)}
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    rows["mean"] = {name: fmean(row[name] for row in rows.values() if name in row) for name in columns}
    print_row(["Video", *columns], header=True)
    for video, row in rows.items():
        print_row([video, *(f"{row[name]:.3g}" if name in row else "" for name in columns)])
    for measure, (right, given) in POOLED.items():
        if rows["mean"].get(given):
            print(f"{measure}: {100 * rows['mean'][right] / rows['mean'][given]:.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
