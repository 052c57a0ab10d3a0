"""Saved predictions, ours or in a benchmark's own format: read them as records, and score them."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from vidloci.core import AnyPath, Config, Cost, Keyframe, Moment, VidlociError, log, overridden
from vidloci.data import (
    Example,
    FrameClock,
    Row,
    as_number,
    as_rows,
    as_span,
    choose_subset,
    parse_each,
    read_content,
    read_with_rows,
    without_zero_fraction,
)
from vidloci.evaluation._grading import grade
from vidloci.evaluation._metrics import summarise
from vidloci.evaluation._records import (
    FORMAT_VERSION,
    MISSING,
    RECORDS,
    RUN,
    Record,
    read_records,
    run_settings,
)
from vidloci.models import parse_choice
from vidloci.search import SearchResult

_ID_FIELDS = ("id", "q_uid")
_CHOICE_FIELDS = ("choice", "prediction", "pred")
_OUTPUTS = ("reply", "span", "frames", "moments")
_COLUMNS = {*_ID_FIELDS, *_CHOICE_FIELDS, *_OUTPUTS, "keyframe_timestamps", "frame_idx"}
_COLUMNS |= {"answer", "question", "video", ""}
# Of our own records. Other programs use these names for other things.
_KEPT = ("status", "cost", "model", "probabilities", "judge", "error", "confidence", "relation")


def score(
    questions: AnyPath,
    predictions: AnyPath,
    config: Config | None = None,
    *,
    spans: AnyPath | None = None,
    reparse: bool = False,
    overrides: Sequence[str] = (),
) -> dict[str, Any]:
    """Score saved predictions, with no model call. A question with no prediction counts as wrong.

    Args:
        questions: A question file, or a benchmark's folder.
        predictions: A run's folder, or a file in any format of docs/formats.md.
        config: Where it leaves K and the choice of questions at their defaults, a run's own are used.
        spans: NExT-GQA's second file, of predicted spans in seconds.
        reparse: Read each saved reply afresh.
        overrides: Settings such as "search.k=8", which are applied after a run's own.

    Returns:
        What `metrics.json` holds. Measures are in percent, but for the judge's 0 to 5.

    Raises:
        VidlociError: If a file cannot be read, or no prediction is for any of the questions.

    Example:
        >>> metrics = vidloci.score("questions.jsonl", "run")
        >>> metrics["missing"], 0 <= metrics["hit@1"] <= 100
        (0, True)
    """
    config = overridden(_as_it_was_run(config or Config(), Path(predictions)), *overrides)
    examples, records = load_predictions(questions, predictions, config)
    if spans:
        _, with_spans = load_predictions(questions, spans, config)
        for name, record in with_spans.items():
            records[name] = records.get(name, MISSING) | {"span": record.get("span")}
    for example in examples:
        record = records.get(example.id, {})
        if reparse and example.request.options and record.get("model") and not record.get("probabilities"):
            choice = parse_choice(record.get("reply", ""), example.request.options)
            record |= {"choice": choice, "status": "unparsed" if choice is None else "ok"}
    has_replies = any("reply" in each or each["status"] == "unparsed" for each in records.values())
    all_failed = all(each["status"] == "failed" for each in records.values())
    return summarise(examples, grade(examples, records, config, has_replies or all_failed), config)


def load_keyframes(
    questions: AnyPath, predictions: AnyPath, config: Config | None = None
) -> dict[str, SearchResult]:
    """Load the frames and moments that a search saved, to give them to a reader of your own.

    Args:
        questions: A question file, or a benchmark's folder.
        predictions: A run's folder, or any file that `score` reads.
        config: Its `data` settings choose the questions, and give the rate of frame numbers.

    Returns:
        A result for each question that has frames, by its id. Times are in seconds.

    Raises:
        VidlociError: If a file cannot be read, or no prediction is for any of the questions.

    Example:
        >>> found = vidloci.load_keyframes("questions.jsonl", "run")
        >>> {result.frames[0].video for result in found.values()}
        {'video.mp4'}
    """
    examples, records = load_predictions(questions, predictions, config or Config())
    results = {}
    for example in examples:
        video = str(example.request.video)
        record = records.get(example.id, MISSING)
        if record["frames"]:
            results[example.id] = SearchResult(
                tuple(Keyframe(video, **frame) for frame in record["frames"]),
                Cost(),
                record.get("confidence"),
                relation=record.get("relation"),
                moments=tuple(Moment(video, **moment) for moment in record["moments"]),
            )
    return results


def load_predictions(
    questions: AnyPath, predictions: AnyPath, config: Config
) -> tuple[list[Example], dict[str, Record]]:
    """Return the examples of `data.subset`, and their records by id."""
    path = Path(predictions)
    whole = [example for example, _ in read_with_rows(Path(questions), config.data)]
    wanted = choose_subset(whole, Path(questions), config.data)
    wanted_ids = {each.id for each in wanted}
    rows = _rows(path, whole, wanted)
    matcher = _Matcher(whole)
    clock = FrameClock(config.data)
    records: dict[str, Record] = {}

    def parse(row: Row) -> None:
        example = matcher.example_of(row)
        if example is None or example.id not in wanted_ids:
            return
        # A run that was stopped may hold a question's failure and then its answer.
        if example.id in records and "format_version" not in row:
            raise ValueError(f"a second prediction for '{example.id}'")
        records[example.id] = _record(row, example, clock)

    parse_each(rows, parse)
    strangers = matcher.strangers
    if not records:
        hint = f"; it has '{strangers[0]}' where they have '{wanted[0].id}'" if strangers else ""
        raise VidlociError(f"{path}: no prediction is for any of the questions{hint}")
    if not any(each["status"] != "ok" or any(map(each.get, _OUTPUTS)) for each in records.values()):
        raise VidlociError(f"{path}: no record has a choice, prediction, reply, span, frames or moments")
    if strangers:
        log.warning(
            "%s: %d predictions are for no question, such as '%s'", path, len(strangers), strangers[0]
        )
    if left_out := {name for row in rows if row.delimiter for name in row} - _COLUMNS:
        log.warning("%s: left out the columns %s", path, ", ".join(sorted(left_out)))
    return wanted, records


def _as_it_was_run(config: Config, folder: Path) -> Config:
    """Let a run's own K and choice of questions stand in for the defaults."""
    if not (folder / RUN).exists():
        return config
    saved = run_settings(folder)
    for group, key in (("search", "k"), ("data", "subset"), ("data", "split"), ("data", "benchmark")):
        part = getattr(config, group)
        if getattr(part, key) == getattr(type(part), key):
            config = replace(config, **{group: replace(part, **{key: saved[group][key]})})
    return config


class _Matcher:
    """Finds the question that a prediction is for."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.strangers: list[str] = []
        self._by_id = {without_zero_fraction(each.id): each for each in examples}
        self._by_id |= {each.id: each for each in examples}
        self._unclaimed: dict[tuple[str, str], deque[Example]] = defaultdict(deque)
        for each in examples:
            self._unclaimed[each.request.video.stem, each.request.question].append(each)

    def example_of(self, row: Row) -> Example | None:
        id_field = row.first_of(*_ID_FIELDS)
        if id_field in row or "video_path" not in row:
            name = row.text(id_field)
            example = self._by_id.get(name) or self._by_id.get(without_zero_fraction(name))
        else:  # T*'s files have no ids
            name = row.text("question")
            alike = self._unclaimed[PureWindowsPath(row.text("video_path")).stem, name]
            example = alike.popleft() if alike else None
        if example is None:
            self.strangers.append(name)
        return example


def _rows(path: Path, whole: Sequence[Example], wanted: Sequence[Example]) -> list[Row]:
    if path.is_dir() or (path.name == RECORDS and path.with_name(RUN).exists()):
        folder = path if path.is_dir() else path.parent
        records = read_records(folder)
        return [Row(f"{folder / RECORDS}, question {name}", records[name].items()) for name in records]
    content = read_content(path, " or ".join(_ID_FIELDS))
    if isinstance(content, dict):
        entries = content["data"] if isinstance(content.get("data"), dict) else content  # as LLoVi writes
        benchmark = whole[0].labels.benchmark
        fields = {name: _entry(value, benchmark) | {"id": name} for name, value in entries.items()}
        return [Row(f"{path}, entry {name}", each.items()) for name, each in fields.items()]
    if isinstance(content, list) and content and all(isinstance(each, list) for each in content):
        listed = whole if len(whole) == len(content) else wanted  # frame numbers, in the questions' order
        if len(listed) != len(content):
            raise VidlociError(f"{path}: {len(content)} lists of frames, for {len(whole)} questions")
        content = [{"id": each.id, "frame_idx": frames} for each, frames in zip(listed, content, strict=True)]
    return as_rows(path, content)


def _entry(value: Any, benchmark: str | None) -> dict[str, Any]:
    """Return the fields of a prediction that is keyed by its id."""
    if benchmark == "amb" and isinstance(value, list) and value:  # chosen and correct, from 1
        chosen = str(value[0])
        return {"choice": int(chosen) - 1 if chosen.isdigit() else None, "reply": chosen}
    if isinstance(value, dict):
        return value
    return {"span" if isinstance(value, list) else "choice": value}


def _record(row: Row, example: Example, clock: FrameClock) -> Record:
    record: Record = {"status": "ok", "choice": None, "frames": _frames(row, example.request.video, clock)}
    record["moments"] = [_moment(each) for each in row.listed("moments")]
    if row.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(f"format_version is {row['format_version']!r}; this vidloci reads {FORMAT_VERSION}")
    if "format_version" in row:
        record |= {key: row[key] for key in _KEPT if key in row}
    record |= {key: row.number(key) for key in ("fps", "duration_s") if key in row}
    if "span" in row:
        record["span"] = as_span(row.literal("span"), "span")
    if "reply" in row:
        record["reply"] = row.text("reply")
    if not example.request.options:
        # `answer` is the truth in a file that repeats the questions.
        key = row.first_of(*_CHOICE_FIELDS) if "question" in row else row.first_of("answer", *_CHOICE_FIELDS)
        return record | dict.fromkeys(("answer", "reply"), row.text(key)) if key in row else record
    record = _choice(row, example.request.options, record)
    is_unparsed = "reply" in record and record["choice"] is None and record["status"] == "ok"
    return record | {"status": "unparsed"} if is_unparsed else record


def _choice(row: Row, options: Sequence[str], record: Record) -> Record:
    """Return the record with its choice, which is stated as an index, as -1 for none, or as a reply."""
    is_ours = "format_version" in row
    is_bare_table = row.delimiter and not row.names & {"question", *_CHOICE_FIELDS}
    fields = ("answer",) if is_bare_table else _CHOICE_FIELDS  # elsewhere, `answer` is the truth
    key = row.first_of(*fields)
    if key not in row:
        if "reply" in row and not is_ours:
            return record | {"choice": parse_choice(record["reply"], options)}
        # An empty choice is an answer that failed, where no such field would mean a search alone.
        return record | {"reply": ""} if row.names.intersection(fields) and not is_ours else record
    if row.whole(key) is None:
        choice = parse_choice(row.text(key), options)
    elif row.whole(key) == -1:
        choice = None
    else:
        choice = row.index(key, options) if row.delimiter else row.choice(key, options)
    if is_ours and choice is not None and row.get("answer") not in (None, options[choice]):
        raise ValueError(f"it chose '{row['answer']}', and the options have changed since; run eval again")
    return {"reply": row.text(key)} | record | {"choice": choice}


def _frames(row: Row, video: Path, clock: FrameClock) -> list[dict[str, float]]:
    frames: Sequence[Any] = row.listed(row.first_of("frames", "keyframe_timestamps"))
    if "frame_idx" in row:
        frames = clock.seconds(video, row.frame_numbers("frame_idx"))
    belief = row.numbers("keyframe_distribution")
    if belief:  # T* lists its frames in time order, and its belief by the second
        frames = sorted(frames, key=lambda time_s: -belief[min(int(time_s), len(belief) - 1)])
    scored = [
        {"score": 0} | each if isinstance(each, dict) else {"score": 0, "time_s": each} for each in frames
    ]
    return [{key: as_number(each[key], key) for key in ("time_s", "score")} for each in scored]


def _moment(given: Any) -> dict[str, Any]:
    """Return the fields of a `Moment` but its video, from its JSON or from `[start_s, end_s]`."""
    about = given if isinstance(given, dict) else {}
    start_s, end_s = as_span([about["start_s"], about["end_s"]] if about else given, "moments")
    optional = {key: about.get(key) for key in ("score", "text", "recorded_at")}
    return {"start_s": start_s, "end_s": end_s, "found_by": tuple(about.get("found_by", ()))} | optional
