"""Fit checkpoints/answers, which turns the signs for an answer into the chance that it is right.

python benchmarks/answers.py collect QUESTIONS SIGNS.jsonl
python benchmarks/answers.py fit SCORER.py SIGNS.jsonl...

`collect` asks each question with declining switched off, and resumes. `fit` marks the answers with the
scorer's `is_right`, prints how models fitted on the other videos do on each one, and writes the checkpoint.
"""

import json
import runpy
import sys
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import vidloci
from vidloci.core import write_json
from vidloci.qa._chances import Calibration, calibration

OUT = Path(__file__).parents[1] / "checkpoints/answers/config.json"
PRESENCE = {
    "seen": ["search", "standing", "sight"],
    "searched": ["search"],
    "worded": ["search", "missing"],
}
CLAIMS = {
    "time": ["clarity", "lead", "rise"],
    "length": ["clarity", "rise"],
    "count": ["rise"],
    "order": ["apart", "clarity"],
    "quote": ["search", "clarity"],
    "reading": ["certainty", "sight", "colour", "number", "beside", "thing", "standing"],
    "choice": ["certainty"],
}
LEAST_EXAMPLES = 5  # a kind of claim with fewer keeps the weights that it has
PENALTY = 1.0  # on the weights of standardised signs, since each model has only tens of examples


def collect(questions: Path, out: Path) -> None:
    weighed = []
    Calibration.chance = lambda _, kind, signs: weighed.append((kind, signs)) or 1.0
    engine = vidloci.Engine()
    done = {row["id"] for row in read(out)} if out.exists() else set()
    for row in read(questions):
        if row["id"] not in done:
            weighed.clear()
            answer = engine.ask(questions.parent / row["video"], row["question"], row.get("options", ()))
            given = {
                "said": answer.answer,
                "choice": answer.choice,
                "status": answer.status,
                "signs": weighed,
            }
            given["first_s"] = answer.search.frames[0].time_s if answer.search.frames else None
            with out.open("a") as file:
                print(json.dumps(row | given), file=file)


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def logistic(examples: list[tuple[dict, bool]], names: list[str]) -> dict[str, float]:
    signs = np.array([[each[name] for name in names] for each, _ in examples]).reshape(-1, len(names))
    sides = np.array([1 if is_true else -1 for _, is_true in examples])
    centre = signs.mean(0) if examples else np.zeros(len(names))
    spread = signs.std(0) + 0.1 if examples else np.ones(len(names))

    def loss(weights: np.ndarray) -> float:
        log_odds = (signs - centre) / spread @ weights[1:] + weights[0]
        return np.logaddexp(0, -sides * log_odds).sum() + PENALTY * (
            weights[1:] @ weights[1:] + weights[0] ** 2 / 4
        )

    offset, *weights = minimize(loss, np.zeros(len(names) + 1)).x
    weights = np.array(weights) / spread
    return dict(
        zip([*names, "offset"], np.append(weights, offset - weights @ centre).round(3).tolist(), strict=True)
    )


def fitted(rows: list[dict]) -> Calibration:
    present = [(kind, signs, row["category"] != "absent") for row in rows for kind, signs in row["signs"]]
    # A search's own confidence is weighed alone only for the few questions that name no thing.
    present += [("searched", signs, is_there) for kind, signs, is_there in present if kind == "seen"]
    right = [(*each, row["right"]) for row in rows if row["category"] != "absent" for each in row["signs"]]
    weights = {
        kind: logistic([(signs, truth) for each, signs, truth in examples if each == kind], names)
        for models, examples in ((PRESENCE, present), (CLAIMS, right))
        for kind, names in models.items()
        if sum(each == kind for each, *_ in examples) >= LEAST_EXAMPLES
    }
    return replace(calibration(), weights=calibration().weights | weights)


def chance_of(row: dict, model: Calibration) -> float:
    """As the product works it out, or 0 if it would find the things absent."""
    chances = [(kind, model.chance(kind, signs)) for kind, signs in row["signs"]]
    presence = min((chance for kind, chance in chances if kind in PRESENCE), default=1)
    if row["status"] != "ok" or presence < model.least_presence:
        return 0
    return presence * np.prod([chance for kind, chance in chances if kind in CLAIMS])


def fit(scorer: Path, files: list[Path]) -> None:
    is_right = runpy.run_path(str(scorer))["is_right"]
    rows = [row for file in files for row in read(file)]
    for row in rows:
        if row.get("category") == "quote":  # its label says when, and not what a reader should answer
            row["signs"] = [each for each in row["signs"] if each[0] != "reading"]
        if "options" in row:
            row["right"] = row["choice"] == row["answer"]
        elif row["category"] == "quote":
            row["right"] = any(start - 5 <= (row["first_s"] or 0) <= end + 5 for start, end in row["spans"])
        else:
            row["right"] = row["category"] != "absent" and is_right(row, row["said"].lower())
    folds = {video: place % 7 for place, video in enumerate(sorted({row["video"] for row in rows}))}
    for place, row in enumerate(rows):  # there is only one talk, so its questions are shared among the folds
        row["fold"] = place % 7 if any(kind == "worded" for kind, _ in row["signs"]) else folds[row["video"]]
    models = [fitted([row for row in rows if row["fold"] != fold]) for fold in range(7)]
    marks = Counter()
    for row in (each for each in rows if "options" not in each):
        chance = chance_of(row, models[row["fold"]])
        is_given = chance >= vidloci.Config().qa.least_confidence
        mark = ("right" if row["right"] else "wrong") if is_given else "declined"
        marks["absent" if row["category"] == "absent" else "answerable", mark] += 1
        if is_given:
            marks[
                f"given at {'70% or more' if chance >= 0.7 else '50% to 70%' if chance >= 0.5 else 'less'}",
                mark,
            ] += 1
    for (group, mark), count in sorted(marks.items()):
        print(f"{group}: {count} {mark}")
    fitted_on = f"{len(rows)} model-labelled questions; see docs/results.md"
    write_json(OUT, {"format_version": 1, "fitted_on": fitted_on, "calibration": asdict(fitted(rows))})


if __name__ == "__main__":
    command, first, *others = sys.argv[1:]
    if command == "collect":
        collect(Path(first), Path(*others))
    else:
        fit(Path(first), list(map(Path, others)))
