"""Grade each question's record. Every question counts: a failed, unparsed or missing one scores 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vidloci.core import Config, Span, VidlociError, digest, log, track
from vidloci.data import Example, FrameClock
from vidloci.evaluation._measures import grounding, is_hit, temporal
from vidloci.evaluation._records import Record
from vidloci.models import Encoder

MISSING: Record = {"status": "missing", "frames": [], "choice": None, "cost": None}
MOST_JUDGE_SCORE = 5
_MOMENT_REACH_S = 2.0  # on each side of the best frame, for a prediction with frames and no span


@dataclass(frozen=True)
class Graded:
    id: str
    question: str
    """A digest of its words and labels."""
    status: str
    category: str | None
    length_group: str | None
    measures: dict[str, float]
    """From 0 to 1: only those for which the question has a label and the system gave that kind of output."""
    cost: dict[str, Any] | None


def length_group(duration_s: float) -> str:
    """VMB's groups."""
    return "Short" if duration_s < 180 else "Medium" if duration_s <= 600 else "Long"


def clock_for(questions: Sequence[Example], records: Mapping[str, Record], config: Config) -> FrameClock:
    rates = {each.request.video: rate for each in questions if (rate := records.get(each.id, {}).get("fps"))}
    return FrameClock(config.data, rates)


def grade(
    questions: Sequence[Example], records: Mapping[str, Record], config: Config, answered: bool
) -> list[Graded]:
    own = [MISSING | records.get(each.id, {}) for each in questions]
    searched = any(each["frames"] for each in own) or all(each["status"] == "failed" for each in own)
    spanned, judged = (any(key in each for each in own) for key in ("span", "judge"))
    matches = (
        _frame_matches(questions, own, config, clock_for(questions, records, config)) if searched else {}
    )
    graded, groups = [], _length_groups(questions, own)
    for question, record in zip(questions, own, strict=True):
        measures, times_s, status = matches.get(question.id, {}), _times_s(record), record["status"]
        if answered and isinstance(question.labels.answer, int):
            measures["accuracy"] = float(record["choice"] == question.labels.answer)
        if judged and isinstance(question.labels.answer, str):
            mark = record.get("judge", {}).get("score")
            measures["judge"] = (mark or 0) / MOST_JUDGE_SCORE
            status = "unjudged" if mark is None and status == "ok" else status
        if searched and question.labels.spans:
            measures |= {f"hit@{k}": float(is_hit(question, times_s, k)) for k in (1, config.search.k)}
        if question.labels.spans and (spanned or (searched and question.labels.benchmark == "nextgqa")):
            measures |= grounding(question.labels.spans, predicted_span(record))
            if "accuracy" in measures:
                measures["Acc@GQA"] = measures["accuracy"] * measures["IoP@0.5"]
        graded.append(
            Graded(
                question.id,
                _identity(question),
                status,
                question.labels.category,
                groups[question.id],
                measures,
                record["cost"],
            )
        )
    return graded


def _identity(question: Example) -> str:
    labels = (
        question.labels.answer,
        question.labels.spans,
        question.labels.keyframes_s,
        question.labels.keyframe_numbers,
    )
    return digest(question.request.question, question.request.options, *labels)


def _length_groups(questions: Sequence[Example], records: Sequence[Record]) -> dict[str, str | None]:
    """A question whose video could not be read still belongs to a group, if any question does."""
    pairs = zip(questions, records, strict=True)
    of_video = {
        each.request.video: length_group(record["duration_s"])
        for each, record in pairs
        if "duration_s" in record
    }
    groups = {each.id: each.labels.length_group or of_video.get(each.request.video) for each in questions}
    otherwise = "Unknown" if any(groups.values()) else None
    return {name: group or otherwise for name, group in groups.items()}


def predicted_span(record: Record) -> Span | None:
    if "span" in record or not record["frames"]:
        return record.get("span")
    best_s = record["frames"][0]["time_s"]
    return max(0.0, best_s - _MOMENT_REACH_S), min(
        best_s + _MOMENT_REACH_S, record.get("duration_s", float("inf"))
    )


def _times_s(record: Record) -> list[float]:
    return [frame["time_s"] for frame in record["frames"]]


def _frame_matches(
    questions: Sequence[Example], records: Sequence[Record], config: Config, clock: FrameClock
) -> dict[str, dict[str, float]]:
    """Each kind of measure is given for all labelled questions or for none, since a part would mislead."""
    try:
        # A video that failed may have no rate, and with no frames any true time scores 0.
        times = [
            (
                each,
                (each.labels.keyframes_s or clock.seconds(each.request.video, each.labels.keyframe_numbers))
                if record["frames"]
                else (0.0,),
                _times_s(record),
            )
            for each, record in zip(questions, records, strict=True)
            if each.labels.keyframes_s or each.labels.keyframe_numbers
        ]
    except VidlociError as error:
        log.warning("No search metrics: %s", error)
        return {}
    settings = config.eval
    matches = {each.id: temporal(true_s, found_s, settings.tolerance_s) for each, true_s, found_s in times}
    if settings.ssim == "none" and not settings.semantic:
        return matches
    from vidloci.evaluation._similarity import no_similarity, similarities

    encoder = Encoder(config.encoder, config.device)
    try:
        return {
            each.id: matches[each.id]
            | (
                similarities(clock.open(each.request.video), true_s, found_s, settings, encoder)
                if found_s
                else no_similarity(settings)
            )
            for each, true_s, found_s in track(times, "Comparing frames", len(times))
        }
    except VidlociError as error:
        log.warning("No visual or semantic metrics: %s", error)
        return matches
