"""A table of results, as Markdown, LaTeX or CSV, or in W&B."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from vidloci.core import AnyPath, Config, wandb_options

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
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


class Estimate(NamedTuple):
    """A mean, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Table:
    """What `compare` and `sweep` return.

    Args:
        rows: Each row's cells by column. A cell is text, a number, a (value, low, high) or None.
        notes: Sentences that go under the table.

    Example:
        >>> vidloci.Table([{"Run": "a", "accuracy": 50.0, "judge": None}], []).columns
        ['Run', 'accuracy']
    """

    rows: list[dict[str, Any]]
    notes: list[str]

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
        header, *body = (list(map(_markdown_text, row)) for row in self.texts())
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)]
        notes = [f"- {_markdown_text(note)}" for note in self.notes]
        return "\n".join([*lines, "", *notes]).rstrip()

    def to_latex(self) -> str:
        """Write LaTeX for the booktabs package, with the notes as comments.

        Example:
            >>> "{a} & {66.7}" in vidloci.Table([{"Run": "a", "accuracy": 66.67}], []).to_latex()
            True
        """
        header, *body = (" & ".join(map(_latex_text, row)) + r" \\" for row in self.texts())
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

    def to_wandb(self, folder: AnyPath = "runs", config: Config | None = None) -> None:
        """Log it to W&B as a run of its own. Unless you are logged in, it waits for `wandb sync`.

        Args:
            folder: Where W&B keeps its files.
            config: Its `train.wandb` says whether to log online, offline or not at all.

        Example:
            >>> vidloci.compare("run").to_wandb("logs", vidloci.load_config("train.wandb=disabled"))
        """
        import wandb

        Path(folder).mkdir(parents=True, exist_ok=True)
        header, *body = self._numbers()
        options = wandb_options(config or Config())
        # As a context manager, a disabled run would stay open, and swallow the next training's logs.
        run = wandb.init(name="comparison", dir=folder, notes="\n".join(self.notes), **options)
        try:
            run.log({"comparison": wandb.Table(columns=header, data=body)})
        finally:
            run.finish()

    def _numbers(self) -> list[list[Any]]:
        flat: dict[str, list[Any]] = {}
        for name in self.columns:
            cells = [row.get(name) for row in self.rows]
            if any(isinstance(cell, Estimate) for cell in cells):
                for place, ending in enumerate(("", " low", " high")):
                    flat[name + ending] = [cell and cell[place] for cell in cells]
            else:
                flat[name] = cells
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
        return f"{cell.value:.1f} [{cell.low:.1f}, {cell.high:.1f}]"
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
