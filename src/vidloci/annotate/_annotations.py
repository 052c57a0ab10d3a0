"""The questions being annotated. The source is never changed, and each save rewrites the output whole."""

import threading
from pathlib import Path
from typing import Any

from vidloci.core import DataConfig, Span, VidlociError
from vidloci.data import (
    REVIEWED,
    Example,
    FrameClock,
    Row,
    check_files_exist,
    parse_each,
    parse_own,
    read_questions,
    write_questions,
)

_EDITED = ("question", "options", "answer", "keyframes_s", "unanswerable")
_KEYFRAME_REACH_S = 1.0


class Annotations:
    def __init__(self, source: Path, out: Path, config: DataConfig) -> None:
        if out.resolve() == source.resolve():
            raise VidlociError(f"{out}: it is also the input, whose suggestions would be lost")
        if out.suffix.lower() != ".jsonl":
            raise VidlociError(f"{out}: annotations are saved as JSON Lines, so the name must end in .jsonl")
        self._out, self._lock, self.clock = out, threading.Lock(), FrameClock(config)
        self._suggested = read_questions(source, config)
        check_files_exist(self._suggested)
        saved = {each.id: each for each in read_questions(out, DataConfig())} if out.exists() else {}
        if strangers := saved.keys() - {each.id for each in self._suggested}:
            raise VidlociError(
                f"{out}: its question '{min(strangers)}' is not in {source}; choose another --out"
            )
        # Files are always the source's, since those are the only ones that are served.
        self._current = [
            saved.get(e.id, e).with_request(
                video=e.request.video, subtitles=e.request.subtitles, poses=e.request.poses
            )
            for e in self._suggested
        ]
        self.videos = list(dict.fromkeys(each.request.video for each in self._suggested))
        write_questions(out, self._current)  # now, so that a place that cannot be written costs no work

    def overview(self) -> dict[str, Any]:
        numbers = {video: number for number, video in enumerate(self.videos)}
        questions = [
            {"video": numbers[e.request.video], "id": e.id, "reviewed": e.labels.provenance == REVIEWED}
            for e in self._current
        ]
        return {
            "out": self._out.name,
            "videos": [video.name for video in self.videos],
            "questions": questions,
        }

    def describe(self, number: int) -> dict[str, Any]:
        question, footage = self._current[number], self.clock.open(self._current[number].request.video)
        return {
            "question": question.request.question,
            "options": question.request.options,
            "answer": question.labels.answer,
            "unanswerable": question.labels.unanswerable,
            "labels": question.labels.provenance,
            "keyframes_s": self.clock.keyframes_s(question),
            "suggested": self._suggested[number].labels.spans,
            "duration_s": footage.duration_s,
            "fps": footage.fps,
        }

    def save(self, number: int, edit: dict[str, Any]) -> None:
        original = self._suggested[number]
        record = {key: edit.get(key) for key in _EDITED} | {
            "id": original.id,
            "video": original.request.video.name,
        }
        (parsed,) = parse_each(
            [Row(f"question {original.id}", record.items())], lambda row: parse_own(row, Path())
        )
        footage = self.clock.open(original.request.video)
        keyframes_s = tuple(
            sorted({min(max(each, 0), footage.duration_s) for each in parsed.labels.keyframes_s})
        )
        unreviewed = None if original.labels.provenance == REVIEWED else original.labels.provenance
        edited = original.with_request(question=parsed.request.question, options=parsed.request.options)
        edited = edited.with_labels(
            answer=None if parsed.labels.unanswerable else parsed.labels.answer,
            unanswerable=parsed.labels.unanswerable,
            keyframes_s=keyframes_s,
            keyframe_numbers=(),
            spans=() if parsed.labels.unanswerable else _evidence(original, keyframes_s),
            provenance=REVIEWED if edit.get("reviewed") is True else unreviewed,
        )
        with self._lock:
            write_questions(
                self._out, changed := [*self._current[:number], edited, *self._current[number + 1 :]]
            )
            self._current = changed


def _evidence(original: Example, keyframes_s: tuple[float, ...]) -> tuple[Span, ...]:
    """The suggested spans that hold a keyframe, and a short one around each other keyframe."""
    kept = [
        (start, end) for start, end in original.labels.spans if any(start <= t <= end for t in keyframes_s)
    ]
    outside_s = (time_s for time_s in keyframes_s if not original.labels.is_evidence(time_s))
    added = [(max(0, time_s - _KEYFRAME_REACH_S), time_s + _KEYFRAME_REACH_S) for time_s in outside_s]
    return tuple(sorted(kept + added)) or original.labels.spans
