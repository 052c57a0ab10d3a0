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
_MAIN_MEASURES = ("questions", "accuracy", "judge", "hit@", "temporal_f1", "visual_f1", "semantic_f1")


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Table:
    rows: list[dict[str, Any]]
    """By column. A cell is text, a number, a (value, low, high) or None."""
    notes: list[str]

    @property
    def columns(self) -> list[str]:
        named = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in named if any(row.get(name) is not None for row in self.rows)]

    def to_markdown(self) -> str:
        header, *body = (list(map(_markdown_text, row)) for row in self.texts())
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)]
        notes = "\n".join(f"- {_markdown_text(note)}" for note in self.notes)
        return "\n".join([*lines, "", notes]).rstrip()

    def to_latex(self) -> str:
        """For the booktabs package."""
        header, *body = (
            " & ".join("{" + "".join(_LATEX.get(c, c) for c in cell) + "}" for cell in row) + r" \\"
            for row in self.texts()
        )
        opening = rf"\begin{{tabular}}{{l{'r' * (len(self.columns) - 1)}}}"
        lines = [opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
        return "\n".join([*lines, *(f"% {' '.join(note.split())}" for note in self.notes)])

    def to_csv(self) -> str:
        """Unrounded, with an interval's ends in columns of their own, and without the notes."""

        def inert(cell: Any) -> Any:  # a spreadsheet would run such text as a formula
            return (
                f"'{cell}"
                if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
                else cell
            )

        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
            map(inert, r) for r in self._numbers()
        )
        return text.getvalue().removesuffix("\n")

    def to_wandb(self, folder: AnyPath = "runs", config: Config | None = None) -> None:
        """As a run of its own. Unless you are logged in, it stays in the folder for `wandb sync`."""
        import wandb

        Path(folder).mkdir(parents=True, exist_ok=True)
        header, *body = self._numbers()
        options = wandb_options(config or Config())
        with wandb.init(name="comparison", dir=folder, notes="\n".join(self.notes), **options) as run:
            run.log({"comparison": wandb.Table(columns=header, data=body)})

    def texts(self) -> list[list[str]]:
        return [self.columns, *([_cell_text(row.get(name)) for name in self.columns] for row in self.rows)]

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
    """The figures for all questions and for each group, and then the benchmark's own table."""
    wanted = [name for name in metrics if name.startswith(_MAIN_MEASURES)]
    lengths = metrics["lengths"] if len(metrics["lengths"]) > 1 else {}
    groups = [
        ("all", metrics),
        *metrics["categories"].items(),
        *((f"{k} videos", v) for k, v in lengths.items()),
    ]
    rows = [{"": name} | {key: each.get(key) for key in wanted} for name, each in groups]
    notes = [f"95% interval of {name}: {a:.1f} to {b:.1f}." for name, (a, b) in metrics["intervals"].items()][
        :1
    ]
    notes.append(
        "{unparsed} unparsed, {failed} failed and {missing} missing, all counted as wrong.".format(**metrics)
    )
    notes += [f"{metrics['unjudged']} answers got no mark from the judge, and score 0."] * bool(
        metrics["unjudged"]
    )
    notes += [f"{metrics['model_labelled']} questions are model-labelled."] * bool(metrics["model_labelled"])
    official = {name: f"{value:.2f}" for name, value in metrics["official"].items()}
    return [Table(rows, notes), *[Table([{"": metrics["benchmark"]} | official], [])] * bool(official)]


def _markdown_text(text: str) -> str:
    """With a backslash wherever Markdown, as GitHub draws it, would see more than text."""
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, Estimate):
        return f"{cell.value:.1f} [{cell.low:.1f}, {cell.high:.1f}]"
    return "" if cell is None else f"{cell:.1f}" if isinstance(cell, float) else " ".join(str(cell).split())
