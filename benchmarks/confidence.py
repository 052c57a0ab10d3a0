"""Is the confidence calibrated? Each question is put to its own video, and to one without its answer.

python benchmarks/confidence.py QUESTIONS.jsonl OTHER_VIDEO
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


def main(path: Path, other: Path) -> None:
    engine, questions = vidloci.Engine(), read_questions(path, DataConfig())
    present = np.array(
        [engine.search(each.request.video, each.request.question).confidence for each in questions]
    )
    absent = np.array([engine.search(other, each.request.question).confidence for each in questions])
    print_row(["Confidence", "Answer present", "Answer absent"], header=True)
    for low, high in pairwise(EDGES):
        print_row(
            [
                f"{low:.0%} to {high:.0%}",
                *(((each > low) & (each <= high)).sum() for each in (present, absent)),
            ]
        )
    print(f"\nArea under the ROC curve: {(present[:, None] > absent).mean():.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
