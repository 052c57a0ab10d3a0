"""Finished runs side by side with paired intervals, and sweeps that make such runs: the papers' ablations."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from vidloci.core import (
    AnyPath,
    Config,
    Floats,
    Output,
    VidlociError,
    atomic_path,
    changed_settings,
    digest,
    overridden,
    write_text,
)
from vidloci.data import LENGTH_GROUPS
from vidloci.evaluation._metrics import bootstrap_interval, correlations, mean_of, official, scale_of
from vidloci.evaluation._records import Graded, Run, result_changes
from vidloci.evaluation._table import Estimate, Table

_COSTS = {
    "Seconds": "seconds",
    "Captions": "captions",
    "Model calls": "reader_calls",
    "Tokens": "prompt_tokens",
}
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
class _Seeds:
    """Runs that differ only in `seed`, on the questions that are compared. They make one row."""

    name: str
    runs: list[Run]
    ids: list[str]

    @property
    def graded(self) -> list[Graded]:
        return [run.graded[name] for run in self.runs for name in self.ids]

    def per_question(self, measure: str) -> Floats:
        """Return the mean over seeds, for each question that has the measure."""
        by_seed = [[run.graded[name].measures.get(measure) for run in self.runs] for name in self.ids]
        values = np.array(by_seed, float).mean(1)
        if np.isnan(values).all():
            known = ", ".join(sorted(self.runs[0].measures))
            raise VidlociError(f"{self.runs[0].folder}: it has no {measure}; choose from {known}")
        return scale_of(measure) * values[~np.isnan(values)]

    def other_columns(self, measure: str, hits: Sequence[str]) -> dict[str, Any]:
        graded = self.graded
        tables = [
            official(run.metrics["benchmark"], [run.graded[name] for name in self.ids]) for run in self.runs
        ]
        columns: dict[str, Any] = {name: fmean(table[name] for table in tables) for name in tables[0]}
        extras = [*hits, "moment_iou"]
        if not columns:
            extras += ["temporal_f1", "judge"]
        columns |= {name: mean_of(graded, name) for name in extras if name != measure}
        unanswered = sum(each.status != "ok" for each in graded)
        columns["No answer"] = unanswered / len(self.runs) if len(self.runs) > 1 else unanswered
        if costs := [each.cost for each in graded if each.cost]:
            columns |= {name: fmean(cost.get(key, 0) for cost in costs) for name, key in _COSTS.items()}
        return columns


def compare(*runs: AnyPath, measure: str | None = None) -> Table:
    """Put finished runs in one table, with each one's gain over the first and its paired 95% interval.

    Runs that differ only in `seed` are averaged into one row. Only the questions that all have are counted.

    Args:
        runs: The runs' folders. The first is the baseline.
        measure: Such as `accuracy`, `hit@8` or `moment_iou`. By default, the main one that all runs have.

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
    ids = _shared_questions(loaded)
    measure = measure or _main_measure(loaded)
    groups = _by_seed(loaded, ids)
    hits = [f"hit@{k}" for k in sorted({run.setting("search.k") for run in loaded})]
    baseline = groups[0].per_question(measure)
    rows: list[dict[str, Any]] = []
    for group in groups:
        values = group.per_question(measure)
        if len(values) != len(baseline):
            raise VidlociError(f"{group.runs[0].folder} and {runs[0]} have labels for different questions")
        row: dict[str, Any] = {"Run": group.name}
        if len(groups) < len(loaded):
            row["Seeds"] = len(group.runs)
        row[measure] = _estimate(values)
        row["Gain"] = _estimate(values - baseline) if rows else None
        rows.append(row | group.other_columns(measure, hits))
    notes = [f"{len(baseline)} questions. 95% bootstrap intervals; gains are paired, over {groups[0].name}."]
    most = max(len(run.graded) for run in loaded)
    if most > len(ids):
        notes.append(f"Only the {len(ids)} questions that all runs have are counted; one run has {most}.")
    notes += [_settings_note(groups[0].runs[0], group) for group in groups[1:]]
    return Table(rows, [*notes, *_correlation_notes(groups)])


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
    """Return the settings, but for the seed, that can make their figures differ."""
    shared = one.measures & other.measures
    scoring = [key for key in changed_settings(one.settings, other.settings) if _SCORING.get(key) in shared]
    return [key for key in result_changes(one.settings, other.settings) if key != "seed"] + scoring


def _by_seed(runs: Sequence[Run], ids: list[str]) -> list[_Seeds]:
    names = [run.folder.name for run in runs]
    groups: list[_Seeds] = []
    for run in runs:
        for group in groups:
            is_new_seed = all(run.setting("seed") != each.setting("seed") for each in group.runs)
            if is_new_seed and not _differences(run, group.runs[0]):
                group.runs.append(run)
                break
        else:
            name = run.folder.name if names.count(run.folder.name) == 1 else str(run.folder)
            groups.append(_Seeds(name, [run], ids))
    return groups


def _estimate(values: Floats) -> Estimate:
    return Estimate(float(values.mean()), *bootstrap_interval(values))


def _settings_note(baseline: Run, group: _Seeds) -> str:
    run = group.runs[0]
    changed = _differences(baseline, run)
    listed = ", ".join(f"{key}={run.setting(key)} (not {baseline.setting(key)})" for key in changed)
    confounders = [key for key in changed if key.startswith(_CONFOUNDERS)]
    warning = f" {' or '.join(confounders)} alone can explain a gain." if confounders else ""
    return f"{group.name} has {listed or 'the same settings'}.{warning}"


def _correlation_notes(groups: Sequence[_Seeds]) -> Iterator[str]:
    """Across methods, as the T* paper gives them."""
    for name in _SEARCH_MEASURES:
        means = [(mean_of(group.graded, name), mean_of(group.graded, "accuracy")) for group in groups]
        pairs = [(a, b) for a, b in means if a is not None and b is not None]
        if found := correlations(pairs):
            yield (
                f"{name} against accuracy, over {len(pairs)} rows: "
                f"Pearson {found['pearson']:.2f}, Spearman {found['spearman']:.2f}."
            )


def run_sweep(
    evaluate: Callable[[Config, Path], None],
    config: Config,
    key: str,
    values: Sequence[Any],
    out: Path,
    overwrite: bool,
) -> Table:
    """Have `evaluate` make a run for each value of the setting, and then compare and plot the runs."""
    texts = [str(value).strip() for value in values]
    configs = [overridden(config, f"{key}={text}") for text in texts]
    if len({digest(asdict(each)) for each in configs}) < max(2, len(texts)):
        raise VidlociError(f"{key}: give two or more different values, with commas between")
    folders = [Path(out, re.sub(r"[^\w.=-]", "_", f"{key}={text}")) for text in texts]
    table_file, by_value, by_length = (
        Output(Path(out, name), "sweep", overwrite=overwrite)
        for name in ("table.md", "sweep.png", "lengths.png")
    )
    for each, folder in zip(configs, folders, strict=True):
        evaluate(each, folder)
    runs = {_plain_label(text): Run.load(folder) for text, folder in zip(texts, folders, strict=True)}
    measure = _main_measure(list(runs.values()))
    table = compare(*folders, measure=measure)
    with table_file.writing() as path:
        write_text(path, table.to_markdown() + "\n")
    _plot_values(runs, key, measure, by_value)
    _plot_lengths(runs, key, measure, by_length)
    return table


def _plot_values(runs: dict[str, Run], key: str, measure: str, output: Output) -> None:
    estimates = [compare(run.folder, measure=measure).rows[0][measure] for run in runs.values()]
    means, lows, highs = np.transpose(estimates)
    steps = [run.metrics["mean_cost"].get("scorer_calls", math.nan) for run in runs.values()]
    with _figure(output, panels=2) as (left, right):
        left.errorbar(list(runs), means, np.abs([means - lows, highs - means]), marker="o", capsize=4)
        left.set(xlabel=key, ylabel=f"{measure}, with its 95% interval")
        right.plot(list(runs), steps, marker="o", color="tab:red")
        right.set(xlabel=key, ylabel="Search steps a question", ylim=(0, None))


def _plot_lengths(runs: dict[str, Run], key: str, measure: str, output: Output) -> None:
    with _figure(output, panels=1) as (axes,):
        for label, run in runs.items():
            lengths = run.metrics["lengths"]
            groups = [name for name in dict.fromkeys([*LENGTH_GROUPS.values(), *lengths]) if name in lengths]
            names = [_plain_label(f"{group} ({lengths[group]['questions']})") for group in groups]
            axes.plot(names, [lengths[group].get(measure) for group in groups], marker="o", label=label)
        axes.set(xlabel="Video length (questions)", ylabel=measure)
        axes.legend(title=key)


@contextmanager
def _figure(output: Output, panels: int) -> Iterator[Any]:
    """Axes side by side, which are saved when the block ends."""
    from matplotlib.figure import Figure

    figure = Figure((4.6 * panels, 3.4), dpi=150, layout="constrained")
    yield figure.subplots(1, panels, squeeze=False)[0]
    with output.writing() as path, atomic_path(path) as partial:
        figure.savefig(partial, format="png")


def _plain_label(text: str) -> str:
    """Matplotlib reads what is between dollar signs as mathematics."""
    return text.replace("$", r"\$")
