"""The questions being annotated. The source is never changed, and each save rewrites the output whole."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from vidloci.core import REVIEWED, DataConfig, Question, Span, VidlociError
from vidloci.data import (
    FrameClock,
    Row,
    check_files_exist,
    flat,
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
            replace(saved.get(e.id, e), video=e.video, subtitles=e.subtitles, poses=e.poses)
            for e in self._suggested
        ]
        self.videos = list(dict.fromkeys(each.video for each in self._suggested))
        write_questions(out, self._current)  # now, so that a place that cannot be written costs no work

    def overview(self) -> dict[str, Any]:
        numbers = {video: number for number, video in enumerate(self.videos)}
        questions = [
            {"video": numbers[e.video], "id": e.id, "reviewed": e.labels == REVIEWED} for e in self._current
        ]
        return {
            "out": self._out.name,
            "videos": [video.name for video in self.videos],
            "questions": questions,
        }

    def describe(self, number: int) -> dict[str, Any]:
        question, footage = self._current[number], self.clock.open(self._current[number].video)
        return {key: getattr(question, key) for key in (*_EDITED, "labels")} | {
            "keyframes_s": question.keyframes_s
            or self.clock.seconds(question.video, question.keyframe_numbers),
            "suggested": self._suggested[number].spans,
            "duration_s": footage.duration_s,
            "fps": footage.fps,
        }

    def save(self, number: int, edit: dict[str, Any]) -> None:
        original = self._suggested[number]
        record = {key: edit.get(key) for key in _EDITED} | {"id": original.id, "video": original.video.name}
        (parsed,) = parse_each(
            [Row(f"question {original.id}", record.items())], lambda row: flat(parse_own(row, Path()))
        )
        footage = self.clock.open(original.video)
        keyframes_s = tuple(sorted({min(max(each, 0), footage.duration_s) for each in parsed.keyframes_s}))
        unreviewed = None if original.labels == REVIEWED else original.labels
        edited = replace(
            original,
            question=parsed.question,
            options=parsed.options,
            answer=None if parsed.unanswerable else parsed.answer,
            unanswerable=parsed.unanswerable,
            keyframes_s=keyframes_s,
            keyframe_numbers=(),
            spans=() if parsed.unanswerable else _evidence(original, keyframes_s),
            labels=REVIEWED if edit.get("reviewed") is True else unreviewed,
        )
        with self._lock:
            write_questions(
                self._out, changed := [*self._current[:number], edited, *self._current[number + 1 :]]
            )
            self._current = changed


def _evidence(original: Question, keyframes_s: tuple[float, ...]) -> tuple[Span, ...]:
    """The suggested spans that hold a keyframe, and a short one around each other keyframe."""
    kept = [(start, end) for start, end in original.spans if any(start <= t <= end for t in keyframes_s)]
    outside_s = (time_s for time_s in keyframes_s if not original.is_evidence(time_s))
    added = [(max(0, time_s - _KEYFRAME_REACH_S), time_s + _KEYFRAME_REACH_S) for time_s in outside_s]
    return tuple(sorted(kept + added)) or original.spans
