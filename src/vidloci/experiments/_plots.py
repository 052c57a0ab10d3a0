"""An experiment's plots: its main measure against the arms, and against the videos' length."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from vidloci.core import Output
from vidloci.data import LENGTH_GROUPS
from vidloci.evaluation import Estimate, Run
from vidloci.report import drawing

_PANEL_INCHES = 4.6, 3.4


def plot_arms(
    arms: Mapping[str, Sequence[Run]], estimates: Sequence[Estimate], measure: str, output: Output
) -> None:
    means, lows, highs = np.transpose(estimates)
    steps = [
        fmean(run.metrics["mean_cost"].get("scorer_calls", math.nan) for run in runs)
        for runs in arms.values()
    ]
    with drawing(output, 2 * _PANEL_INCHES[0], _PANEL_INCHES[1]) as figure:
        left, right = figure.subplots(1, 2)
        left.errorbar(list(arms), means, np.abs([means - lows, highs - means]), marker="o", capsize=4)
        left.set(ylabel=f"{measure}, with its 95% interval")
        right.plot(list(arms), steps, marker="o", color="tab:red")
        right.set(ylabel="Search steps a question", ylim=(0, None))
        figure.autofmt_xdate()


def plot_lengths(arms: Mapping[str, Sequence[Run]], measure: str, output: Output) -> None:
    with drawing(output, *_PANEL_INCHES) as figure:
        axes = figure.subplots()
        for name, runs in arms.items():
            lengths = runs[0].metrics["lengths"]
            groups = [
                group for group in dict.fromkeys([*LENGTH_GROUPS.values(), *lengths]) if group in lengths
            ]
            by_seed = np.array(
                [[run.metrics["lengths"][group].get(measure) for group in groups] for run in runs], float
            )
            labels = [f"{group} ({lengths[group]['questions']})" for group in groups]
            axes.plot(labels, by_seed.mean(0), marker="o", label=name)
        axes.set(xlabel="Video length (questions)", ylabel=measure)
        axes.legend()
