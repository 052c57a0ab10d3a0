"""Grade each question's record, from 0 to 1. Every question counts: a failed or missing one scores 0."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from vidloci.core import Config, EvalConfig, Floats, Pixels, Span, VidlociError, digest, log, track
from vidloci.data import Example, FrameClock, Labels
from vidloci.evaluation._records import MISSING, Graded, Record, frame_times_s
from vidloci.models import Encoder
from vidloci.video import Video

Measures = dict[str, float]

MOST_JUDGE_SCORE = 5
_GROUNDING_THRESHOLDS = (0.3, 0.5)
_GROUNDING_REACH_S = 2.0  # on each side of the best frame, for a prediction with frames and no span
# LV-Haystack's released scorer takes rows for channels, so its window slides over width and colour.
_SSIM_AXES = {"standard": (0, 1), "released": (1, 2)}
_SSIM_C1 = 0.01**2
_SSIM_C2 = 0.03**2


def grade(
    examples: Sequence[Example], records: Mapping[str, Record], config: Config, answered: bool
) -> list[Graded]:
    # A measure is given for every question that has its label or for none, since a part would mislead.
    records = {each.id: MISSING | records.get(each.id, {}) for each in examples}
    with_frames = [each for each in records.values() if each["frames"]]
    searched = bool(with_frames) or all(each["status"] == "failed" for each in records.values())
    has_spans = any("span" in each for each in records.values())
    judged = any("judge" in each for each in records.values())
    # A run begun by version 0.1 has frames with no moments.
    has_moments = any(each["moments"] for each in records.values())
    has_moments = has_moments and all(each["moments"] for each in with_frames)
    matches = _keyframe_matches(examples, records, config) if searched else {}
    groups = _length_groups(examples, records)
    graded = []
    for example in examples:
        labels = example.labels
        record = records[example.id]
        status = record["status"]
        measures = matches.get(example.id, {})
        if answered and isinstance(labels.answer, int):
            measures["accuracy"] = float(record["choice"] == labels.answer)
        if judged and isinstance(labels.answer, str):
            mark = record.get("judge", {}).get("score")
            measures["judge"] = (mark or 0) / MOST_JUDGE_SCORE
            if mark is None and status == "ok":
                status = "unjudged"
        if labels.spans and searched:
            for k in (1, config.search.k):
                measures[f"hit@{k}"] = float(hit_at_k(frame_times_s(record), labels.spans, k))
        if labels.spans and has_moments:
            measures["moment_iou"] = nearest_iou(_first_moment(record), labels.spans)
        if labels.spans and (has_spans or (searched and labels.benchmark == "nextgqa")):
            measures |= grounding(labels.spans, _grounded_span(record))
            if "accuracy" in measures:
                measures["Acc@GQA"] = measures["accuracy"] * measures["IoP@0.5"]
        group = groups[example.id]
        graded.append(
            Graded(example.id, _identity(example), status, labels.category, group, measures, record["cost"])
        )
    return graded


def hit_at_k(times_s: Sequence[float], spans: Sequence[Span], k: int) -> bool:
    """Tell whether one of the first k times lies in a span."""
    return any(map(Labels(spans=tuple(spans)).is_evidence, times_s[:k]))


def nearest_iou(found: Span | None, spans: Sequence[Span]) -> float:
    """Overlap over union with the labelled span that fits best. Nothing found, or an instant, scores 0."""
    if found is None or found[0] == found[1]:
        return 0.0
    return max(_shared_s(found, span) / (max(*found, *span) - min(*found, *span)) for span in spans)


def grounding(spans: Sequence[Span], found: Span | None) -> Measures:
    """NExT-GQA's measures. Each of IoP and IoU is the best over the true spans."""
    best = {"IoP": _nearest_iop(found, spans), "IoU": nearest_iou(found, spans)}
    measures = {f"m{name}": value for name, value in best.items()}
    for name, value in best.items():
        measures |= {f"{name}@{least}": float(value >= least) for least in _GROUNDING_THRESHOLDS}
    return measures


def temporal(true_s: Sequence[float], found_s: Sequence[float], tolerance_s: float) -> Measures:
    """LV-Haystack's, by its released rule and its earlier one, whose precision counts true frames."""
    matches = np.abs(np.subtract.outer(true_s, found_s)) <= tolerance_s + 1e-9
    recalled = int(matches.any(1).sum())
    recall = recalled / len(true_s)
    precision = int(matches.any(0).sum()) / max(1, len(found_s))
    earlier_precision = recalled / max(1, len(found_s))
    return {
        "temporal_precision": precision,
        "temporal_recall": recall,
        "temporal_f1": f1(precision, recall),
        "temporal_precision_earlier": earlier_precision,
        "temporal_f1_earlier": f1(earlier_precision, recall),
    }


def f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def ssim(first: Pixels, second: Pixels, rule: str = "standard") -> float:
    from scipy.ndimage import gaussian_filter

    def mean(values: Floats) -> Floats:
        return gaussian_filter(values, sigma=1.5, mode="constant", radius=5, axes=_SSIM_AXES[rule])

    a, b = (each.astype(np.float32) / 255 for each in (first, second))
    mean_a, mean_b = mean(a), mean(b)
    product = mean_a * mean_b
    squares = mean_a**2 + mean_b**2
    agreement = (2 * product + _SSIM_C1) * (2 * (mean(a * b) - product) + _SSIM_C2)
    return float(np.mean(agreement / ((squares + _SSIM_C1) * (mean(a * a + b * b) - squares + _SSIM_C2))))


def length_group(duration_s: float) -> str:
    """VMB's groups."""
    return "Short" if duration_s < 180 else "Medium" if duration_s <= 600 else "Long"


def clock_for(examples: Sequence[Example], records: Mapping[str, Record], config: Config) -> FrameClock:
    rates = {each.request.video: rate for each in examples if (rate := records.get(each.id, {}).get("fps"))}
    return FrameClock(config.data, rates)


def _shared_s(one: Span, other: Span) -> float:
    return max(0.0, min(one[1], other[1]) - max(one[0], other[0]))


def _nearest_iop(found: Span | None, spans: Sequence[Span]) -> float:
    """Return the share of the found span that lies in one true span."""
    if found is None:
        return 0.0
    if found[0] == found[1]:
        return float(any(start_s <= found[0] <= end_s for start_s, end_s in spans))
    return max(_shared_s(found, span) for span in spans) / (found[1] - found[0])


def _first_moment(record: Record) -> Span | None:
    return next(((each["start_s"], each["end_s"]) for each in record["moments"]), None)


def _grounded_span(record: Record) -> Span | None:
    if "span" in record or not record["frames"]:
        return record.get("span")
    best_s = record["frames"][0]["time_s"]
    end_s = min(best_s + _GROUNDING_REACH_S, record.get("duration_s", math.inf))
    return max(0.0, best_s - _GROUNDING_REACH_S), end_s


def _identity(example: Example) -> str:
    labels = example.labels
    truth = labels.answer, labels.spans, labels.keyframes_s, labels.keyframe_numbers
    return digest(example.request.question, example.request.options, *truth)


def _length_groups(examples: Sequence[Example], records: Mapping[str, Record]) -> dict[str, str | None]:
    # A question whose video could not be read still belongs to a group, if any question does.
    of_video = {
        each.request.video: length_group(records[each.id]["duration_s"])
        for each in examples
        if "duration_s" in records[each.id]
    }
    groups = {each.id: each.labels.length_group or of_video.get(each.request.video) for each in examples}
    otherwise = "Unknown" if any(groups.values()) else None
    return {name: group or otherwise for name, group in groups.items()}


def _keyframe_matches(
    examples: Sequence[Example], records: Mapping[str, Record], config: Config
) -> dict[str, Measures]:
    """Return how near the found frames are to the true ones: in time and, if asked for, in looks."""
    clock = clock_for(examples, records, config)
    labelled = [each for each in examples if each.labels.keyframes_s or each.labels.keyframe_numbers]
    found_s = {each.id: frame_times_s(records[each.id]) for each in labelled}
    try:
        # A video that failed may have no rate, and with no frames any true time scores 0.
        true_s = {each.id: clock.keyframes_s(each) if found_s[each.id] else (0.0,) for each in labelled}
    except VidlociError as error:
        log.warning("No search metrics: %s", error)
        return {}
    matches = {name: temporal(true_s[name], found_s[name], config.eval.tolerance_s) for name in found_s}
    if config.eval.ssim == "none" and not config.eval.semantic:
        return matches
    encoder = Encoder(config.encoder, config.device)
    likeness = {}
    try:
        for each in track(labelled, "Comparing frames", len(labelled)):
            true, found = [], []
            if found_s[each.id]:
                video = clock.open(each.request.video)
                true, found = _pictures(video, true_s[each.id]), _pictures(video, found_s[each.id])
            likeness[each.id] = _likeness(true, found, config.eval, encoder)
    except VidlociError as error:
        log.warning("No visual or semantic metrics: %s", error)
        return matches
    return {name: matches[name] | likeness[name] for name in matches}


def _pictures(video: Video, times_s: Sequence[float]) -> list[Pixels]:
    return [frame.pixels for frame in video.frames_at(np.clip(times_s, 0, video.duration_s))]


def _likeness(true: list[Pixels], found: list[Pixels], config: EvalConfig, encoder: Encoder) -> Measures:
    """Return the mean of each frame's best match on the other side, or 0 if nothing was found."""
    tables = {}
    if config.ssim != "none":
        tables["visual"] = np.array([[ssim(a, b, config.ssim) for b in found] for a in true])
    if config.semantic:
        first, second = (np.array(list(encoder.embed_pictures(each))) for each in (true, found))
        tables["semantic"] = first @ second.T
    measures = {}
    for kind, table in tables.items():
        measures[f"{kind}_precision"] = float(table.max(0).mean()) if found else 0.0
        measures[f"{kind}_recall"] = float(table.max(1).mean()) if found else 0.0
    return measures
