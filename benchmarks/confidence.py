"""Does the confidence tell what a video shows from what it does not?

python benchmarks/confidence.py QUESTIONS.jsonl

Questions of the category `absent` ask about something that is not in their video.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from measuring import print_row

import vidloci
from vidloci.core import DataConfig
from vidloci.data import read_questions

EDGES = (0, 0.2, 0.4, 0.6, 0.8, 1)


def main(path: Path) -> None:
    engine = vidloci.Engine(vidloci.load_config("search.rounds=0"))  # the confidence reads only the index
    examples = read_questions(path, DataConfig())
    confidences = np.array(
        [engine.search(each.request.video, each.request.question).confidence for each in examples]
    )
    is_absent = np.array([each.labels.category == "absent" for each in examples])
    present = confidences[~is_absent]
    absent = confidences[is_absent]
    print_row(["Confidence", "Present", "Absent"], header=True)
    for low, high in pairwise(EDGES):
        counts = [((each > low) & (each <= high)).sum() for each in (present, absent)]
        print_row([f"{low:.0%} to {high:.0%}", *counts])
    print(f"\nArea under the ROC curve: {(present[:, None] > absent).mean():.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
