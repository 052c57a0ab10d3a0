"""Finished runs side by side, with each row's spread over its seeds and its paired gain."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, cast

import numpy as np

from vidloci.core import AnyPath, VidlociError, changed_settings, counted
from vidloci.evaluation._metrics import (
    bootstrap_interval,
    correlations,
    interval,
    mean_of,
    official,
    scale_of,
)
from vidloci.evaluation._records import Graded, Run, result_changes
from vidloci.evaluation._table import Estimate, OverSeeds, Table

_COSTS = {
    "Seconds": "seconds",
    "Captions": "captions",
    "Model calls": "reader_calls",
    "Tokens": "prompt_tokens",
}
_COUNTS = ("Frames", "Looks", "No answer", *_COSTS)
_MEASURE = re.compile(
    r"accuracy|judge|hit@\d+|moment_iou|(temporal|visual|semantic)_(precision|recall|f1)(_earlier)?"
    r"|mIo[PU]|Io[PU]@0\.[35]|Acc@GQA"
)
# Each can explain a gain whatever the method.
_CONFOUNDERS = (
    "search.k", "search.subtitles", "reader.", "llm.", "captioner.", "grounding", "qa.context_tokens",
    "eval.", "judge.",
)  # fmt: skip
# Settings that change only how a measure is scored.
_SCORING = {"eval.tolerance_s": "temporal_f1", "eval.ssim": "visual_recall", "judge.model": "judge"}
_SEARCH_MEASURES = [
    f"{kind}_{name}" for kind in ("temporal", "visual", "semantic") for name in ("precision", "recall", "f1")
]


@dataclass(frozen=True)
class _Row:
    """Runs that differ only in their seed, on the questions that are counted."""

    name: str
    runs: Sequence[Run]
    ids: list[str]

    @property
    def graded(self) -> list[Graded]:
        return [run.graded[name] for run in self.runs for name in self.ids]

    def per_question(self, measure: str) -> dict[str, float]:
        """Return the mean over seeds, for each question that has the measure."""
        having = [name for name in self.ids if all(measure in run.graded[name].measures for run in self.runs)]
        if not having:
            known = ", ".join(sorted(self.runs[0].measures))
            raise VidlociError(f"{self.runs[0].folder}: it has no {measure}; choose from {known}")
        return {name: fmean(run.graded[name].measures[measure] for run in self.runs) for name in having}

    def cell(self, column: str) -> float | None:
        by_seed: list[Any] = [figures.get(column) for figures in self._figures]
        if any(each is None for each in by_seed):
            return None
        return OverSeeds(fmean(by_seed), stdev(by_seed)) if len(by_seed) > 1 else by_seed[0]

    @cached_property
    def _figures(self) -> list[dict[str, Any]]:
        return [self._figures_of(run) for run in self.runs]

    def _figures_of(self, run: Run) -> dict[str, Any]:
        graded = [run.graded[name] for name in self.ids]
        figures: dict[str, Any] = {name: mean_of(graded, name) for name in {*run.measures, *_SEARCH_MEASURES}}
        figures |= official(run.metrics["benchmark"], graded)
        figures["No answer"] = sum(each.status != "ok" for each in graded)
        if costs := [each.cost for each in graded if each.cost]:
            figures |= {name: fmean(cost.get(key, 0) for cost in costs) for name, key in _COSTS.items()}
        records = run.records()
        if answered := [records[each.id] for each in graded if each.cost]:
            figures["Frames"] = fmean(len(each.get("shown") or each["frames"]) for each in answered)
            figures["Looks"] = fmean(
                sum(len(grid["times_s"]) for grid in each.get("rounds", ())) for each in answered
            )
        return figures


def compare(
    *runs: AnyPath, measure: str | None = None, columns: Sequence[str] = (), names: Sequence[str] = ()
) -> Table:
    """Put finished runs in one table, with each one's gain over the first and its paired 95% interval.

    Runs that differ only in `seed`, or in the seed that their head was trained with, are averaged into one
    row. Only the questions that all have are counted.

    Args:
        runs: The runs' folders. The first is the baseline.
        measure: Such as `accuracy`, `hit@8` or `moment_iou`. By default, the first that `columns` has, or
            else the main one that all runs have.
        columns: The measures and costs to show, such as `hit@1` and `seconds`.
        names: A name for each row, in place of its folder's.

    Raises:
        VidlociError: If a run is unfinished or lacks the measure, or the runs were given different questions.

    Example:
        >>> table = vidloci.compare("run", "run", measure="hit@1")
        >>> table.rows[1]["Gain"]
        Estimate(value=0.0, low=0.0, high=0.0)
    """
    if not runs:
        raise VidlociError("name at least one run to compare")
    loaded = [Run.load(Path(folder)) for folder in runs]
    groups = _by_seed(loaded)
    if names and len(names) != len(groups):
        raise VidlociError(
            f"{counted(len(names), 'name')} for {counted(len(groups), 'row')}; give one for each"
        )
    ids = _shared_questions(loaded)
    folders = [run.folder.name for run in loaded]
    usual = [
        run.folder.name if folders.count(run.folder.name) == 1 else str(run.folder) for run, *_ in groups
    ]
    table = _table(
        [_Row(name, group, ids) for name, group in zip(names or usual, groups, strict=True)], measure, columns
    )
    most = max(len(run.graded) for run in loaded)
    if most > len(ids):
        table.notes.insert(
            1, f"Only the {len(ids)} questions that all runs have are counted; one run has {most}."
        )
    return table


def tabulate(arms: Mapping[str, Sequence[Run]], columns: Sequence[str]) -> Table:
    """Give each arm a row, on all of its own questions. Its gain is over those that the baseline shares."""
    return _table([_Row(name, runs, _shared_questions(runs)) for name, runs in arms.items()], None, columns)


def check_columns(columns: Sequence[str]) -> None:
    for name in columns:
        if not _MEASURE.fullmatch(name) and name.capitalize() not in _COUNTS:
            known = ", ".join(_COUNTS).lower()
            raise VidlociError(
                f"there is no column '{name}'; choose a measure such as hit@8, or from {known}"
            )


def measured(columns: Sequence[str], runs: Sequence[Run]) -> list[str]:
    """Leave out the measures for which these questions have no labels."""
    return [
        name
        for name in columns
        if not _MEASURE.fullmatch(name)
        or any(name in run.metrics and run.metrics[name] is not None for run in runs)
    ]


def _table(rows: Sequence[_Row], measure: str | None, columns: Sequence[str]) -> Table:
    runs = [run for row in rows for run in row.runs]
    shown = [name.capitalize() if name.capitalize() in _COUNTS else name for name in columns]
    in_all = (name for name in shown if all(name in run.measures for run in runs))
    measure = measure or next(in_all, None) or _main_measure(runs)
    for name in shown:
        if all(row.cell(name) is None for row in rows):
            known = ", ".join([*sorted(runs[0].measures), *_COUNTS])
            raise VidlociError(f"no run has {name}; choose from {known}")
    shown = [name for name in shown or _usual_columns(rows) if name != measure]
    baseline = rows[0].per_question(measure)
    scale = scale_of(measure)
    cells: list[dict[str, Any]] = []
    for row in rows:
        values = row.per_question(measure)
        if values.keys() & set(rows[0].ids) != baseline.keys() & set(row.ids):
            raise VidlociError(
                f"{row.runs[0].folder} and {runs[0].folder} have labels for different questions"
            )
        gains = scale * np.array([values[name] - baseline[name] for name in values if name in baseline])
        own: dict[str, Any] = {"Run": row.name}
        if len(rows) < len(runs):
            own["Seeds"] = len(row.runs)
        if any(each.ids != row.ids for each in rows):
            own["Questions"] = len(values)
        own[measure] = Estimate(cast(float, row.cell(measure)), *interval(measure, list(values.values())))
        own["Gain"] = Estimate(float(gains.mean()), *bootstrap_interval(gains)) if cells else None
        cells.append(own | {name: row.cell(name) for name in shown})
    notes = [
        f"{len(baseline)} questions. Intervals are 95%; gains in {measure} are paired, over {rows[0].name}."
    ]
    if len(rows) < len(runs):
        notes[0] += " After ± is the standard deviation over seeds."
    notes += [_settings_note(runs[0], row) for row in rows[1:]]
    ranked = [name for name in (measure, *shown) if name not in _COUNTS]
    return Table(cells, [*notes, *_correlation_notes(rows)], frozenset(_best(rows, ranked)))


def _usual_columns(rows: Sequence[_Row]) -> list[str]:
    first = rows[0].runs[0]
    theirs = list(official(first.metrics["benchmark"], rows[0].graded))
    hits = [f"hit@{k}" for k in sorted({run.setting("search.k") for row in rows for run in row.runs})]
    others = [] if theirs else ["temporal_f1", "judge"]
    return [*theirs, *hits, "moment_iou", *others, "Frames", "No answer", *_COSTS]


def _best(rows: Sequence[_Row], columns: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Find each column's highest figures as they are printed, unless all are alike."""
    for name in columns:
        figures = {
            place: round(cell, 1) for place, row in enumerate(rows) if (cell := row.cell(name)) is not None
        }
        if len(set(figures.values())) > 1:
            yield from ((place, name) for place, figure in figures.items() if figure == max(figures.values()))


def _shared_questions(runs: Sequence[Run]) -> list[str]:
    first, *others = runs
    ids = [name for name in first.graded if all(name in run.graded for run in others)]
    if not ids:
        raise VidlociError(f"{first.folder} and the other runs have no question in common")
    for run in others:
        if unlike := [name for name in ids if run.graded[name].question != first.graded[name].question]:
            raise VidlociError(
                f"{run.folder} and {first.folder} have other words or labels for question '{unlike[0]}'; "
                "run `vidloci eval` again on one file"
            )
    return ids


def _main_measure(runs: Sequence[Run]) -> str:
    for name in ("accuracy", "temporal_f1", f"hit@{runs[0].setting('search.k')}", "hit@1", "judge"):
        if all(name in run.measures for run in runs):
            return name
    raise VidlociError("the runs have no measure in common; are the questions labelled?")


def _differences(one: Run, other: Run) -> list[str]:
    """Return the settings, but for the seeds, that can make their figures differ."""
    shared = one.measures & other.measures
    scoring = [key for key in changed_settings(one.settings, other.settings) if _SCORING.get(key) in shared]
    ignored = ["seed"]
    if one.head and other.head and one.head["recipe"] == other.head["recipe"] and one.head != other.head:
        ignored += ["search.checkpoint", "scorer"]
    return [key for key in result_changes(one.settings, other.settings) if key not in ignored] + scoring


def _by_seed(runs: Sequence[Run]) -> list[list[Run]]:
    def seeds_of(run: Run) -> tuple[int, int | None]:
        return run.setting("seed"), (run.head or {}).get("seed")

    groups: list[list[Run]] = []
    for run in runs:
        for group in groups:
            if seeds_of(run) not in map(seeds_of, group) and not _differences(run, group[0]):
                group.append(run)
                break
        else:
            groups.append([run])
    return groups


def _settings_note(baseline: Run, row: _Row) -> str:
    run = row.runs[0]
    changed = _differences(baseline, run)
    # A scorer's version says nothing to a reader who is told which scorer it is.
    if len(changed) > 1:
        changed = [key for key in changed if key != "scorer"]
    listed = ", ".join(f"{key}={run.setting(key)} (not {baseline.setting(key)})" for key in changed)
    confounders = [key for key in changed if key.startswith(_CONFOUNDERS)]
    warning = f" {' or '.join(confounders)} alone can explain a gain." if confounders else ""
    return f"{row.name} has {listed or 'the same settings'}.{warning}"


def _correlation_notes(rows: Sequence[_Row]) -> Iterator[str]:
    """Across methods, as the T* paper gives them."""
    for name in _SEARCH_MEASURES:
        means = [(mean_of(row.graded, name), mean_of(row.graded, "accuracy")) for row in rows]
        pairs = [(a, b) for a, b in means if a is not None and b is not None]
        if found := correlations(pairs):
            yield (
                f"{name} against accuracy, over {len(pairs)} rows: "
                f"Pearson {found['pearson']:.2f}, Spearman {found['spearman']:.2f}."
            )
