"""The benchmarks' question files, as they were released and as other tools pass them on."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from string import ascii_uppercase
from typing import Any

from vidloci.core import Crop, DataConfig, Entity, Pictures, Request, Span, VidlociError, clock, read_json
from vidloci.data._examples import Example, Labels
from vidloci.data._rows import Row, as_number, as_rows, as_span, as_text, is_gap, parse_each, read_content

LENGTH_GROUPS = {15: "Short", 60: "Medium", 600: "Long", 3600: "XLong"}
"""LongVideoBench's, by its `duration_group`."""

_AMB_VIDEO_INFO = "EPIC_100_video_info.csv"
_AMB_TIME = re.compile(r"\b(\d+):(\d\d)\b")
_AMB_ASKS: dict[str, Any] = {
    "Q1": "order", "Q2": "after", "Q3": "before", "Q4": "left",
    "Q5": "with", "Q6": "where", "Q7": "when used", "Q8": "when visited",
}  # fmt: skip


class QuestionFile:
    """A question file, and the files that come with it. Each of those is read once."""

    def __init__(self, path: Path, config: DataConfig) -> None:
        self.path = path
        self.config = config
        self.video = cache(self._video)
        self.mapping = cache(self._mapping)

    @cached_property
    def video_folders(self) -> list[Path]:
        if self.config.videos:
            return [Path(self.config.videos)]
        roots = [self.path.parent]
        if self.path.suffix.lower() == ".parquet":  # such a release keeps its tables one folder down
            roots.append(self.path.parent.parent)
        return list(
            filter(Path.is_dir, (root / name for root in roots for name in ("NExTVideo", "videos", ".")))
        )

    @cached_property
    def amb_clocks(self) -> dict[str, "_AmbClock"]:
        usual = [self.path.parent, self.path.parent.parent / "tools"]
        file = Path(self.config.frame_rates or _likeliest(usual, _AMB_VIDEO_INFO))
        if not self.config.frame_rates and not file.exists():
            raise VidlociError(
                f"AMB needs {_AMB_VIDEO_INFO}; put it beside the file, or set data.frame_rates"
            )

        def parse(row: Row) -> tuple[str, _AmbClock]:
            extracted_fps = row.number("num_frames") / row.number("duration")
            return row.text("video_id"), _AmbClock(row.number("fps"), extracted_fps)

        content = read_content(file, "video_id", "fps", "num_frames", "duration")
        return dict(parse_each(as_rows(file, content), parse))

    def _video(self, *names: str) -> Path:
        return _likeliest(self.video_folders, *names)

    def _mapping(self, setting: str | None, usual_name: str) -> dict[str, Any]:
        """Read the JSON file that a setting names, or else the one beside the questions, if any."""
        file = Path(setting or self.path.with_name(usual_name))
        content = read_json(file) if setting or file.exists() else {}
        if not isinstance(content, dict):
            raise VidlociError(f"{file}: expected an object keyed by id")
        return content


Parser = Callable[[Row, QuestionFile], Example]
"""An example that is given no id is numbered by its place in the file."""


def nextqa(row: Row, file: QuestionFile) -> Example:
    """NExT-GQA and IntentQA share this table."""
    video = row.identifier(row.first_of("video_id", "video"))
    qid = row.identifier("qid")
    options = tuple(row.text(f"a{number}") for number in range(5))
    nested = file.mapping(file.config.id_map, "map_vid_vidorID.json").get(video, video)
    evidence = file.mapping(file.config.labels, f"gsub_{file.path.stem}.json").get(video, {})
    spans = tuple(as_span(span, "location") for span in evidence.get("location", {}).get(qid, []))
    benchmark = "intentqa" if "lemma" in row else "nextgqa" if "video_id" in row else "nextqa"
    folded = [option.casefold() for option in options]
    if "answer" not in row:
        answer = None
    elif benchmark == "nextgqa" and row.text("answer").casefold() in folded:
        answer = folded.index(row.text("answer").casefold())  # the first, where two options read the same
    else:
        answer = row.index("answer", options)
    category = row.text("type").upper() if "type" in row else None
    request = Request(file.video(f"{nested}.mp4", f"{video}.mp4"), row.text("question"), options)
    labels = Labels(answer, spans, category=category, benchmark="nextgqa" if spans else benchmark)
    return Example(f"{video}_{qid}", request, labels)


def egoschema(row: Row, file: QuestionFile) -> Example:
    """Parse EgoSchema as released, in LLoVi's form, and in lmms-eval's."""
    name = row.text("video_idx" if "video_idx" in row else "q_uid")
    options = tuple(re.sub(r"^[A-E]\.\s*", "", option) for option in row.texts("option"))
    options = options or tuple(row.text(f"option_{number}") for number in range(5))
    row.setdefault("answer", file.mapping(file.config.labels, "subset_answers.json").get(name, -1))
    answer = _index_or_none(row, row.first_of("truth", "answer"), options)
    request = Request(file.video(f"{name}.mp4"), row.text("question"), options)
    return Example(name, request, Labels(answer, benchmark="egoschema"))


def longvideobench(row: Row, file: QuestionFile) -> Example:
    """Parse LongVideoBench as released, and in lmms-eval's form."""
    padded = (row.optional_text(f"option{number}") or "N/A" for number in range(5))
    options = row.texts("candidates") or tuple(takewhile(lambda option: option != "N/A", padded))
    folders = [file.path.parent / "subtitles", file.video_folders[0].parent / "subtitles"]
    offset = "starting_timestamp_for_subtitles"
    request = Request(
        file.video(row.text("video_path")),
        row.text("question"),
        options,
        subtitles=_likeliest(folders, row.text("subtitle_path")) if "subtitle_path" in row else None,
        subtitles_offset_s=row.number(offset) if offset in row else 0.0,
    )
    labels = Labels(
        _index_or_none(row, "correct_choice", options),
        keyframe_numbers=row.frame_numbers("position"),
        category=row.optional_text("question_category"),
        length_group=_length_group(row),
        benchmark="longvideobench",
    )
    return Example(row.text("id"), request, labels)


def haystack_ego4d(row: Row, file: QuestionFile) -> Example:
    about = row["video_metadata"]
    # The early release counts from the start of the clip.
    start_s = 0.0 if "frame_indexes_video" in row else about["vclip_interval_in_video"][0]
    frames = row.numbers(row.first_of("frame_indexes_video", "frame_indexes"))
    keyframes_s = tuple(start_s + frame / about["frame_rate"] for frame in frames)
    window = about.get("CLIP-reference-interval-video")
    spans = (as_span(window, "CLIP-reference-interval-video"),) if window else ()
    video = file.video(f"{row.text('video_id')}.mp4")
    return _haystack(row, video, spans=spans, keyframes_s=keyframes_s)


def haystack_tstar(row: Row, file: QuestionFile) -> Example:
    """Parse the files that T* reads and writes."""
    written = row.text(row.first_of("video_path", "file_name"))
    objects = Row(row.place, (row.get("grounding_objects") or {}).items())
    # A `video_path` is often the one on its author's machine.
    names = [PureWindowsPath(written).name, written] if "video_path" in row else [written]
    return _haystack(
        row,
        file.video(*names),
        name=row.optional_text("id") if "video_path" in row else None,
        targets=objects.texts("target_objects"),
        cues=objects.texts("cue_objects"),
        keyframe_numbers=row.frame_numbers(row.first_of("gt_frame_index", "position", "frame_indexes")),
        length_group=_length_group(row),
    )


def _haystack(row: Row, video: Path, name: str | None = None, **labels: Any) -> Example:
    # The options are an object keyed by letter, or lines of "A) text".
    given = row[row.first_of("options", "choices")]
    if isinstance(given, dict):
        options = tuple(as_text(given[key], "options") for key in sorted(given) if not is_gap(given[key]))
    else:
        _, *parts = re.split(r"(?:^|\n)([A-Z])\) ?", as_text(given, "options"))
        if not parts or not ascii_uppercase.startswith("".join(parts[::2])):
            raise ValueError("'options' must be lines that start A), B) and so on")
        options = tuple(part.strip() for part in parts[1::2])
    key = row.first_of("gt_answer", "answer")
    answer = row.letter(key, options) if key in row else None
    request = Request(video, row.text("question"), options)
    return Example(name or "", request, Labels(answer, benchmark="haystack", **labels))


@dataclass(frozen=True)
class _AmbClock:
    recorded_fps: float
    extracted_fps: float
    """Of the published JPEGs, which the frame numbers count."""

    def seconds(self, written: str) -> float:
        """AMB's clock is a JPEG's number over the recording's rate, which runs fast where the two differ."""
        if not (found := _AMB_TIME.fullmatch(written)):
            raise ValueError(f"'{written}' is not a time such as 12:34")
        return (60 * int(found[1]) + int(found[2])) * self.recorded_fps / self.extracted_fps

    def spans(self, written: list[list[str]]) -> tuple[Span, ...]:
        return tuple((self.seconds(start), self.seconds(end)) for start, end in written)

    def entities(self, named: dict[str, Any] | None) -> tuple[Entity, ...]:
        # The names are labels, so they are dropped.
        return tuple(tuple(self._crop(*crop) for crop in crops) for crops in (named or {}).values())

    def _crop(self, frame: int, box: list[float]) -> Crop:
        left, top, right, bottom = (min(1.0, max(0.0, round(as_number(edge, "crop"), 4))) for edge in box)
        return Crop(max(0, frame - 1) / self.extracted_fps, (left, top, right, bottom))


def amb(row: Row, file: QuestionFile) -> Example:
    """Parse the Active Memories Benchmark, whose questions and options are crops of the video itself."""
    name, text, video = map(row.text, ("id", "question", "video_id"))
    kind = name[:2]
    if kind not in _AMB_ASKS or video not in file.amb_clocks:
        raise ValueError(f"the id must start with Q1 to Q8, and {video} must be in {_AMB_VIDEO_INFO}")
    timing = file.amb_clocks[video]
    answers = [row["answers"][key] for key in sorted(row["answers"], key=int)]
    is_timed = kind in ("Q7", "Q8")
    side = re.search(r"(left|right) hand", text)
    time = _AMB_TIME.search(text)
    pictures = Pictures(
        "taken" if kind == "Q4" and " take " in text else _AMB_ASKS[kind],
        subject=next(iter(timing.entities(row.get("question_image"))), ()),
        options=() if is_timed else tuple(map(timing.entities, answers)),
        option_spans=tuple(map(timing.spans, answers)) if is_timed else (),
        side=side[1] if side else None,
        time_s=timing.seconds(time[0]) if time else None,
    )
    options = [", ".join(f"{clock(a)} to {clock(b)}" for a, b in spans) for spans in pictures.option_spans]
    person = video.split("_")[0]
    places = (video, f"{person}/videos/{video}", f"{person}/{video}")
    request = Request(
        file.video(*(f"{place}.{ending}" for place in places for ending in ("MP4", "mp4"))),
        _AMB_TIME.sub(lambda found: clock(timing.seconds(found[0])), text),
        tuple(options or (f"picture {number + 1}" for number in range(len(answers)))),
        pictures=pictures,
    )
    answer = row.index("correct", answers, first=1) if "correct" in row else None
    return Example(name, request, Labels(answer, category=kind, benchmark="amb"))


def _index_or_none(row: Row, key: str, options: tuple[str, ...]) -> int | None:
    # A test split has -1.
    return None if row.get(key) is None or row.whole(key) == -1 else row.index(key, options)


def _length_group(row: Row) -> str | None:
    return LENGTH_GROUPS.get(row.whole("duration_group") or 0) if "duration_group" in row else None


def _likeliest(folders: list[Path], *names: str) -> Path:
    """Return the first that exists, or else the first of all, to be named as missing."""
    places = [folder / name for name in names for folder in folders]
    return next(filter(Path.exists, places), places[0])
