"""A run's figures. Every question counts: a failed or unparsed one is a miss."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from vidloci.core._types import Question
from vidloci.evaluation._records import FORMAT_VERSION, Record


def summarise(
    questions: Sequence[Question], records: Mapping[str, Record], k: int, answered: bool
) -> dict[str, Any]:
    statuses = Counter(records[each.id]["status"] for each in questions)
    costs = [records[each.id]["cost"] for each in questions if records[each.id]["cost"]]
    categories = defaultdict(list)
    for question in questions:
        if question.category:
            categories[question.category].append(question)
    return {
        "format_version": FORMAT_VERSION,
        **_scores(questions, records, k, answered),
        "unparsed": statuses["unparsed"],
        "failed": statuses["failed"],
        "categories": {
            name: _scores(group, records, k, answered) for name, group in sorted(categories.items())
        },
        "mean_cost": {key: fmean(cost[key] for cost in costs) for key in (costs[0] if costs else ())},
    }


def hit_rate(questions: Sequence[Question], times_s: Mapping[str, Sequence[float]], k: int) -> float | None:
    """Of the questions that have spans, the percentage with one of its first k frames inside one."""
    return _percent([any(map(each.is_evidence, times_s[each.id][:k])) for each in questions if each.spans])


def _scores(
    questions: Sequence[Question], records: Mapping[str, Record], k: int, answered: bool
) -> dict[str, Any]:
    times_s = {each.id: [frame["time_s"] for frame in records[each.id]["frames"]] for each in questions}
    searched = any(times_s.values()) or all(records[each.id]["status"] == "failed" for each in questions)
    gradable = [each for each in questions if answered and isinstance(each.answer, int)]
    return {
        "questions": len(questions),
        "graded": len(gradable),
        "accuracy": _percent([records[each.id]["choice"] == each.answer for each in gradable]),
        **{f"hit@{depth}": hit_rate(questions, times_s, depth) if searched else None for depth in (1, k)},
    }


def _percent(outcomes: Sequence[bool]) -> float | None:
    return 100 * fmean(outcomes) if outcomes else None
