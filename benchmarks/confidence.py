"""Does a search doubt what is not there, and only that?

python benchmarks/confidence.py QUESTIONS.jsonl VIDEOS

Questions of the category `absent` ask for what is not there. One with no `video` is about all of the folder.
"""

import json
import sys
from pathlib import Path

import numpy as np
from measuring import print_row

import vidloci


def main(path: Path, videos: Path) -> None:
    engine = vidloci.Engine(vidloci.load_config("search.rounds=0"))  # The confidence reads only the index.
    rows = list(map(json.loads, path.read_text("utf-8").splitlines()))
    results = [engine.search(videos / row.get("video", ""), row["question"]) for row in rows]
    is_absent = np.array([row["category"] == "absent" for row in rows])
    is_doubted = np.array([found.is_doubtful for found in results])
    print_row(["Things", "Searches", "Doubted"], header=True)
    for name, own in (("Present", ~is_absent), ("Absent", is_absent)):
        print_row([name, own.sum(), is_doubted[own].sum()])
    confidences = np.array([found.confidence for found in results], float)
    print(
        f"\nArea under the ROC curve: {(confidences[~is_absent, None] > confidences[is_absent]).mean():.2f}"
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
