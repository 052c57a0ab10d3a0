"""Write questions and results in the formats that other tools read."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from vidloci.core import AnyPath, Config, Output, VidlociError, log, write_json
from vidloci.data import (
    LENGTH_GROUPS,
    Example,
    FrameClock,
    Row,
    read_questions,
    read_with_rows,
    write_questions,
)
from vidloci.evaluation._grading import clock_for
from vidloci.evaluation._predictions import load_predictions
from vidloci.evaluation._records import MISSING, RECORDS, Record, frame_times_s
from vidloci.models import LETTERS

Format = Literal["questions", "haystack", "tstar", "lmms-eval", "submission"]
SUBMITTED = ("nextqa", "nextgqa", "intentqa", "egoschema", "longvideobench", "amb")
_DURATION_GROUPS = {name: seconds for seconds, name in LENGTH_GROUPS.items()}


def convert(
    questions: AnyPath,
    out: AnyPath,
    to: Format,
    predictions: AnyPath | None = None,
    config: Config | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Write questions, keyframes or answers in another tool's format.

    Args:
        questions: A question file, or a benchmark's folder.
        out: The file to write.
        to: `questions` or `haystack`, which hold the questions alone; or `tstar`, `lmms-eval` or
            `submission`, which need predictions. docs/evaluating.md describes each.
        predictions: A run's folder, or any file that `score` reads.
        config: Its `data` settings choose the questions, and give the rate of frame numbers.
        overwrite: Whether to replace a file that is not an unedited conversion.

    Raises:
        VidlociError: If a file cannot be read, or the format needs frames that a question lacks.

    Example:
        >>> vidloci.convert("questions.jsonl", "frames.json", "lmms-eval", "run")
        >>> vidloci.score("questions.jsonl", "frames.json")["missing"]
        0
    """
    config = config or Config()
    path = Path(questions)
    if to not in get_args(Format):
        raise VidlociError(f"--to {to}: choose from {', '.join(get_args(Format))}")
    if (predictions is None) != (to in ("questions", "haystack")):
        raise VidlociError(f"--to {to} {'needs' if predictions is None else 'takes no'} --predictions")
    output = Output(
        out, "conversion", [path, predictions, predictions and Path(predictions, RECORDS)], overwrite
    )
    with output.writing() as file:
        if predictions is not None:
            write_json(file, _converted_predictions(path, predictions, to, config))
        elif to == "questions":
            write_questions(file, read_questions(path, config.data))
        else:
            write_json(file, _as_haystack(read_questions(path, config.data), config))


def _as_haystack(examples: Sequence[Example], config: Config) -> list[dict[str, Any]]:
    if examples[0].labels.benchmark == "longvideobench" and config.data.subset == "all":
        log.warning("Converting all %d questions; LV-Haystack's own are data.subset=haystack", len(examples))
    clock = FrameClock(config.data)
    return [_haystack_record(example, clock, "answer") for example in examples]


def submission(examples: Sequence[Example], records: Mapping[str, Record]) -> dict[str, Any]:
    """Return predictions in the benchmark's own format.

    A question with no choice gets a value that is no option's.
    """

    def entry(example: Example) -> Any:
        choice = records.get(example.id, MISSING)["choice"]
        chosen, true = (each if isinstance(each, int) else -1 for each in (choice, example.labels.answer))
        match example.labels.benchmark:
            case "longvideobench":
                return "" if choice is None else LETTERS[choice]
            case "egoschema":
                return chosen
            case "amb":
                return [chosen + 1, true + 1]
        return {"prediction": chosen, "answer": true if true >= 0 else None}

    return {each.id: entry(each) for each in examples}


def _converted_predictions(questions: Path, predictions: AnyPath, to: Format, config: Config) -> Any:
    examples, records = load_predictions(questions, predictions, config)
    if to == "submission":
        return submission(examples, records)
    # Both readers would sample uniformly for such a question, and say nothing.
    if empty := [each.id for each in examples if not records.get(each.id, MISSING)["frames"]]:
        raise VidlociError(f"{predictions}: {len(empty)} questions have no frames, such as '{empty[0]}'")
    clock = clock_for(examples, records, config)
    if to == "tstar":
        return [_tstar_result(each, records[each.id], clock) for each in examples]
    rows = {example.id: row for example, row in read_with_rows(questions, config.data)}
    numbers = {
        each.id: clock.numbers(each.request.video, frame_times_s(records[each.id])) for each in examples
    }
    return _with_frame_numbers(rows, numbers)


def _haystack_record(example: Example, clock: FrameClock, answer_key: str) -> dict[str, Any]:
    request = example.request
    labels = example.labels
    return {
        "video_id": request.video.stem,
        "video_path": str(request.video),
        "question": request.question,
        "options": "\n".join(f"{LETTERS[place]}) {option}" for place, option in enumerate(request.options)),
        answer_key: LETTERS[labels.answer] if isinstance(labels.answer, int) else "",
        "duration_group": None
        if labels.benchmark == "vmb"
        else _DURATION_GROUPS.get(labels.length_group or ""),
        "gt_frame_index": list(labels.keyframe_numbers) or clock.numbers(request.video, labels.keyframes_s),
    }


def _tstar_result(example: Example, record: Record, clock: FrameClock) -> dict[str, Any]:
    times_s = frame_times_s(record)
    # T*'s script for answering reads the distribution alone, so all of its mass goes on our frames.
    seconds = np.bincount(list(map(int, times_s)), minlength=int(record.get("duration_s", 0)))
    return _haystack_record(example, clock, "gt_answer") | {
        "keyframe_timestamps": sorted(times_s),
        "keyframe_distribution": (seconds / seconds.sum()).tolist(),
    }


def _with_frame_numbers(rows: Mapping[str, Row], numbers: Mapping[str, list[int]]) -> list[dict[str, Any]]:
    """AKS's reader throws away a list shorter than its budget, so such a list repeats its best frames."""
    budget = max(map(len, numbers.values()))
    if short := sum(len(each) < budget for each in numbers.values()):
        log.warning("%d questions have fewer than %d frames, and repeat some", short, budget)
    return [
        dict(rows[name].written) | {"frame_idx": sorted(islice(cycle(each), budget))}
        for name, each in numbers.items()
    ]
