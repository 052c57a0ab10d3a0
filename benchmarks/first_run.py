"""Time a first search, answer and map beside another checkout's, each from an empty cache.

python benchmarks/first_run.py CLIP QUESTION OTHER_CHECKOUT [search|ask|map ...]

The models must have been downloaded. Their conversions are part of what is timed.
"""

import os
import sys
import tempfile
from pathlib import Path

from measuring import Process, print_row, run_vidloci


def from_empty_cache(checkout: Path, command: str, clip: str, question: str) -> Process:
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"VIDLOCI_CACHE": cache, "PYTHONPATH": str(checkout.resolve() / "src")}
        rest = ["-o", Path(cache, "palace.json")] if command == "map" else [question]
        return run_vidloci(command, clip, *rest)


def main(clip: str, question: str, other: str, *commands: str) -> None:
    print_row(["Command", "This, s", "The other, s", "Speed"], header=True)
    for command in commands or ("search", "ask", "map"):
        ours, theirs = (
            from_empty_cache(checkout, command, clip, question).seconds
            for checkout in (Path(__file__).parents[1], Path(other))
        )
        print_row([command, ours, theirs, f"{theirs / ours:.1f}x"])


if __name__ == "__main__":
    main(*sys.argv[1:])
