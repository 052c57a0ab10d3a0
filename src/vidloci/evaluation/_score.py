"""Score saved predictions, or load their frames."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vidloci.core import AnyPath, Config, Cost, overridden
from vidloci.data import Example, choose_subset, read_with_rows
from vidloci.evaluation._grading import MISSING, grade
from vidloci.evaluation._metrics import summarise
from vidloci.evaluation._predictions import read_predictions
from vidloci.evaluation._records import RUN, Record, run_settings
from vidloci.models import parse_choice
from vidloci.search import Keyframe, SearchResult


def score(
    questions: AnyPath,
    predictions: AnyPath,
    config: Config | None = None,
    *,
    spans: AnyPath | None = None,
    reparse: bool = False,
    overrides: Sequence[str] = (),
) -> dict[str, Any]:
    """The figures of `metrics.json`, with no model call. A question with no prediction counts as wrong.

    `spans` is NExT-GQA's second file. `reparse` reads each saved reply afresh.
    `overrides`, such as "search.k=8", are applied after a run's own settings.
    """
    config = overridden(_as_it_was_run(config or Config(), Path(predictions)), *overrides)
    asked, records = load_predictions(questions, predictions, config)
    for name, record in (load_predictions(questions, spans, config)[1] if spans else {}).items():
        records[name] = records.get(name, MISSING) | {"span": record.get("span")}
    for question in asked if reparse else ():
        record = records.get(question.id, {})
        if question.request.options and record.get("model") and not record.get("probabilities"):
            choice = parse_choice(record.get("reply", ""), question.request.options)
            record |= {"choice": choice, "status": "unparsed" if choice is None else "ok"}
    answered = any("reply" in each or each["status"] == "unparsed" for each in records.values())
    answered = answered or all(each["status"] == "failed" for each in records.values())
    return summarise(asked, grade(asked, records, config, answered), config)


def _as_it_was_run(config: Config, folder: Path) -> Config:
    """A run's own K and choice of questions stand in for the defaults."""
    if not (folder / RUN).exists():
        return config
    saved = run_settings(folder)
    for group, key in (("search", "k"), ("data", "subset"), ("data", "split"), ("data", "benchmark")):
        if getattr(part := getattr(config, group), key) == getattr(type(part), key):
            config = replace(config, **{group: replace(part, **{key: saved[group][key]})})
    return config


def load_keyframes(
    questions: AnyPath, predictions: AnyPath, config: Config | None = None
) -> dict[str, SearchResult]:
    """By question id: the frames in a run, or in any keyframe file that `score` reads."""
    asked, records = load_predictions(questions, predictions, config or Config())
    return {
        each.id: SearchResult(
            tuple(Keyframe(str(each.request.video), **frame) for frame in record["frames"]),
            Cost(),
            record.get("confidence"),
            relation=record.get("relation"),
        )
        for each in asked
        if (record := records.get(each.id)) and record["frames"]
    }


def load_predictions(
    questions: AnyPath, predictions: AnyPath, config: Config
) -> tuple[list[Example], dict[str, Record]]:
    whole = [example for example, _ in read_with_rows(Path(questions), config.data)]
    asked = choose_subset(whole, Path(questions), config.data)
    return asked, read_predictions(Path(predictions), whole, config.data, asked)
