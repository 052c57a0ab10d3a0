"""LongVideoBench, as released and in lmms-eval's form, and the part of it that is Haystack-LVBench."""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from vidloci.core import DataConfig, Question
from vidloci.data import _fields as fields

LENGTH_GROUPS = {"15": "Short", "60": "Medium", "600": "Long", "3600": "XLong"}


def parser(path: Path, config: DataConfig) -> Callable[[dict[str, Any], int], Question]:
    folders = fields.video_folders(path, config)
    subtitle_folders = [path.parent / "subtitles", folders[0].parent / "subtitles"]

    def parse(record: dict[str, Any], _: int) -> Question:
        if "candidates" in record:
            options = fields.texts(record["candidates"], "candidates")
        else:
            padded = (fields.text(record.get(f"option{n}", "N/A"), f"option{n}") for n in range(5))
            options = tuple(takewhile(lambda option: option != "N/A", padded))
        answer, subtitles = record.get("correct_choice", -1), record.get("subtitle_path")
        return Question(
            fields.text(record["id"], "id"),
            fields.locate(folders, record["video_path"]),
            fields.text(record["question"], "question"),
            options,
            None if answer == -1 else fields.index(answer, "correct_choice", options),
            category=fields.text(record.get("question_category", ""), "question_category") or None,
            subtitles=subtitles and fields.locate(subtitle_folders, subtitles),
            subtitles_offset_s=fields.number(record.get("starting_timestamp_for_subtitles", 0), "offset"),
            keyframe_numbers=fields.frame_numbers(record.get("position", []), "position"),
            length_group=length_group(record),
            benchmark="longvideobench",
        )

    return parse


def length_group(record: dict[str, Any]) -> str | None:
    return LENGTH_GROUPS.get(fields.identifier(record.get("duration_group", ""), "duration_group"))


def haystack_subset(questions: list[Question]) -> list[Question]:
    """The longest videos' questions that do not refer to subtitles."""
    return [
        replace(each, benchmark="haystack", subtitles=None, subtitles_offset_s=None)
        for each in questions
        if each.length_group == "XLong" and "T" not in (each.category or "")
    ]
