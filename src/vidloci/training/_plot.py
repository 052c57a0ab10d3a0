"""Draw a run's curves, with a panel for each figure."""

import csv
import math
from collections import defaultdict
from pathlib import Path

from vidloci.core import atomic_path, read_text

_COLUMNS = 4


def plot_curves(metrics: Path, picture: Path) -> None:
    from matplotlib.figure import Figure

    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for row in csv.DictReader(read_text(metrics).splitlines()):
        curves[row["name"]][int(row["step"])] = float(row["value"])
    names = [name for name in curves if not name.endswith(("_low", "_high", "/questions"))]
    if not names:
        return
    rows = math.ceil(len(names) / _COLUMNS)
    figure = Figure((3.2 * _COLUMNS, 2.4 * rows), dpi=100, layout="constrained")
    for number, name in enumerate(names, start=1):
        axes = figure.add_subplot(rows, _COLUMNS, number, title=name, xlabel="step")
        axes.plot(*zip(*curves[name].items(), strict=True), marker="." * name.startswith("validation"))
        if lows := curves.get(f"{name}_low"):
            axes.fill_between(
                list(lows), list(lows.values()), list(curves[f"{name}_high"].values()), alpha=0.2
            )
    with atomic_path(picture) as partial:
        figure.savefig(partial, format="png")
