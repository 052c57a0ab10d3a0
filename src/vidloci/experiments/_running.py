"""Carry out an experiment: train, export, evaluate, and tabulate. The same call resumes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from vidloci.core import (
    AnyPath,
    Config,
    Output,
    VidlociError,
    digest,
    log,
    overridden,
    parse_overrides,
    settings_of,
    write_text,
)
from vidloci.data import read_questions
from vidloci.engine import Engine
from vidloci.evaluation import Run, Table, check_columns, measured, tabulate
from vidloci.experiments._design import Design, Trial, folder_name, read_design
from vidloci.experiments._plots import plot_arms, plot_lengths
from vidloci.experiments._training import train_arms
from vidloci.report import save_figure


def experiment(
    design: AnyPath | Mapping[str, Any],
    out: AnyPath,
    *overrides: str,
    questions: AnyPath | None = None,
    limit: int | None = None,
    overwrite: bool = False,
) -> Table:
    """Train, export and evaluate each arm with each seed, and put them in one table. The same call resumes.

    Args:
        design: An experiment file, a shipped one's name, or the same as a dictionary. In a dictionary, an
            arm may hold your own `selector`, `scorer`, `reward`, `loss` or `head`. See docs/experiments.md.
        out: The folder for the runs, `table.md`, the plots and the figures.
        overrides: Settings for every arm, as `key=value`.
        questions: A question file, in place of the design's.
        limit: How many questions to take from the start of each file, in place of the design's.
        overwrite: Whether to replace a table or a plot that has been edited.

    Raises:
        VidlociError: If the design is not valid, or `out` holds a run of an arm that has since been changed.

    Example:
        >>> arms = {name: {"settings": {"search.method": name}} for name in ("uniform", "topk")}
        >>> design = {"questions": "questions.jsonl", "search_only": True, "arms": arms}
        >>> [row["Run"] for row in vidloci.experiment(design, "tried", *overrides).rows]
        ['uniform', 'topk']
    """
    replaced = {
        key: value for key, value in {"questions": questions, "limit": limit}.items() if value is not None
    }
    return _carry_out(read_design(design, replaced), Path(out), parse_overrides(overrides), overwrite)


def sweep(
    questions: AnyPath,
    out: AnyPath,
    key: str,
    values: Sequence[object],
    config: Config | None = None,
    *,
    search_only: bool = False,
    limit: int | None = None,
    overwrite: bool = False,
) -> Table:
    """Carry out an experiment with an arm for each value of one setting. The same call resumes.

    Args:
        questions: A question file, or a benchmark's folder.
        out: The folder for the runs, `table.md`, and two plots: `sweep.png` against the values, and
            `lengths.png` against the videos' length.
        key: A setting, such as `search.k`.
        values: Two or more of its values. The first is the baseline.
        config: The other settings.
        search_only: Find frames, and ask no reader.
        limit: How many questions to take from the start of the file.
        overwrite: Whether to replace a table or a plot that has been edited.

    Raises:
        VidlociError: If the setting or a value is not valid, or a run cannot be made.

    Example:
        >>> table = vidloci.sweep("questions.jsonl", "swept", "search.k", [1, 4], config, search_only=True)
        >>> [row["Run"] for row in table.rows]
        ['search.k=1', 'search.k=4']
    """
    changes = [f"{key}={str(value).strip()}" for value in values]
    configs = [overridden(config or Config(), change) for change in changes]
    if len({digest(asdict(each)) for each in configs}) < max(2, len(changes)):
        raise VidlociError(f"{key}: give two or more different values, with commas between")
    arms = {change: {"settings": settings_of(each)} for change, each in zip(changes, configs, strict=True)}
    design = {"questions": questions, "search_only": search_only, "arms": arms}
    return experiment(design, out, limit=limit, overwrite=overwrite)


def _carry_out(design: Design, out: Path, overrides: dict[str, Any], overwrite: bool) -> Table:
    overrides = {"train.wandb_group": out.resolve().name} | overrides
    trials = list(design.trials(out, overrides))
    table_file = Output(out / "table.md", "sweep", overwrite=overwrite)
    plots = {
        name: [
            Output(
                out / f"{'-'.join(filter(None, (kind, folder_name(name))))}.png", "sweep", overwrite=overwrite
            )
            for kind in ("sweep", "lengths")
        ]
        for name in design.questions
    }
    _check(design, trials)
    trainings = train_arms(design, out, overrides)

    runs: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    figures = {}
    for number, trial in enumerate(trials, start=1):
        log.info("Run %d of %d: %s", number, len(trials), trial.folder)
        training = trainings.get((trial.arm, trial.seed))
        config = training.used_in(trial.config) if training else trial.config
        engine = design.arms[trial.arm].engine(config)
        engine.evaluate(trial.questions, trial.folder, search_only=trial.search_only, limit=trial.limit)
        run = Run.load(trial.folder)
        runs[trial.set_name][trial.arm].append(run)
        if trial.arm not in figures:
            figures[trial.arm] = _figure(
                engine, trial, run, out / "figures" / f"{folder_name(trial.arm)}.png"
            )

    tables = {}
    for name, arms in runs.items():
        every_run = [run for each in arms.values() for run in each]
        columns = measured(design.columns, every_run)
        tables[name] = table = tabulate(arms, columns=columns)
        measure = next(column for column in table.columns if column in every_run[0].measures)
        plot_arms(arms, [row[measure] for row in table.rows], measure, plots[name][0])
        plot_lengths(arms, measure, plots[name][1])
    table = _stacked(tables)
    with table_file.writing() as path:
        write_text(path, table.to_markdown() + "\n")
    table.to_wandb(out, trials[0].config, figures={arm: file for arm, file in figures.items() if file})
    return table


def _check(design: Design, trials: Sequence[Trial]) -> None:
    """Find a mistake in the last arm before the first is trained."""
    check_columns(design.columns)
    for file, data in {(trial.questions, trial.config.data) for trial in trials}:
        read_questions(file, data)
    for trial in trials:
        design.arms[trial.arm].engine(trial.config)


def _figure(engine: Engine, trial: Trial, run: Run, file: Path) -> Path | None:
    """Draw the search for the first question that was searched. A run's records leave its beliefs out."""
    if not file.exists():
        records = run.records()
        examples = read_questions(trial.questions, engine.config.data)
        searched = (
            each
            for each in examples
            if any(moment["found_by"] for moment in records.get(each.id, {}).get("moments", ()))
        )
        example = next(searched, None)
        if (
            example is None
            or not records[example.id]["frames"]
            or engine.config.eval.keyframes
            or engine.config.grounding == "given"
        ):
            return None
        request = example.request
        found = engine.search(request.video, request.question, subtitles=request.subtitles)
        save_figure(found, file, spans=example.labels.spans)
    return file


def _stacked(tables: Mapping[str, Table]) -> Table:
    if list(tables) == [""]:
        return tables[""]
    columns = dict.fromkeys(
        column
        for table in sorted(tables.values(), key=lambda each: -len(each.columns))
        for column in table.columns
    )
    stacked = Table([], [])
    for name, table in tables.items():
        best = {(len(stacked.rows) + row, column) for row, column in table.best}
        rows = [{"Set": name} | {column: row.get(column) for column in columns} for row in table.rows]
        notes = [f"{name}: {table.notes[0]}", *table.notes[1:]]
        stacked = replace(
            stacked,
            rows=stacked.rows + rows,
            notes=list(dict.fromkeys(stacked.notes + notes)),
            best=stacked.best | best,
        )
    return stacked
