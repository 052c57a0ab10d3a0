"""A table of results, as Markdown, LaTeX or CSV, or in W&B."""

import csv
import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from vidloci.core import AnyPath, Config, wandb_options

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"} | {c: f"\\{c}" for c in "&%$#_{}"}
_MARKUP = re.compile(
    r"""[\\|<*`~$]
    | (?<![^\W_])_ | _(?![^\W_])  # inside a word, it is only text
    | \[(?![-\d.,\ ]+\](?!\())    # an interval is no link
    | &(?=\#?\w+;) | :(?=[\w+-]+:)  # entities and emoji
    | ^[#>] | ^[+-](?=\ )""",
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")
_MAIN_MEASURES = (
    "questions", "accuracy", "judge", "hit@", "moment_iou", "temporal_f1", "visual_f1", "semantic_f1",
)  # fmt: skip


class OverSeeds(float):
    """A mean over seeds, with their standard deviation."""

    sd: float

    def __new__(cls, mean: float, sd: float = 0.0) -> Self:
        figure = super().__new__(cls, mean)
        figure.sd = sd
        return figure


class Estimate(NamedTuple):
    """A mean, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Table:
    """What `compare`, `sweep` and `experiment` return.

    Args:
        rows: Each row's cells by column. A cell is text, a number, a (value, low, high) or None. A mean over
            seeds has their standard deviation as `.sd`.
        notes: Sentences that go under the table.
        best: The (row, column) of each cell that is set in bold.

    Example:
        >>> vidloci.Table([{"Run": "a", "accuracy": 50.0, "judge": None}], []).columns
        ['Run', 'accuracy']
    """

    rows: list[dict[str, Any]]
    notes: list[str]
    best: frozenset[tuple[int, str]] = frozenset()

    @property
    def columns(self) -> list[str]:
        """Return the names of those that hold anything."""
        named = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in named if any(row.get(name) is not None for row in self.rows)]

    def texts(self) -> list[list[str]]:
        """Return the header and the rows as plain text, with numbers rounded to one decimal.

        Example:
            >>> vidloci.Table([{"Run": "a", "accuracy": 66.67}], []).texts()
            [['Run', 'accuracy'], ['a', '66.7']]
        """
        return [self.columns, *([_cell_text(row.get(name)) for name in self.columns] for row in self.rows)]

    def to_markdown(self) -> str:
        """Write Markdown, with the notes as a list. Whatever would be read as markup is escaped.

        Example:
            >>> print(vidloci.Table([{"Run": "a", "accuracy": 66.67}], []).to_markdown())
            | Run | accuracy |
            | --- | --- |
            | a | 66.7 |
        """
        header, *body = self._marked(_markdown_text, "**{}**")
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)]
        notes = [f"- {_markdown_text(note)}" for note in self.notes]
        return "\n".join([*lines, "", *notes]).rstrip()

    def to_latex(self) -> str:
        """Write LaTeX for the booktabs package, with the notes as comments.

        Example:
            >>> "{a} & {66.7}" in vidloci.Table([{"Run": "a", "accuracy": 66.67}], []).to_latex()
            True
        """
        header, *body = (" & ".join(row) + r" \\" for row in self._marked(_latex_text, r"\textbf{}"))
        opening = rf"\begin{{tabular}}{{l{'r' * (len(self.columns) - 1)}}}"
        lines = [opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
        return "\n".join([*lines, *(f"% {' '.join(note.split())}" for note in self.notes)])

    def to_csv(self) -> str:
        """Unrounded, with an interval's ends in columns of their own, and without the notes.

        Example:
            >>> print(vidloci.Table([{"Run": "a", "accuracy": 66.67}], []).to_csv())
            Run,accuracy
            a,66.67
        """
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in self._numbers())
        return text.getvalue().removesuffix("\n")

    def to_wandb(
        self,
        folder: AnyPath = "runs",
        config: Config | None = None,
        *,
        figures: Mapping[str, Path] | None = None,
    ) -> None:
        """Log it to W&B as a run of its own. Unless you are logged in, it waits for `wandb sync`.

        Args:
            folder: Where W&B keeps its files.
            config: Its `train.wandb` says whether to log online, offline or not at all.
            figures: Pictures to log beside it, by their captions.

        Example:
            >>> vidloci.compare("run").to_wandb("logs", vidloci.load_config("train.wandb=disabled"))
        """
        import wandb

        Path(folder).mkdir(parents=True, exist_ok=True)
        header, *body = self._numbers()
        options = wandb_options(config or Config(), Path(folder))
        # As a context manager, a disabled run would stay open, and swallow the next training's logs.
        run = wandb.init(name="comparison", notes="\n".join(self.notes), **options)
        try:
            run.log({"comparison": wandb.Table(columns=header, data=body)})
            if figures:
                run.log(
                    {"searches": [wandb.Image(str(file), caption=name) for name, file in figures.items()]}
                )
        finally:
            run.finish()

    def _marked(self, escaped: Callable[[str], str], bold: str) -> list[list[str]]:
        """Give the header and the rows in a markup language."""
        header, *body = self.texts()
        rows = [list(map(escaped, row)) for row in (header, *body)]
        for row, column in self.best:
            place = header.index(column)
            rows[row + 1][place] = bold.format(rows[row + 1][place])
        return rows

    def _numbers(self) -> list[list[Any]]:
        flat: dict[str, list[Any]] = {}
        for name in self.columns:
            cells = [row.get(name) for row in self.rows]
            if any(isinstance(cell, Estimate) for cell in cells):
                for place, ending in enumerate(("", " low", " high")):
                    flat[name + ending] = [
                        cell[place] if isinstance(cell, Estimate) else None if place else cell
                        for cell in cells
                    ]
            else:
                flat[name] = cells
            if any(isinstance(cell, OverSeeds) for cell in flat[name]):
                flat[f"{name} sd"] = [getattr(cell, "sd", None) for cell in flat[name]]
                flat[name] = [None if cell is None else float(cell) for cell in flat[name]]
        return [list(flat), *map(list, zip(*flat.values(), strict=True))]


def metrics_tables(metrics: dict[str, Any]) -> list[Table]:
    """Return the figures for all questions and for each group, and then the benchmark's own table."""
    wanted = [name for name in metrics if name.startswith(_MAIN_MEASURES)]
    groups = [("all", metrics), *metrics["categories"].items()]
    if len(metrics["lengths"]) > 1:
        groups += [(f"{name} videos", each) for name, each in metrics["lengths"].items()]
    rows = [{"": name} | {key: each.get(key) for key in wanted} for name, each in groups]
    notes = []
    if metrics["intervals"]:
        name, (low, high) = next(iter(metrics["intervals"].items()))
        notes.append(f"95% interval of {name}: {low:.1f} to {high:.1f}.")
    notes.append(
        "{unparsed} unparsed, {failed} failed and {missing} missing, all counted as wrong.".format(**metrics)
    )
    if metrics["unjudged"]:
        notes.append(f"{metrics['unjudged']} answers got no mark from the judge, and score 0.")
    if metrics["model_labelled"]:
        notes.append(f"{metrics['model_labelled']} questions are model-labelled.")
    tables = [Table(rows, notes)]
    if metrics["official"]:
        official = {name: f"{value:.2f}" for name, value in metrics["official"].items()}
        tables.append(Table([{"": metrics["benchmark"]} | official], []))
    return tables


def _cell_text(cell: Any) -> str:
    if isinstance(cell, Estimate):
        return f"{_cell_text(cell.value)} [{cell.low:.1f}, {cell.high:.1f}]"
    if isinstance(cell, OverSeeds):
        return f"{cell:.1f} ± {cell.sd:.1f}"
    if isinstance(cell, float):
        return f"{cell:.1f}"
    return "" if cell is None else " ".join(str(cell).split())


def _markdown_text(text: str) -> str:
    """Put a backslash wherever Markdown, as GitHub draws it, would see more than text."""
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def _latex_text(text: str) -> str:
    return "{" + "".join(_LATEX.get(character, character) for character in text) + "}"


def _inert(cell: Any) -> Any:
    # A spreadsheet would run some text as a formula.
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
