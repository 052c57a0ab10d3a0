"""Accuracy against time as search.effort rises.

python benchmarks/effort.py QUESTIONS.jsonl docs/effort.png
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from measuring import cold_cache, print_row, run_vidloci, warm_up

import vidloci
from vidloci.core import DataConfig
from vidloci.data import read_questions

EFFORTS = (0.25, 0.5, 1, 2)


def main(path: Path, plot: Path) -> None:
    question, rows = read_questions(path, DataConfig())[0], []
    warm_up()
    print_row(["Effort", "First question, s", "hit@1", "hit@8"], header=True)
    for effort in EFFORTS:
        with cold_cache() as folder:
            first = run_vidloci(
                "search", question.request.video, question.request.question, f"search.effort={effort}"
            )
            engine = vidloci.Engine(vidloci.load_config(f"search.effort={effort}"))
            metrics = engine.evaluate(path, folder / "run", search_only=True)
        rows.append((f"{effort:g}", first.seconds, metrics["hit@1"], metrics["hit@8"]))
        print_row(rows[-1])

    efforts, seconds, *hits = zip(*rows, strict=True)
    axes = (figure := Figure((6, 3.4), layout="constrained")).subplots()
    for name, values in zip(("hit@1", "hit@8"), hits, strict=True):
        axes.plot(seconds, values, "o-", label=name)
    for effort, point in zip(efforts, zip(seconds, hits[1], strict=True), strict=True):
        axes.annotate(f"effort {effort}", point, (0, 7), textcoords="offset points", ha="center")
    axes.set(
        xlabel="Seconds to the first result",
        ylabel="% of questions",
        xlim=(0, 1.1 * max(seconds)),
        ylim=(0, 100),
    )
    axes.legend(loc="lower right")
    figure.savefig(plot, dpi=110)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
