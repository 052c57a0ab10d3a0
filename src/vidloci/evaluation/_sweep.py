"""Evaluate at each value of one setting, and plot the result: the papers' ablations."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from vidloci.core import AnyPath, Config, VidlociError, atomic_path, digest, overridden, write_text
from vidloci.evaluation._breakdowns import mean_of
from vidloci.evaluation._compare import Run, compare, main_measure
from vidloci.evaluation._run import run_benchmark
from vidloci.evaluation._system import open_engine
from vidloci.evaluation._table import Table

_LENGTHS = ("Short", "Medium", "Long", "XLong")


def sweep(
    questions: AnyPath,
    out: AnyPath,
    key: str,
    values: Sequence[object],
    config: Config | None = None,
    *,
    search_only: bool = False,
    limit: int | None = None,
) -> Table:
    """Writes a run for each value, `table.md`, `sweep.png`, and `lengths.png` by the videos' length."""
    texts = [str(value).strip() for value in values]
    configs = [overridden(config or Config(), f"{key}={text}") for text in texts]
    if len({digest(asdict(each)) for each in configs}) < max(2, len(texts)):
        raise VidlociError(f"{key}: give two or more different values, with commas between")
    folders = [Path(out, re.sub(r"[^\w.=-]", "_", f"{key}={text}")) for text in texts]
    for each, folder in zip(configs, folders, strict=True):
        run_benchmark(open_engine(each), Path(questions), folder, search_only, limit)
    runs = list(map(Run.load, folders))
    measure = main_measure(runs)
    write_text(Path(out, "table.md"), (table := compare(*folders, measure=measure)).to_markdown() + "\n")
    labels = [text.replace("$", r"\$") for text in texts]
    estimates = [compare(folder, measure=measure).rows[0][measure] for folder in folders]
    _save(_against_values(runs, labels, estimates, key, measure), Path(out, "sweep.png"))
    _save(_against_lengths(runs, labels, key, measure), Path(out, "lengths.png"))
    return table


def _against_values(runs: list[Run], labels: list[str], estimates: list[Any], key: str, measure: str) -> Any:
    figure, (left, right) = _figure(2)
    reaches = [[each.value - each.low for each in estimates], [each.high - each.value for each in estimates]]
    left.errorbar(labels, [each.value for each in estimates], reaches, marker="o", capsize=4)
    left.set(xlabel=key, ylabel=f"{measure}, with its 95% interval")
    steps = [[each.cost["scorer_calls"] for each in run.graded.values() if each.cost] for run in runs]
    right.plot(labels, [fmean(each) if each else float("nan") for each in steps], marker="o", color="tab:red")
    right.set(xlabel=key, ylabel="Search steps a question", ylim=(0, None))
    return figure


def _against_lengths(runs: list[Run], labels: list[str], key: str, measure: str) -> Any:
    figure, (axes,) = _figure(1)
    present = {each.length_group for each in runs[0].graded.values() if each.length_group}
    groups = [name for name in _LENGTHS if name in present] + sorted(present - set(_LENGTHS))
    for run, label in zip(runs, labels, strict=True):
        parts = [[each for each in run.graded.values() if each.length_group == group] for group in groups]
        names = [
            f"{group} ({len(part)})".replace("$", r"\$") for group, part in zip(groups, parts, strict=True)
        ]
        axes.plot(names, [mean_of(part, measure) for part in parts], marker="o", label=label)
    axes.set(xlabel="Video length (questions)", ylabel=measure)
    axes.legend(title=key)
    return figure


def _figure(panels: int) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure((4.6 * panels, 3.4), dpi=150, layout="constrained")
    return figure, figure.subplots(1, panels, squeeze=False)[0]


def _save(figure: Any, path: Path) -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, format="png")
