"""The questions being annotated. The source is never changed, and each save rewrites the output whole."""

import threading
from collections import Counter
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
    choose_subset,
    other_fields,
    parse_each,
    parse_own,
    read_with_rows,
    write_questions,
)

_KEYFRAME_REACH_S = 1.0
_CALLED = {"keyframes_s": "keyframes", "unanswerable": "reason for no answer", "reviewed": "acceptance"}


class Conflict(VidlociError):
    """A change rests on a field that someone else has changed."""


class Annotations:
    """The page names a question, and a video, by its place in the file."""

    def __init__(self, source: Path, out: Path, config: DataConfig) -> None:
        if out.resolve() == source.resolve():
            raise VidlociError(f"{out}: it is also the input, whose suggestions would be lost")
        if out.suffix.lower() != ".jsonl":
            raise VidlociError(f"{out}: annotations are saved as JSON Lines, so the name must end in .jsonl")
        self._out = out
        self._lock = threading.Lock()
        read = read_with_rows(source, config)
        self._suggested = choose_subset([example for example, _ in read], source, config)
        check_files_exist(self._suggested)
        resumed = read_with_rows(out, DataConfig()) if out.exists() else []
        saved = {example.id: example for example, _ in resumed}
        if strangers := saved.keys() - {each.id for each in self._suggested}:
            raise VidlociError(
                f"{out}: its question '{min(strangers)}' is not in {source}; choose another --out"
            )
        self._current = [_with_files_of(each, saved.get(each.id, each)) for each in self._suggested]
        self._others = {example.id: other_fields(row) for example, row in read}
        for example, row in resumed:
            self._others[example.id] = _with_withheld(self._others[example.id], None) | other_fields(row)
        self.clock = FrameClock(config)
        self.videos = list(dict.fromkeys(each.request.video for each in self._suggested))
        places = [(each.id, each.request.video.resolve()) for each in self._suggested]
        self.identity = digest(out.resolve(), places)
        """Differs if a question's place could mean another question."""
        write_questions(out, self._current, self._others)  # now, so that a failure costs no work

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
            if unknown := (before.keys() | after.keys()) - now.keys():
                raise VidlociError(f"a question has no field '{min(unknown)}'")
            for name in before.keys() | after.keys():
                if now[name] not in (before.get(name), after.get(name, before.get(name))):
                    raise Conflict(f"its {_CALLED.get(name, name)} changed in another tab")
            edited, withheld = self._edited(number, now | after)
            current = [*self._current[:number], edited, *self._current[number + 1 :]]
            others = self._others | {edited.id: _with_withheld(self._others[edited.id], withheld)}
            write_questions(self._out, current, others)
            self._current = current
            self._others = others
            return self._fields(number)

    def _fields(self, number: int) -> dict[str, Any]:
        """Those that the page edits, as JSON would give them back."""
        example = self._current[number]
        answer = example.labels.answer
        return {
            "question": example.request.question,
            "options": list(example.request.options),
            "answer": self._others[example.id].get(WITHHELD_ANSWER) if answer is None else answer,
            "unanswerable": example.labels.unanswerable,
            "keyframes_s": list(self.clock.keyframes_s(example)),
            "reviewed": _is_reviewed(example),
        }

    def _edited(self, number: int, fields: dict[str, Any]) -> tuple[Example, int | str | None]:
        """The question, checked as a line of a file would be; and its answer, if that is set aside."""
        original = self._suggested[number]
        video = self.clock.open(original.request.video)
        _check_options(fields["options"])
        row = Row(f"question {original.id}", (fields | {"id": original.id, "video": video.path.name}).items())
        (parsed,) = parse_each([row], lambda row: parse_own(row, Path()))
        inside_s = {min(max(each, 0), video.duration_s) for each in parsed.labels.keyframes_s}
        keyframes_s = tuple(sorted(inside_s))
        unanswerable = parsed.labels.unanswerable
        unreviewed = None if _is_reviewed(original) else original.labels.provenance
        edited = original.with_request(question=parsed.request.question, options=parsed.request.options)
        edited = edited.with_labels(
            answer=None if unanswerable else parsed.labels.answer,
            unanswerable=unanswerable,
            keyframes_s=keyframes_s,
            keyframe_numbers=(),
            spans=() if unanswerable else _evidence(original.labels, keyframes_s),
            provenance=REVIEWED if fields["reviewed"] is True else unreviewed,
        )
        return edited, parsed.labels.answer if unanswerable else None


def _is_reviewed(example: Example) -> bool:
    return example.labels.provenance == REVIEWED


def _with_withheld(others: dict[str, Any], answer: int | str | None) -> dict[str, Any]:
    kept = {name: value for name, value in others.items() if name != WITHHELD_ANSWER}
    return kept if answer is None else kept | {WITHHELD_ANSWER: answer}


def _check_options(options: Any) -> None:
    if not (isinstance(options, list) and all(isinstance(each, str) for each in options)):
        raise VidlociError("the options must be a list of texts")
    plain = [" ".join(each.split()).casefold() for each in options]
    if "" in plain:
        raise VidlociError(f"option {plain.index('') + 1} is empty; fill it in or remove it")
    for text, count in Counter(plain).items():
        if count > 1:
            raise VidlociError(f"{count} options are '{text}'; each must differ")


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
