"""The questions being annotated. The source is never changed, and each save rewrites the output whole."""

import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from vidloci.core import DataConfig, Span, VidlociError, digest
from vidloci.data import (
    REVIEWED,
    WITHHELD_ANSWER,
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

_KEYFRAME_REACH_S = 1.0


class Conflict(VidlociError):
    """A change was made to another version of a question than the one in the file."""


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
        resumed = read_questions(out, DataConfig()) if out.exists() else []
        saved = {example.id: example for example in resumed}
        if strangers := saved.keys() - {each.id for each in self._suggested}:
            raise VidlociError(
                f"{out}: its question '{min(strangers)}' is not in {source}; choose another --out"
            )
        self._current = [_resumed(example, saved.get(example.id, example)) for example in self._suggested]
        self.clock = FrameClock(config)
        self.videos = list(dict.fromkeys(each.request.video for each in self._suggested))
        places = [(each.id, each.request.video.resolve()) for each in self._suggested]
        self.identity = digest(out.resolve(), places)
        """Differs if a question's place could mean another question."""
        write_questions(out, self._current)  # now, so that a failure costs no work

    def __len__(self) -> int:
        return len(self._current)

    def overview(self) -> dict[str, Any]:
        numbers = {video: number for number, video in enumerate(self.videos)}
        questions = [
            {"video": numbers[each.request.video], "id": each.id, "reviewed": _is_reviewed(each)}
            for each in self._current
        ]
        videos = [video.name for video in self.videos]
        return {"file": self.identity, "out": self._out.name, "videos": videos, "questions": questions}

    def describe(self, number: int) -> dict[str, Any]:
        original = self._suggested[number].labels
        return {"fields": self._fields(number), "labels": original.provenance, "suggested": original.spans}

    def save(self, number: int, before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
        """Change the fields of `after`, and give them all as they now are. Sending it twice does no harm."""
        with self._lock:
            now = self._fields(number)
            if unknown := after.keys() - now.keys():
                raise VidlociError(f"a question has no field '{min(unknown)}'")
            if now | after == now:
                return now
            if before != now:
                raise Conflict("the question changed in another tab")
            current = self._current.copy()
            current[number] = self._edited(number, now | after)
            write_questions(self._out, current)
            self._current = current
            return self._fields(number)

    def _fields(self, number: int) -> dict[str, Any]:
        """Return the fields that the page edits, as JSON would give them back."""
        example = self._current[number]
        answer = example.labels.answer
        return {
            "question": example.request.question,
            "options": list(example.request.options),
            "answer": example.other_fields.get(WITHHELD_ANSWER) if answer is None else answer,
            "unanswerable": example.labels.unanswerable,
            "keyframes_s": list(self.clock.keyframes_s(example)),
            "reviewed": _is_reviewed(example),
        }

    def _edited(self, number: int, fields: dict[str, Any]) -> Example:
        """Check the fields as a line of a file would be, and return the question that has them."""
        original = self._suggested[number]
        video = self.clock.open(original.request.video)
        _check_options(fields["options"])
        row = Row(f"question {original.id}", (fields | {"id": original.id, "video": video.path.name}).items())
        (parsed,) = parse_each([row], lambda row: parse_own(row, Path()))
        inside_s = {min(max(each, 0), video.duration_s) for each in parsed.labels.keyframes_s}
        keyframes_s = tuple(sorted(inside_s))
        unanswerable = parsed.labels.unanswerable
        unreviewed = None if _is_reviewed(original) else original.labels.provenance
        current = self._current[number]
        edited = current.with_request(question=parsed.request.question, options=parsed.request.options)
        edited = edited.with_labels(
            answer=None if unanswerable else parsed.labels.answer,
            unanswerable=unanswerable,
            keyframes_s=keyframes_s,
            keyframe_numbers=(),
            spans=() if unanswerable else _evidence(original.labels, keyframes_s),
            provenance=REVIEWED if fields["reviewed"] is True else unreviewed,
        )
        if _is_reviewed(edited):
            _check_answered(edited, original)
        others = _with_withheld(current.other_fields, parsed.labels.answer if unanswerable else None)
        return replace(edited, other_fields=others)


def _is_reviewed(example: Example) -> bool:
    return example.labels.provenance == REVIEWED


def _with_withheld(others: dict[str, Any], answer: int | str | None) -> dict[str, Any]:
    kept = {name: value for name, value in others.items() if name != WITHHELD_ANSWER}
    return kept if answer is None else kept | {WITHHELD_ANSWER: answer}


def _check_answered(example: Example, original: Example) -> None:
    # Only an open question that came without an answer may be accepted for its evidence alone.
    labels = example.labels
    is_search = labels.spans and not example.request.options and original.labels.answer is None
    if labels.answer is None and not labels.unanswerable and not is_search:
        raise VidlociError("an accepted question needs its right answer, or the reason why it has none")


def _check_options(options: Any) -> None:
    if not (isinstance(options, list) and all(isinstance(each, str) for each in options)):
        raise VidlociError("the options must be a list of texts")
    if len(options) == 1:
        raise VidlociError("one option is left; add another, or remove it to make the question an open one")
    plain = [" ".join(each.split()).casefold() for each in options]
    if "" in plain:
        raise VidlociError(f"option {plain.index('') + 1} is empty; fill it in or remove it")
    for text, count in Counter(plain).items():
        if count > 1:
            raise VidlociError(f"{count} options are '{text}'; each must differ")


def _resumed(source: Example, saved: Example) -> Example:
    """Give a saved question the source's files, which alone are served, and any fields that it lacks."""
    request = source.request
    saved = saved.with_request(video=request.video, subtitles=request.subtitles, poses=request.poses)
    return replace(saved, other_fields=_with_withheld(source.other_fields, None) | saved.other_fields)


def _evidence(suggested: Labels, keyframes_s: tuple[float, ...]) -> tuple[Span, ...]:
    """Return the suggested spans that hold a keyframe, and a short one around each other keyframe."""
    kept = [span for span in suggested.spans if any(map(Labels(spans=(span,)).is_evidence, keyframes_s))]
    outside_s = (time_s for time_s in keyframes_s if not suggested.is_evidence(time_s))
    added = [(max(0, time_s - _KEYFRAME_REACH_S), time_s + _KEYFRAME_REACH_S) for time_s in outside_s]
    return tuple(sorted(kept + added)) or suggested.spans
