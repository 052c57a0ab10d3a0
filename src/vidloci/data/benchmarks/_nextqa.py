"""NExT-QA, and the two benchmarks that share its table: NExT-GQA and IntentQA."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from vidloci.core import DataConfig, Question, Span, VidlociError, log, read_json
from vidloci.data import _fields as fields

_OPTIONS = [f"a{number}" for number in range(5)]


def parser(path: Path, config: DataConfig) -> Callable[[dict[str, Any], int], Question]:
    nested = _object_in(config.id_map, path.with_name("map_vid_vidorID.json"))
    evidence = _object_in(config.labels, path.with_name(f"gsub_{path.stem}.json"))
    folders = fields.video_folders(path, config, "NExTVideo")

    @cache
    def locate(video: str) -> Path:
        return fields.locate(folders, f"{nested.get(video, video)}.mp4", f"{video}.mp4")

    def parse(record: dict[str, Any], number: int) -> Question:
        video = fields.identifier(record.get("video_id") or record["video"], "video")
        qid = fields.identifier(record["qid"], "qid")
        options = tuple(fields.text(record[column], column) for column in _OPTIONS)
        benchmark = "intentqa" if "lemma" in record else "nextgqa" if "video_id" in record else "nextqa"
        if benchmark == "nextgqa" and not evidence and not number:
            log.warning("%s has no gsub_%s.json beside it, so no evidence; set data.labels", path, path.stem)
        spans: tuple[Span, ...] = fields.spans(evidence.get(video, {}).get("location", {}).get(qid, []))
        return Question(
            id=f"{video}_{qid}",
            video=locate(video),
            question=fields.text(record["question"], "question"),
            options=options,
            answer=_answer(record["answer"], options, benchmark) if "answer" in record else None,
            spans=spans,
            category=fields.text(record.get("type", ""), "type").upper() or None,
            benchmark="nextgqa" if spans else benchmark,
        )

    return parse


def _answer(value: Any, options: tuple[str, ...], benchmark: str) -> int:
    """NExT-GQA gives the option's text. Where two options read the same, this is the first."""
    written, folded = fields.text(value, "answer").casefold(), [option.casefold() for option in options]
    if benchmark == "nextgqa" and written in folded:
        return folded.index(written)
    return fields.index(value, "answer", options)


def _object_in(setting: str | None, usual: Path) -> dict[str, Any]:
    file = Path(setting or usual)
    if not isinstance(content := read_json(file) if setting or file.exists() else {}, dict):
        raise VidlociError(f"{file}: expected an object keyed by video id")
    return content
