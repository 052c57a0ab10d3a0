"""The questions being annotated. The source is never changed, and each save rewrites the output whole."""

import threading
from pathlib import Path
from typing import Any

from vidloci.core import DataConfig, Span, VidlociError
from vidloci.data import (
    REVIEWED,
    Example,
    FrameClock,
    Labels,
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
    """The page names a question, and a video, by its place in the file."""

    def __init__(self, source: Path, out: Path, config: DataConfig) -> None:
        if out.resolve() == source.resolve():
            raise VidlociError(f"{out}: it is also the input, whose suggestions would be lost")
        if out.suffix.lower() != ".jsonl":
            raise VidlociError(f"{out}: annotations are saved as JSON Lines, so the name must end in .jsonl")
        self._out = out
        self._lock = threading.Lock()
        self._suggested = read_questions(source, config)
        check_files_exist(self._suggested)
        saved = {each.id: each for each in read_questions(out, DataConfig())} if out.exists() else {}
        if strangers := saved.keys() - {each.id for each in self._suggested}:
            raise VidlociError(
                f"{out}: its question '{min(strangers)}' is not in {source}; choose another --out"
            )
        self._current = [_with_files_of(each, saved.get(each.id, each)) for each in self._suggested]
        self.clock = FrameClock(config)
        self.videos = list(dict.fromkeys(each.request.video for each in self._suggested))
        write_questions(out, self._current)  # now, so that a place that cannot be written costs no work

    def overview(self) -> dict[str, Any]:
        numbers = {video: number for number, video in enumerate(self.videos)}
        questions = [
            {
                "video": numbers[each.request.video],
                "id": each.id,
                "reviewed": each.labels.provenance == REVIEWED,
            }
            for each in self._current
        ]
        return {
            "out": self._out.name,
            "videos": [video.name for video in self.videos],
            "questions": questions,
        }

    def describe(self, number: int) -> dict[str, Any]:
        example = self._current[number]
        video = self.clock.open(example.request.video)
        return {
            "question": example.request.question,
            "options": example.request.options,
            "answer": example.labels.answer,
            "unanswerable": example.labels.unanswerable,
            "labels": example.labels.provenance,
            "keyframes_s": self.clock.keyframes_s(example),
            "suggested": self._suggested[number].labels.spans,
            "duration_s": video.duration_s,
            "fps": video.fps,
        }

    def save(self, number: int, edit: dict[str, Any]) -> None:
        """The edit is checked as a line of a question file would be."""
        original = self._suggested[number]
        video = self.clock.open(original.request.video)
        fields = {key: edit.get(key) for key in _EDITED} | {"id": original.id, "video": video.path.name}
        row = Row(f"question {original.id}", fields.items())
        (parsed,) = parse_each([row], lambda row: parse_own(row, Path()))
        keyframes_s = tuple(
            sorted({min(max(each, 0), video.duration_s) for each in parsed.labels.keyframes_s})
        )
        unanswerable = parsed.labels.unanswerable
        unreviewed = None if original.labels.provenance == REVIEWED else original.labels.provenance
        edited = original.with_request(question=parsed.request.question, options=parsed.request.options)
        edited = edited.with_labels(
            answer=None if unanswerable else parsed.labels.answer,
            unanswerable=unanswerable,
            keyframes_s=keyframes_s,
            keyframe_numbers=(),
            spans=() if unanswerable else _evidence(original.labels, keyframes_s),
            provenance=REVIEWED if edit.get("reviewed") is True else unreviewed,
        )
        with self._lock:
            changed = [*self._current[:number], edited, *self._current[number + 1 :]]
            write_questions(self._out, changed)
            self._current = changed


def _with_files_of(source: Example, saved: Example) -> Example:
    """The source's files are the only ones that are served."""
    request = source.request
    return saved.with_request(video=request.video, subtitles=request.subtitles, poses=request.poses)


def _evidence(suggested: Labels, keyframes_s: tuple[float, ...]) -> tuple[Span, ...]:
    """The suggested spans that hold a keyframe, and a short one around each other keyframe."""
    kept = [span for span in suggested.spans if any(map(Labels(spans=(span,)).is_evidence, keyframes_s))]
    outside_s = (time_s for time_s in keyframes_s if not suggested.is_evidence(time_s))
    added = [(max(0, time_s - _KEYFRAME_REACH_S), time_s + _KEYFRAME_REACH_S) for time_s in outside_s]
    return tuple(sorted(kept + added)) or suggested.spans
