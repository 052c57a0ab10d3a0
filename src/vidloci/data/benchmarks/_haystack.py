"""LV-Haystack: its Ego4D half, and the files that T* reads and writes. None has ids, so rows are numbered."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from string import ascii_uppercase
from typing import Any

from vidloci.core import DataConfig, Question
from vidloci.data import _fields as fields
from vidloci.data.benchmarks._longvideobench import length_group


def ego4d_parser(path: Path, config: DataConfig) -> Callable[[dict[str, Any], int], Question]:
    folders = fields.video_folders(path, config)

    def parse(record: dict[str, Any], number: int) -> Question:
        about, options = record["video_metadata"], _options(record["options"])
        if "frame_indexes_video" in record:
            start_s, frames = 0.0, record["frame_indexes_video"]
        else:  # the early release counts from the start of the clip
            start_s, frames = about["vclip_interval_in_video"][0], record.get("frame_indexes", [])
        window = about.get("CLIP-reference-interval-video")
        return Question(
            str(number),
            fields.locate(folders, f"{record['video_id']}.mp4"),
            fields.text(record["question"], "question"),
            options,
            _answer(record, options),
            spans=fields.spans([window] if window else []),
            keyframes_s=tuple(
                start_s + frame / about["frame_rate"] for frame in fields.numbers(frames, "frame_indexes")
            ),
            benchmark="haystack",
        )

    return parse


def tstar_parser(path: Path, config: DataConfig) -> Callable[[dict[str, Any], int], Question]:
    folders = fields.video_folders(path, config)

    def parse(record: dict[str, Any], number: int) -> Question:
        options, written = _options(record["options"]), fields.text(record["video_path"], "video_path")
        objects, frames = record.get("grounding_objects") or {}, record.get("position", [])
        # The path is often the one on its author's machine.
        name = PurePosixPath(written.replace("\\", "/")).name
        return Question(
            fields.text(record.get("id", number), "id"),
            fields.locate(folders, name, written),
            fields.text(record["question"], "question"),
            options,
            _answer(record, options),
            targets=fields.texts(objects.get("target_objects", []), "target_objects"),
            cues=fields.texts(objects.get("cue_objects", []), "cue_objects"),
            keyframe_numbers=fields.frame_numbers(record.get("gt_frame_index", frames), "gt_frame_index"),
            length_group=length_group(record),
            benchmark="haystack",
        )

    return parse


def own_dataset_parser(path: Path, config: DataConfig) -> Callable[[dict[str, Any], int], Question]:
    folders = fields.video_folders(path, config)

    def parse(record: dict[str, Any], number: int) -> Question:
        options = _options(record["choices"])
        return Question(
            str(number),
            fields.locate(folders, record["file_name"]),
            fields.text(record["question"], "question"),
            options,
            _answer(record, options),
            keyframe_numbers=fields.frame_numbers(record.get("frame_indexes", []), "frame_indexes"),
            benchmark="haystack",
        )

    return parse


def _options(given: Any) -> tuple[str, ...]:
    """From an object keyed by letter, or lines of "A) text"."""
    if isinstance(given, dict):
        return tuple(fields.text(given[key], "options") for key in sorted(given) if given[key] is not None)
    _, *parts = re.split(r"(?:^|\n)([A-Z])\) ?", fields.text(given, "options"))
    if not parts or not ascii_uppercase.startswith("".join(parts[::2])):
        raise ValueError("'options' must be lines that start A), B) and so on")
    return tuple(part.strip() for part in parts[1::2])


def _answer(record: dict[str, Any], options: tuple[str, ...]) -> int | None:
    key = "gt_answer" if "gt_answer" in record else "answer"
    return fields.letter(record[key], key, options) if key in record else None
