"""Time mapping a video alone, and adding it to a large palace, as whole processes with a cold cache.

python benchmarks/growing.py VIDEO FOLDER PALACE [OTHER_SOURCE]

PALACE is that of FOLDER, from `vidloci map --together`. OTHER_SOURCE is the `src` of another checkout, which
maps the video too.
"""

import os
import shutil
import sys
from pathlib import Path

from measuring import cold_cache, print_row, run_vidloci


def main(video: Path, folder: Path, palace: Path, other: Path | None = None) -> None:
    seconds = {}
    with cold_cache() as scratch:
        seconds["Alone"] = run_vidloci("map", video, "-o", scratch / "alone.json").seconds
    with cold_cache() as scratch:
        videos = shutil.copytree(folder, scratch / "folder", symlinks=True)
        shutil.copy(video, videos)
        grown = shutil.copy(palace, scratch)
        seconds["Added to the palace"] = run_vidloci("map", videos, "--together", "-o", grown).seconds
    if other:
        with cold_cache() as scratch:
            os.environ["PYTHONPATH"] = str(other)
            seconds["Alone, by the other checkout"] = run_vidloci(
                "map", video, "-o", scratch / "a.json"
            ).seconds
    print_row(["Mapping", "Seconds", "Ratio"], header=True)
    for name, own in seconds.items():
        print_row([name, own, f"{own / seconds['Alone']:.2f}"])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
