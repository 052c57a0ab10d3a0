"""A run's figures, from its graded questions: means, intervals, and each benchmark's own table."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from statistics import NormalDist, fmean
from typing import Any

import numpy as np

from vidloci.core import Config, Floats
from vidloci.data import MODEL_LABELLED, Example
from vidloci.evaluation._grading import MOST_JUDGE_SCORE, f1
from vidloci.evaluation._records import FORMAT_VERSION, Graded

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 10_000
_YES_OR_NO = ("accuracy", "hit@")
_SEARCH_MEASURES = ("hit@", "moment_iou", "temporal", "visual", "semantic")

# The benchmarks' own columns: those that are the accuracy of some categories, and those that are a measure.
_CATEGORY_COLUMNS = {
    "nextqa": {
        "Why": "CW", "How": "CH", "Bef&Aft": "TN TP", "When": "TC", "Cnt": "DC", "Loc": "DL", "Other": "DO",
        "Acc_C": "CW CH", "Acc_T": "TN TP TC", "Acc_D": "DC DL DO",
    },
    "intentqa": {"CW": "CW", "CH": "CH", "TP&TN": "TP TN"},
    "amb": {**{f"Q{n}": f"Q{n}" for n in range(1, 9)}, "SQ": "Q1 Q2 Q3 Q4", "CO": "Q5 Q6", "TG": "Q7 Q8"},
    "longvideobench": {
        "Perception": "S2E S2O S2A E2O O2E T2E T2O T2A", "Relation": "E3E O3O SSS SOS SAA T3E T3O TOS TAA",
    },
}  # fmt: skip
_GROUNDING = ("Acc@GQA", "mIoP", "IoP@0.3", "IoP@0.5", "mIoU", "IoU@0.3", "IoU@0.5")
_MEASURE_COLUMNS = {
    "nextqa": {"Acc": "accuracy"},
    "intentqa": {"Total": "accuracy"},
    "amb": {"Total": "accuracy"},
    "longvideobench": {"Total": "accuracy"},
    "nextgqa": {"Acc@QA": "accuracy"} | {name: name for name in _GROUNDING},
    "haystack": {
        "Temporal P": "temporal_precision", "Temporal R": "temporal_recall", "Temporal F1": "temporal_f1",
        "Temporal P, earlier rule": "temporal_precision_earlier",
        "Temporal F1, earlier rule": "temporal_f1_earlier",
        "Visual P": "visual_precision", "Visual R": "visual_recall", "Visual F1": "visual_f1",
        "QA": "accuracy",
    },
}  # fmt: skip
_EGOSCHEMA_SETS = {500: "Subset", 5031: "Full set"}  # by their size; they differ by several points


def summarise(examples: Sequence[Example], graded: Sequence[Graded], config: Config) -> dict[str, Any]:
    """Return what `metrics.json` holds."""
    benchmark = examples[0].labels.benchmark
    statuses = Counter(each.status for each in graded)
    costs = [each.cost for each in graded if each.cost]
    overall = _means(graded, config.search.k)
    yes_or_no = {name: _values(graded, name) for name in overall if name.startswith(_YES_OR_NO)}
    with_accuracy = {
        name: _against_accuracy(graded, name) for name in overall if name.startswith(_SEARCH_MEASURES)
    }
    return {
        "format_version": FORMAT_VERSION,
        "benchmark": benchmark,
        **overall,
        **{status: statuses[status] for status in ("unparsed", "failed", "missing", "unjudged")},
        "model_labelled": sum(each.labels.provenance == MODEL_LABELLED for each in examples),
        "intervals": {name: list(interval(name, values)) for name, values in yes_or_no.items() if values},
        "official": official(benchmark, graded),
        "categories": _grouped(graded, lambda each: each.category, config.search.k),
        "lengths": _grouped(graded, lambda each: each.length_group, config.search.k),
        "correlations": {name: found for name, found in with_accuracy.items() if found},
        "mean_cost": {key: fmean(cost.get(key, 0) for cost in costs) for key in (costs[0] if costs else ())},
    }


def mean_of(graded: Sequence[Graded], measure: str) -> float | None:
    """Average in percent, but the judge's 0 to 5. The visual and semantic F1 are of the two means."""
    if measure in ("visual_f1", "semantic_f1"):
        precision, recall = (mean_of(graded, measure.replace("f1", name)) for name in ("precision", "recall"))
        return None if precision is None or recall is None else f1(precision, recall)
    values = _values(graded, measure)
    return scale_of(measure) * fmean(values) if values else None


def scale_of(measure: str) -> int:
    return MOST_JUDGE_SCORE if measure == "judge" else 100


def official(benchmark: str | None, graded: Sequence[Graded]) -> dict[str, float]:
    """Return the benchmark's own table, without the columns that have no question."""
    columns: dict[str, float | None] = {}
    if benchmark == "longvideobench":
        for group in ("XLong", "Long", "Medium", "Short"):
            columns[group] = mean_of([each for each in graded if each.length_group == group], "accuracy")
    elif benchmark == "egoschema":
        count = len(_values(graded, "accuracy"))
        columns[_EGOSCHEMA_SETS.get(count, f"Of {count} questions")] = mean_of(graded, "accuracy")
    elif benchmark == "vmb":
        for group in ("Short", "Medium", "Long", "All"):
            part = [each for each in graded if group in ("All", each.length_group)]
            for kind in ("Spatial", "Temporal", "Layout"):
                columns[f"{group} {kind}"] = _accuracy_in(part, kind)
            columns[f"{group} OE"] = mean_of(part, "judge")
    for name, categories in _CATEGORY_COLUMNS.get(benchmark or "", {}).items():
        columns[name] = _accuracy_in(graded, categories)
    for name, measure in _MEASURE_COLUMNS.get(benchmark or "", {}).items():
        columns[name] = mean_of(graded, measure)
    return {name: value for name, value in columns.items() if value is not None}


def interval(measure: str, values: Sequence[float]) -> tuple[float, float]:
    """Return the 95% interval of a measure's mean, from each question's value between 0 and 1."""
    if measure.startswith(_YES_OR_NO) and set(values) <= {0, 1}:
        low, high = wilson_interval(values)
        return low, high
    return bootstrap_interval(scale_of(measure) * np.array(values))


def wilson_interval(outcomes: Sequence[float]) -> list[float]:
    """Return the 95% interval in percent, for outcomes that are 0 or 1."""
    count = len(outcomes)
    share = fmean(outcomes)
    centre = share + _Z**2 / (2 * count)
    reach = _Z * (share * (1 - share) / count + (_Z / count / 2) ** 2) ** 0.5
    return [100 * min(1, max(0, (centre + sign * reach) / (1 + _Z**2 / count))) for sign in (-1, 1)]


def bootstrap_interval(values: Floats) -> tuple[float, float]:
    """Return the mean's 95% interval. Give it differences, question by question, for a paired interval."""
    distinct, counts = np.unique(values, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(values), counts / len(values), _RESAMPLES)
    low, high = np.percentile(drawn @ distinct / len(values), [2.5, 97.5]).tolist()
    return low, high


def correlations(pairs: Sequence[tuple[float, float]]) -> dict[str, float] | None:
    """Return the correlations, with None where either side never varies."""
    sides = np.transpose(pairs)
    if len(pairs) < 3 or not np.ptp(sides, axis=1).all():
        return None
    ranks = np.array([_ranks(side) for side in sides])
    return {"pearson": float(np.corrcoef(sides)[0, 1]), "spearman": float(np.corrcoef(ranks)[0, 1])}


def _ranks(values: Floats) -> Floats:
    """Ties share their mean rank. SciPy has this, but importing its statistics takes a second."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places]


def _against_accuracy(graded: Sequence[Graded], measure: str) -> dict[str, float] | None:
    both = [each.measures for each in graded if {measure, "accuracy"} <= each.measures.keys()]
    return correlations([(each[measure], each["accuracy"]) for each in both])


def _accuracy_in(graded: Sequence[Graded], categories: str) -> float | None:
    names = categories.upper().split()
    return mean_of([each for each in graded if (each.category or "").upper() in names], "accuracy")


def _means(graded: Sequence[Graded], k: int) -> dict[str, Any]:
    names = ["accuracy", "hit@1", f"hit@{k}", *(name for each in graded for name in each.measures)]
    names += [f"{kind}_f1" for kind in ("visual", "semantic") if f"{kind}_recall" in names]
    counts = {"questions": len(graded), "graded": len(_values(graded, "accuracy"))}
    return counts | {name: mean_of(graded, name) for name in dict.fromkeys(names)}


def _grouped(graded: Sequence[Graded], group_of: Callable[[Graded], str | None], k: int) -> dict[str, Any]:
    groups = defaultdict(list)
    for each in graded:
        if name := group_of(each):
            groups[name].append(each)
    return {name: _means(group, k) for name, group in sorted(groups.items())}


def _values(graded: Sequence[Graded], measure: str) -> list[float]:
    return [each.measures[measure] for each in graded if measure in each.measures]


def adjusted_rand(pairs: Sequence[tuple[Hashable, Hashable]]) -> float:
    """Give the adjusted Rand index of each item's labelled group and its predicted one."""

    def together(items: Sequence[Hashable]) -> int:
        return sum(math.comb(count, 2) for count in Counter(items).values())

    labelled, predicted = (together(side) for side in zip(*pairs, strict=True))
    chance = labelled * predicted / math.comb(len(pairs), 2)
    return (together(pairs) - chance) / ((labelled + predicted) / 2 - chance)
