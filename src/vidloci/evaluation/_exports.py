"""Write questions and results in the formats that other tools read."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from vidloci.core import AnyPath, Config, VidlociError, log, write_json
from vidloci.data import LENGTH_GROUPS, Example, FrameClock, read_questions, read_with_rows, write_questions
from vidloci.evaluation._grading import MISSING, clock_for
from vidloci.evaluation._records import Record
from vidloci.evaluation._score import load_predictions
from vidloci.models import LETTERS

Format = Literal["questions", "haystack", "tstar", "lmms-eval", "submission"]
SUBMITTED = ("nextqa", "nextgqa", "intentqa", "egoschema", "longvideobench", "amb")


def convert(
    questions: AnyPath,
    out: AnyPath,
    to: Format,
    predictions: AnyPath | None = None,
    config: Config | None = None,
) -> None:
    """`questions` and `haystack` are of the questions alone. The others need predictions, such as a run."""
    config, path = config or Config(), Path(questions)
    if to not in get_args(Format):
        raise VidlociError(f"--to {to}: choose from {', '.join(get_args(Format))}")
    if (predictions is None) != (to in ("questions", "haystack")):
        raise VidlociError(f"--to {to} {'needs' if predictions is None else 'takes no'} --predictions")
    if predictions is None:
        asked, clock = read_questions(path, config.data), FrameClock(config.data)
        if to == "questions":
            return write_questions(Path(out), asked)
        if asked[0].labels.benchmark == "longvideobench" and config.data.subset == "all":
            log.warning("Converting all %d questions; LV-Haystack's own are data.subset=haystack", len(asked))
        return write_json(Path(out), [_haystack_record(each, clock, "answer") for each in asked])
    asked, records = load_predictions(path, predictions, config)
    if to == "submission":
        return write_json(Path(out), submission(asked, records))
    clock = clock_for(asked, records, config)
    times_s = {
        each.id: [frame["time_s"] for frame in records.get(each.id, MISSING)["frames"]] for each in asked
    }
    # Both readers would sample uniformly for such a question, and say nothing.
    if empty := [name for name, each in times_s.items() if not each]:
        raise VidlociError(f"{predictions}: {len(empty)} questions have no frames, such as '{empty[0]}'")
    if to == "tstar":
        return write_json(Path(out), [_tstar_result(e, times_s[e.id], records[e.id], clock) for e in asked])
    rows = {example.id: row for example, row in read_with_rows(path, config.data)}
    return write_json(Path(out), _with_frame_numbers(asked, rows, times_s, clock))


def submission(questions: Sequence[Example], records: Mapping[str, Record]) -> dict[str, Any]:
    """In the benchmark's own format. A question with no choice gets a value that is no option's."""

    def entry(question: Example) -> Any:
        choice = records.get(question.id, MISSING)["choice"]
        chosen, true = (each if isinstance(each, int) else -1 for each in (choice, question.labels.answer))
        match question.labels.benchmark:
            case "longvideobench":
                return "" if choice is None else LETTERS[choice]
            case "egoschema":
                return chosen
            case "amb":
                return [chosen + 1, true + 1]
        return {"prediction": chosen, "answer": true if true >= 0 else None}

    return {each.id: entry(each) for each in questions}


def _haystack_record(question: Example, clock: FrameClock, answer_key: str) -> dict[str, Any]:
    groups = {name: int(seconds) for seconds, name in LENGTH_GROUPS.items()}
    return {
        "video_id": question.request.video.stem,
        "video_path": str(question.request.video),
        "question": question.request.question,
        "options": "\n".join(
            f"{a}) {option}" for a, option in zip(LETTERS, question.request.options, strict=False)
        ),
        answer_key: LETTERS[question.labels.answer] if isinstance(question.labels.answer, int) else "",
        "duration_group": groups.get(question.labels.length_group or "")
        if question.labels.benchmark != "vmb"
        else None,
        "gt_frame_index": list(question.labels.keyframe_numbers)
        or clock.numbers(question.request.video, question.labels.keyframes_s),
    }


def _tstar_result(
    question: Example, times_s: list[float], record: Record, clock: FrameClock
) -> dict[str, Any]:
    # T*'s script for answering reads the distribution alone, so all of its mass goes on our frames.
    seconds = np.bincount(list(map(int, times_s)), minlength=int(record.get("duration_s", 0)))
    return _haystack_record(question, clock, "gt_answer") | {
        "keyframe_timestamps": sorted(times_s),
        "keyframe_distribution": (seconds / seconds.sum()).tolist(),
    }


def _with_frame_numbers(
    questions: Sequence[Example],
    rows: Mapping[str, Any],
    times_s: Mapping[str, list[float]],
    clock: FrameClock,
) -> list[dict[str, Any]]:
    """AKS's reader throws away a list shorter than its budget, so such a list repeats its best frames."""
    budget = max(map(len, times_s.values()))
    if short := sum(len(each) < budget for each in times_s.values()):
        log.warning("%d questions have fewer than %d frames, and repeat some", short, budget)
    return [
        dict(rows[each.id].written)
        | {"frame_idx": sorted(islice(cycle(clock.numbers(each.request.video, times_s[each.id])), budget))}
        for each in questions
    ]
