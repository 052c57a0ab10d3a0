"""VMB's recipe: from captions and objects to spatial, temporal, layout and open questions."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidloci.core import (
    AnyPath,
    Config,
    Cost,
    Crop,
    Request,
    Span,
    VidlociError,
    clock,
    log,
    map_ahead,
    track,
)
from vidloci.data import MODEL_LABELLED, Example, Labels, read_questions, write_questions
from vidloci.evaluation._author import Author
from vidloci.evaluation._grading import length_group
from vidloci.library import SCENE, Library, Recording
from vidloci.models import Models
from vidloci.qa import CHARACTERS_PER_TOKEN
from vidloci.video import videos_in

_NOTES = (
    "These notes describe part of a video. Each line has a time, what is happening, and the things in view "
    "with their boxes (left, top, right, bottom, in percent).\n{lines}\n"
)
_ASK = "{notes}Write one question for someone who has watched the video and not read the notes. Ask {about}."
_ANSWER = (
    "{notes}{question}\nAnswer in a few words, from the notes alone, with no times or numbers from them."
)
_NARRATE = "{notes}{question}\nTell it in order, in two or three sentences, from the notes alone."
# Each kind's subject, and how its question begins.
_KINDS = {
    "spatial": ("where one thing is, relative to the things beside it", "Where"),
    "temporal": ("what happened just before or just after one event", "What"),
    "layout": ("how two large things or places lie to each other, or what is between them", "How"),
    "open": ("what the person did, and where they went, after one event", "What"),
}
_MOST_THINGS = 4


@dataclass(frozen=True)
class _Stretch:
    video: Path
    name: str
    duration_s: float
    span: Span
    notes: str


def generate_questions(
    videos: AnyPath, out: AnyPath, config: Config | None = None, *, count: int = 3
) -> dict[str, int]:
    """Tries `count` of each kind for each video. Returns how many were kept, and dropped for each reason."""
    config, source = config or Config(), Path(videos)
    if count < 1:
        raise VidlociError(f"--count {count}: must be at least 1")
    paths = videos_in(source) if source.is_dir() else [source]
    models = Models(config)
    recordings = list(map(Library(config, models).open, paths))
    _ = [each.video for each in recordings]  # a bad file is reported before the long work
    names = [path.relative_to(source).as_posix() if source.is_dir() else path.name for path in paths]
    author = Author(config, models)
    wanted = [
        (stretch, kind)
        for recording, name in zip(recordings, names, strict=True)
        for stretch in _stretches(recording, name, count, config, models)
        for kind in _KINDS
    ]
    written = map_ahead(lambda pair: _write(author, *pair), wanted, author.concurrency)
    return _save(list(track(written, "Writing questions", len(wanted))), Path(out))


def add_distractors(questions: AnyPath, out: AnyPath, config: Config | None = None) -> dict[str, int]:
    """Gives five options to each open question that has an answer. The others stay as they are."""
    config = config or Config()
    asked, author = read_questions(Path(questions), config.data), Author(config, Models(config))

    def convert(question: Example) -> Example | None:
        return author.with_distractors(question) if isinstance(question.labels.answer, str) else question

    pairs = list(
        zip(
            asked,
            track(map_ahead(convert, asked, author.concurrency), "Writing options", len(asked)),
            strict=True,
        )
    )
    write_questions(Path(out), (new or old for old, new in pairs))
    return Counter(
        "too few distractors" if not new else "unchanged" if new is old else "given options"
        for old, new in pairs
    )


def _stretches(
    recording: Recording, name: str, count: int, config: Config, models: Models
) -> Iterator[_Stretch]:
    """Evenly spread parts of the video, each as long as fits `qa.context_tokens`."""
    from vidloci.palace.build import Sampling, follow, thing_words

    budget = config.qa.context_tokens * CHARACTERS_PER_TOKEN
    every_s = recording.video.sample(config.qa.caption_step_s)
    most_frames = max(2, int(budget / (80 + 30 * _MOST_THINGS)))
    for part_s in np.array_split(every_s, min(count, len(every_s))):
        times_s = part_s[max(0, len(part_s) - most_frames) // 2 :][:most_frames]
        sampling = Sampling(recording, 0, times_s)
        tracks = follow(sampling.boxes(models, config.palace.detector, thing_words(config.palace.vocabulary)))
        things = defaultdict(list)
        for number, each in enumerate(sorted(tracks, key=lambda each: -len(each.boxes)), start=1):
            for frame, box in each.boxes.items():
                things[frame].append(f"{each.name} {number} {[round(100 * edge) for edge in box.corners]}")
        lines = [
            f"{clock(times_s[frame])} {caption or ''}. {'; '.join(things[frame][:_MOST_THINGS])}"
            for frame, caption in enumerate(
                recording.captions(list(map(Crop, times_s.tolist())), SCENE, Cost())
            )
        ]
        span = round(float(times_s[0]), 2), round(float(times_s[-1]), 2)
        yield _Stretch(
            recording.path, name, recording.video.duration_s, span, _NOTES.format(lines="\n".join(lines))
        )


def _write(author: Author, stretch: _Stretch, kind: str) -> Example | str:
    """A question, or why there is none."""
    (about, opening), notes = _KINDS[kind], stretch.notes
    text, mark, _ = author.write(_ASK.format(notes=notes, about=about), 32, opening).partition("?")
    template, tokens = (_NARRATE, 96) if kind == "open" else (_ANSWER, 16)
    if not mark or not (
        answer := author.write(template.format(notes=notes, question=f"{text}?"), tokens).strip(". ")
    ):
        return "not a question and an answer"
    labels = Labels(
        answer,
        (stretch.span,),
        category=kind,
        length_group=length_group(stretch.duration_s),
        benchmark="vmb",
        provenance=MODEL_LABELLED,
    )
    question = Example(
        f"{stretch.name}-{stretch.span[0]:g}-{kind}", Request(stretch.video, f"{text}?"), labels
    )
    if kind == "open":
        return question
    if not (offered := author.with_distractors(question, notes)):
        return "too few distractors"
    return offered if author.needs_the_video(offered) else "answered without the video"


def _save(results: list[Example | str], out: Path) -> dict[str, int]:
    kept = {
        (each.request.video, each.request.question): each for each in results if isinstance(each, Example)
    }
    counts = Counter(each if isinstance(each, str) else "repeated" for each in results)
    counts = Counter(kept=len(kept)) + counts - Counter(repeated=len(kept))
    if not kept:
        raise VidlociError(f"no question was kept ({dict(counts)}); set llm.model to a larger model")
    write_questions(out, kept.values())
    log.info("These are model-labelled until a person accepts them in `vidloci annotate`")
    return counts
