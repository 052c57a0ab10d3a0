"""The commands about question files: to run and score them, and to write or label them."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

import vidloci
from vidloci.cli._arguments import (
    AsJson,
    ConfigFile,
    Count,
    Overrides,
    Overwrite,
    Questions,
    Report,
    Videos,
    check_not_input,
    check_report,
    settings,
)
from vidloci.cli._printing import log, print_counts, print_json, print_metrics

app = Typer()

SearchOnly = Annotated[bool, Option("--search-only", help="Find frames, and ask no reader.")]
Limit = Annotated[int | None, Option(help="Only the first so many questions.")]
Format = Annotated[Literal["markdown", "latex", "csv"], Option("--format")]
NewQuestions = Annotated[Path, Option("--out", "-o", help="The question file to write.")]


@app.command("eval")
def evaluate(
    questions: Questions,
    out: Annotated[Path, Option(help="The run's folder. The same command resumes it.")],
    overrides: Overrides = None,
    k: Count = None,
    search_only: SearchOnly = False,
    limit: Limit = None,
    report: Report = None,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
) -> None:
    """Run and score a question file, or a benchmark as it was downloaded."""
    check_report(report, overwrite, str(questions), config)
    chosen = settings(overrides, config, k)
    metrics = vidloci.Engine(chosen).evaluate(questions, out, search_only=search_only, limit=limit)
    print_metrics(metrics)
    if report:
        vidloci.report_run(out, report, questions=questions, config=chosen, overwrite=overwrite)
    if metrics["failed"] == metrics["questions"]:
        raise Exit(1)


@app.command()
def score(
    questions: Questions,
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="A run's folder, or a file.")],
    overrides: Overrides = None,
    k: Count = None,
    spans: Annotated[Path | None, Option(help="NExT-GQA's file of predicted spans.")] = None,
    reparse: Annotated[bool, Option("--reparse", help="Read the saved replies afresh.")] = False,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Score saved predictions, ours or in the benchmark's own format, without videos."""
    stated = [*(overrides or ()), *([] if k is None else [f"search.k={k}"])]
    chosen = settings(stated, config)
    metrics = vidloci.score(questions, predictions, chosen, spans=spans, reparse=reparse, overrides=stated)
    (print_json if as_json else print_metrics)(metrics)


@app.command()
def compare(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="The first is the baseline.")],
    form: Format = "markdown",
    columns: Annotated[str, Option(help="With commas between, such as hit@1,hit@8,seconds.")] = "",
    names: Annotated[list[str] | None, Option("--name", help="A row's name. Repeat it.")] = None,
    measure: Annotated[str | None, Option(help="Such as accuracy, hit@8 or temporal_f1.")] = None,
    wandb: Annotated[bool, Option("--wandb", help="Log the table to W&B too.")] = False,
    config: ConfigFile = None,
) -> None:
    """Put finished runs in one table, with paired intervals."""
    overrides = [each for each in runs if "=" in each and not Path(each).exists()]
    folders = [each for each in runs if each not in overrides]
    chosen = settings(overrides, config)
    shown = [name.strip() for name in columns.split(",") if name.strip()]
    table = vidloci.compare(*folders, measure=measure, columns=shown, names=names or ())
    _print_table(table, form)
    if wandb:
        table.to_wandb(Path(folders[0]).resolve().parent, chosen)


@app.command()
def experiment(
    design: Annotated[Path, Argument(metavar="FILE", help="An experiment, or a shipped one's name.")],
    out: Annotated[Path, Option(help="The folder for the runs and the table. The same command resumes it.")],
    overrides: Overrides = None,
    questions: Annotated[Path | None, Option(help="A question file, in place of the experiment's.")] = None,
    limit: Limit = None,
    form: Format = "markdown",
    overwrite: Overwrite = False,
) -> None:
    """Train, export and evaluate several arms with several seeds, and put them in one table."""
    table = vidloci.experiment(
        design, out, *overrides or (), questions=questions, limit=limit, overwrite=overwrite
    )
    _print_table(table, form)


def _print_table(table: "vidloci.Table", form: str) -> None:
    print(getattr(table, f"to_{form}")())
    if form == "csv":  # which has no place for them
        for note in table.notes:
            log.info("%s", note)


@app.command()
def sweep(
    questions: Questions,
    key: Annotated[str, Argument(metavar="KEY", help="A setting, such as search.grid.")],
    values: Annotated[str, Argument(metavar="VALUES", help="With commas between, such as 2,4,8.")],
    out: Annotated[Path, Option(help="The folder for the runs and the plots.")],
    overrides: Overrides = None,
    search_only: SearchOnly = False,
    limit: Limit = None,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
) -> None:
    """Evaluate at each value of one setting, and plot the result."""
    chosen = settings(overrides, config)
    table = vidloci.sweep(
        questions,
        out,
        key,
        values.split(","),
        chosen,
        search_only=search_only,
        limit=limit,
        overwrite=overwrite,
    )
    print(table.to_markdown())


@app.command()
def convert(
    questions: Questions,
    out: Annotated[Path, Option("--out", "-o", help="The file to write.")],
    to: Annotated[Literal["questions", "haystack", "tstar", "lmms-eval", "submission"], Option()],
    overrides: Overrides = None,
    predictions: Annotated[Path | None, Option(help="A run's folder, or a file that `score` reads.")] = None,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
) -> None:
    """Write questions, keyframes or answers in another tool's format."""
    check_not_input(out, config)
    vidloci.convert(questions, out, to, predictions, settings(overrides, config), overwrite=overwrite)
    print(out)


@app.command()
def generate(
    video: Videos,
    out: NewQuestions,
    overrides: Overrides = None,
    count: Annotated[int, Option(help="Questions to try, of each kind for each video.")] = 3,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
) -> None:
    """Have a model write spatial, temporal, layout and open questions, by VMB's recipe."""
    check_not_input(out, config)
    print_counts(
        vidloci.generate_questions(video, out, settings(overrides, config), count=count, overwrite=overwrite)
    )


@app.command()
def distract(
    questions: Questions,
    out: NewQuestions,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
) -> None:
    """Have a model write four wrong options for each open question that has an answer."""
    check_not_input(out, config)
    print_counts(vidloci.add_distractors(questions, out, settings(overrides, config), overwrite=overwrite))


@app.command()
def annotate(
    questions: Questions,
    overrides: Overrides = None,
    out: Annotated[Path | None, Option("--out", "-o", help="By default, NAME.annotated.jsonl.")] = None,
    port: Annotated[int, Option(help="By default, any that is free.")] = 0,
    config: ConfigFile = None,
) -> None:
    """Serve a page on this machine to mark keyframes, and to answer or review questions."""
    vidloci.annotate_questions(questions, out, settings(overrides, config), port=port)
