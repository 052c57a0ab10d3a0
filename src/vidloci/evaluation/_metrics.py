"""A run's figures, from its graded questions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from vidloci.core import Config
from vidloci.data import MODEL_LABELLED, Example
from vidloci.evaluation._breakdowns import mean_of, official
from vidloci.evaluation._grading import Graded
from vidloci.evaluation._records import FORMAT_VERSION
from vidloci.evaluation._statistics import correlations, wilson_interval

_SEARCH_MEASURES = ("hit@", "temporal", "visual", "semantic")


def summarise(questions: Sequence[Example], graded: Sequence[Graded], config: Config) -> dict[str, Any]:
    statuses, k = Counter(each.status for each in graded), config.search.k
    costs, benchmark = [each.cost for each in graded if each.cost], questions[0].labels.benchmark
    overall = _scores(graded, k)
    yes_or_no = {name: _values(graded, name) for name in overall if name.startswith(("accuracy", "hit@"))}
    answered = [each for each in graded if "accuracy" in each.measures]
    return {
        "format_version": FORMAT_VERSION,
        "benchmark": benchmark,
        **overall,
        **{status: statuses[status] for status in ("unparsed", "failed", "missing", "unjudged")},
        "model_labelled": sum(each.labels.provenance == MODEL_LABELLED for each in questions),
        "intervals": {name: wilson_interval(values) for name, values in yes_or_no.items() if values},
        "official": official(benchmark, graded),
        "categories": _grouped(graded, lambda each: each.category, k),
        "lengths": _grouped(graded, lambda each: each.length_group, k),
        "correlations": {
            name: found
            for name in overall
            if name.startswith(_SEARCH_MEASURES)
            and (part := [each for each in answered if name in each.measures])
            and (found := correlations(_values(part, name), _values(part, "accuracy")))
        },
        "mean_cost": {key: fmean(cost.get(key, 0) for cost in costs) for key in (costs[0] if costs else ())},
    }


def _scores(graded: Sequence[Graded], k: int) -> dict[str, Any]:
    names = ["accuracy", "hit@1", f"hit@{k}", *(name for each in graded for name in each.measures)]
    names += [f"{kind}_f1" for kind in ("visual", "semantic") if f"{kind}_recall" in names]
    counts = {"questions": len(graded), "graded": len(_values(graded, "accuracy"))}
    return counts | {name: mean_of(graded, name) for name in dict.fromkeys(names)}


def _grouped(graded: Sequence[Graded], group_of: Callable[[Graded], str | None], k: int) -> dict[str, Any]:
    groups = defaultdict(list)
    for each in graded:
        if name := group_of(each):
            groups[name].append(each)
    return {name: _scores(group, k) for name, group in sorted(groups.items())}


def _values(graded: Sequence[Graded], measure: str) -> list[float]:
    return [each.measures[measure] for each in graded if measure in each.measures]
