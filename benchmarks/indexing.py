"""Time the indexing of pictures, beside another checkout's, as whole processes with a cold cache.

python benchmarks/indexing.py VIDEO_OR_FOLDER OTHER_CHECKOUT
"""

import os
import sys
from pathlib import Path

from measuring import cold_cache, print_row, run_python, run_vidloci

PICTURES_ONLY = ("tracks.speech=never", "tracks.text=never")
CONVERT = "import vidloci, vidloci.models as m; m.Models(vidloci.Config()).encoder.identity"


def main(video: Path, other: Path) -> None:
    seconds = {}
    for name, checkout in {"The other": other, "This": Path(__file__).parents[1]}.items():
        os.environ["PYTHONPATH"] = str(checkout.resolve() / "src")
        run_python("-c", CONVERT)
        with cold_cache():
            seconds[name] = run_vidloci("index", video, *PICTURES_ONLY).seconds
    print_row(["Checkout", "Seconds", "Speed"], header=True)
    for name, taken in seconds.items():
        print_row([name, taken, f"{seconds['The other'] / taken:.2f}x"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
