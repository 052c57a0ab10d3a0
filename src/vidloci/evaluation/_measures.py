"""One question's measures, each from 0 to 1."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from vidloci.core import Span
from vidloci.data import Example

_THRESHOLDS = (0.3, 0.5)


def is_hit(question: Example, times_s: Sequence[float], k: int) -> bool:
    return any(map(question.labels.is_evidence, times_s[:k]))


def hit_rate(questions: Sequence[Example], times_s: Mapping[str, Sequence[float]], k: int) -> float | None:
    """Of the questions that have spans, the percentage with one of its first k frames inside one."""
    hits = [is_hit(each, times_s[each.id], k) for each in questions if each.labels.spans]
    return 100 * fmean(hits) if hits else None


def temporal(true_s: Sequence[float], predicted_s: Sequence[float], tolerance_s: float) -> dict[str, float]:
    """LV-Haystack's, by its released rule and its earlier one, whose precision counts true frames."""
    matches = np.abs(np.subtract.outer(true_s, predicted_s)) <= tolerance_s + 1e-9
    found, count = int(matches.any(1).sum()), max(1, len(predicted_s))
    recall, released, earlier = found / len(true_s), int(matches.any(0).sum()) / count, found / count
    return {
        "temporal_precision": released,
        "temporal_recall": recall,
        "temporal_f1": f1(released, recall),
        "temporal_precision_earlier": earlier,
        "temporal_f1_earlier": f1(earlier, recall),
    }


def grounding(spans: Sequence[Span], predicted: Span | None) -> dict[str, float]:
    """NExT-GQA's. Each of IoP and IoU is the best over the true spans."""
    pairs = [_overlaps(span, predicted) for span in spans] if predicted else [(0.0, 0.0)]
    best = {"IoP": max(iop for iop, _ in pairs), "IoU": max(iou for _, iou in pairs)}
    passed = {
        f"{name}@{least}": float(value >= least) for name, value in best.items() for least in _THRESHOLDS
    }
    return {f"m{name}": value for name, value in best.items()} | passed


def f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _overlaps(true: Span, predicted: Span) -> tuple[float, float]:
    if (length_s := predicted[1] - predicted[0]) == 0:
        return float(true[0] <= predicted[0] <= true[1]), 0.0
    shared_s = max(0.0, min(true[1], predicted[1]) - max(true[0], predicted[0]))
    return shared_s / length_s, shared_s / (true[1] - true[0] + length_s - shared_s)
