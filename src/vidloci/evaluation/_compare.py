"""Finished runs side by side, with paired intervals."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from vidloci.core import (
    AnyPath,
    Floats,
    VidlociError,
    changed_settings,
    read_text,
    read_versioned_json,
    setting_in,
)
from vidloci.evaluation._breakdowns import mean_of, official, scale_of
from vidloci.evaluation._grading import Graded
from vidloci.evaluation._records import FORMAT_VERSION, METRICS, SCORES, result_changes, run_settings
from vidloci.evaluation._statistics import bootstrap_interval, correlations
from vidloci.evaluation._table import Estimate, Table

_COSTS = {
    "Seconds": "seconds",
    "Captions": "captions",
    "Model calls": "reader_calls",
    "Tokens": "prompt_tokens",
}
# Each can explain a gain whatever the method.
_CONFOUNDERS = (
    "search.k",
    "search.subtitles",
    "reader.",
    "llm.",
    "captioner.",
    "grounding",
    "qa.context_tokens",
    "eval.",
    "judge.",
)
# Settings that change only how a measure is scored.
_SCORING = {"eval.tolerance_s": "temporal_f1", "eval.ssim": "visual_recall", "judge.model": "judge"}
_SEARCH_MEASURES = tuple(
    f"{k}_{n}" for k in ("temporal", "visual", "semantic") for n in ("precision", "recall", "f1")
)


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: dict[str, Any]
    benchmark: str | None
    graded: dict[str, Graded]

    @classmethod
    def load(cls, folder: Path) -> "Run":
        if not (folder / METRICS).exists() or not (folder / SCORES).exists():
            raise VidlociError(f"{folder}: not a finished run; `vidloci eval` finishes or resumes one")
        try:
            lines = map(json.loads, read_text(folder / SCORES).splitlines())
            graded = {line["id"]: Graded(*(line[field.name] for field in fields(Graded))) for line in lines}
        except (ValueError, KeyError, TypeError) as error:
            raise VidlociError(
                f"{folder / SCORES}: damaged; the same `vidloci eval` writes it again"
            ) from error
        metrics = read_versioned_json(folder / METRICS, FORMAT_VERSION)
        return cls(folder, run_settings(folder), metrics["benchmark"], graded)

    def setting(self, key: str) -> Any:
        return setting_in(self.settings, key)

    @property
    def measures(self) -> set[str]:
        return {name for each in self.graded.values() for name in each.measures}

    def differences(self, other: "Run") -> list[str]:
        changed, shared = changed_settings(self.settings, other.settings), self.measures & other.measures
        scoring = [key for key in changed if _SCORING.get(key) in shared]
        return [key for key in result_changes(self.settings, other.settings) if key != "seed"] + scoring


def compare(*runs: AnyPath, measure: str | None = None) -> Table:
    """One row for each run, or for each set of runs that differ only in `seed`. The first is the baseline."""
    if not runs:
        raise VidlociError("name at least one run to compare")
    loaded = [Run.load(Path(folder)) for folder in runs]
    ids = [name for name in loaded[0].graded if all(name in run.graded for run in loaded)]
    if not ids:
        raise VidlociError(f"{runs[0]} and the other runs have no question in common")
    for run in loaded[1:]:
        if unlike := [name for name in ids if run.graded[name].question != loaded[0].graded[name].question]:
            raise VidlociError(
                f"{run.folder} and {runs[0]} have other words or labels for question '{unlike[0]}'; "
                "run `vidloci eval` again on one file"
            )
    measure, groups = measure or main_measure(loaded), _by_seed(loaded)
    baseline, rows = _per_question(groups[0], ids, measure), list[dict[str, Any]]()
    for group in groups:
        values, graded = (
            _per_question(group, ids, measure),
            [run.graded[name] for run in group for name in ids],
        )
        if len(values) != len(baseline):
            raise VidlociError(f"{group[0].folder} and {runs[0]} have labels for different questions")
        same_names = [run for run in loaded if run.folder.name == group[0].folder.name]
        row: dict[str, Any] = {"Run": group[0].folder.name if len(same_names) == 1 else str(group[0].folder)}
        row |= {"Seeds": len(group)} if len(groups) < len(loaded) else {}
        row |= {measure: _estimate(values), "Gain": _estimate(values - baseline) if rows else None}
        row |= _other_columns(group, graded, measure)
        rows.append(row)
    notes = [f"{len(baseline)} questions. 95% bootstrap intervals; gains are paired, over {rows[0]['Run']}."]
    if (most := max(len(run.graded) for run in loaded)) > len(ids):
        notes.append(f"Only the {len(ids)} questions that all runs have are counted; one run has {most}.")
    return Table(rows, [*notes, *_setting_notes(groups, rows), *_correlation_notes(groups, ids)])


def main_measure(runs: Sequence[Run]) -> str:
    for name in ("accuracy", "temporal_f1", f"hit@{runs[0].setting('search.k')}", "hit@1", "judge"):
        if all(name in run.measures for run in runs):
            return name
    raise VidlociError("the runs have no measure in common; are the questions labelled?")


def _by_seed(runs: Sequence[Run]) -> list[list[Run]]:
    groups: list[list[Run]] = []
    for run in runs:
        for group in groups:
            if not run.differences(group[0]) and run.setting("seed") not in [
                e.setting("seed") for e in group
            ]:
                group.append(run)
                break
        else:
            groups.append([run])
    return groups


def _per_question(group: Sequence[Run], ids: Sequence[str], measure: str) -> Floats:
    """The mean over seeds."""
    measures = [[run.graded[name].measures for run in group] for name in ids]
    if not (
        values := [fmean(e[measure] for e in each) for each in measures if all(measure in e for e in each)]
    ):
        known = sorted({name for each in measures for name in each[0]})
        raise VidlociError(f"{group[0].folder}: it has no {measure}; choose from {', '.join(known)}")
    return scale_of(measure) * np.array(values)


def _estimate(values: Floats) -> Estimate:
    return Estimate(float(values.mean()), *bootstrap_interval(values))


def _other_columns(group: Sequence[Run], graded: Sequence[Graded], measure: str) -> dict[str, Any]:
    each_seed = [official(run.benchmark, [e for e in graded if e is run.graded[e.id]]) for run in group]
    columns: dict[str, Any] = {name: fmean(each[name] for each in each_seed) for name in each_seed[0]}
    extras = [f"hit@{group[0].setting('search.k')}", *(() if columns else ("temporal_f1", "judge"))]
    columns |= {name: mean_of(graded, name) for name in extras if name != measure}
    unanswered = sum(each.status != "ok" for each in graded)
    columns["No answer"] = unanswered / len(group) if len(group) > 1 else unanswered
    costs = [each.cost for each in graded if each.cost]
    return columns | {
        name: fmean(cost.get(key, 0) for cost in costs) for name, key in _COSTS.items() if costs
    }


def _setting_notes(groups: Sequence[Sequence[Run]], rows: Sequence[dict[str, Any]]) -> list[str]:
    notes, first = [], groups[0][0]
    for (run, *_), row in zip(groups[1:], rows[1:], strict=True):
        changed = first.differences(run)
        listed = ", ".join(f"{key}={run.setting(key)} (not {first.setting(key)})" for key in changed)
        confounders = [key for key in changed if key.startswith(_CONFOUNDERS)]
        warning = f" {' or '.join(confounders)} alone can explain a gain." if confounders else ""
        notes.append(f"{row['Run']} has {listed or 'the same settings'}.{warning}")
    return notes


def _correlation_notes(groups: Sequence[Sequence[Run]], ids: Sequence[str]) -> list[str]:
    """Across methods, as the T* paper gives them."""
    graded, notes = [[run.graded[name] for run in group for name in ids] for group in groups], []
    for name in _SEARCH_MEASURES:
        means = [(mean_of(each, name), mean_of(each, "accuracy")) for each in graded]
        pairs = [(a, b) for a, b in means if a is not None and b is not None]
        if found := correlations([a for a, _ in pairs], [b for _, b in pairs]):
            notes.append(
                f"{name} against accuracy, over {len(pairs)} rows: "
                f"Pearson {found['pearson']:.2f}, Spearman {found['spearman']:.2f}."
            )
    return notes
