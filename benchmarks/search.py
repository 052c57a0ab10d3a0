"""Every search method's accuracy and cost on one long video, beside the usual recipe and two limits.

python benchmarks/search.py QUESTIONS.jsonl
"""

import argparse
import json
import statistics
from pathlib import Path

from measuring import cold_cache, print_row, run_python, run_vidloci, warm_up

from vidloci.core import DataConfig
from vidloci.data import Example, read_questions

METHODS = {
    "auto": [],
    "auto, no rounds": ["search.rounds=0"],
    "topk": ["search.method=topk"],
    "uniform": ["search.method=uniform"],
    "tstar": ["search.method=tstar"],
    "retrieval, 8 x 8": ["search.method=retrieval", "search.grid=8"],
}
SLOW = ("tstar", "retrieval, 8 x 8")
LATER_QUESTIONS = 3


def measure(name: str, path: Path, questions: list[Example], slow_limit: int, recipe_s: float) -> None:
    def timed(seconds: float) -> str:
        return f"{seconds:.3g} ({recipe_s / seconds:,.0f}x)"

    settings, slow = METHODS[name], name in SLOW
    with cold_cache() as folder:
        # The slow methods keep nothing between questions, so their first is like any other.
        first, *later = (
            run_vidloci("search", each.request.video, each.request.question, "--json", *settings)
            for each in questions[-1 if slow else -1 - LATER_QUESTIONS :]
        )
        limit = slow_limit if slow else len(questions)
        run_vidloci("eval", path, "--out", folder / "run", "--search-only", "--limit", limit, *settings)
        metrics = json.loads((folder / "run/metrics.json").read_text())
        records = map(json.loads, (folder / "run/records.jsonl").read_text().splitlines())
        loaded_s = statistics.median(record["cost"]["seconds"] for record in records)
    later_s = statistics.median(each.seconds for each in later or [first])
    decoded = json.loads(first.output)["cost"]["frames_decoded"]
    quality = [name, metrics["questions"], metrics["hit@1"], metrics["hit@8"]]
    print_row(
        [*quality, timed(first.seconds), timed(later_s), timed(loaded_s), round(first.peak_mb), decoded]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--slow-limit", type=int, default=8, help="questions for tstar and retrieval")
    parser.add_argument("--recipe-seconds", type=int, default=192, help="of video; the rest is extrapolated")
    arguments = parser.parse_args()
    questions = read_questions(arguments.questions, DataConfig())

    warm_up()
    recipe = run_python(
        Path(__file__).with_name("recipe.py"), questions[0].request.video, arguments.recipe_seconds
    )
    report = json.loads(recipe.output)
    recipe_s = recipe.seconds + report["unmeasured_s"]
    seconds = ["First question, s", "Later question, s", "Models loaded, s"]
    print_row(["Method", "Questions", "hit@1", "hit@8", *seconds, "Peak MB", "Frames decoded"], header=True)
    print_row(
        [
            "usual recipe",
            "",
            "",
            "",
            round(recipe_s),
            "",
            "",
            round(recipe.peak_mb),
            f"{report['frames']} or more",
        ]
    )
    for name in arguments.methods:
        measure(name, arguments.questions, questions, arguments.slow_limit, recipe_s)
    limits = json.loads(run_python(Path(__file__).with_name("limits.py"), questions[0].request.video).output)
    peaks = f"{limits['float32'] / 1e9:.0f} in float32 and {limits['int8'] / 1e9:.0f} in 8 bits"
    print_row(["decoding alone", "", "", "", limits["decoding_s"], "", "", "", ""])
    print_row(["arithmetic alone", "", "", "", limits["first_s"], limits["later_s"], "", "", ""])
    print(f"\nThe processor's peak, in billions of operations a second, is {peaks}.")


if __name__ == "__main__":
    main()
