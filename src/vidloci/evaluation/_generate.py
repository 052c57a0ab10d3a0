"""VMB's recipe: from captions and objects to spatial, temporal, layout and open questions."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidloci.core import (
    MOST_QUESTION_CHARACTERS,
    QUESTION_WORDS,
    AnyPath,
    Config,
    Cost,
    Crop,
    Floats,
    Output,
    Request,
    Span,
    Store,
    VidlociError,
    clock,
    digest,
    log,
    map_ahead,
    track,
    words_of,
)
from vidloci.data import MODEL_LABELLED, Example, Labels, read_questions, write_questions
from vidloci.evaluation._grading import length_group
from vidloci.models import Models, model_identity
from vidloci.qa import CHARACTERS_PER_TOKEN, question_text
from vidloci.recording import SCENE, Recording, Recordings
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
_DISTRACT = (
    "{notes}Question: {question}\nRight answer: {answer}\n{taken}"
    "Write another answer of the same kind and length, which sounds as likely and is false. "
    "Write only that answer. Change {mistake}."
)
# A greedy model would repeat itself, so each try asks for another kind of mistake.
_MISTAKES = (
    "the object", "the place", "the side", "the action", "the order", "the colour", "every word",
    "the number",
)  # fmt: skip
_REPLY_LABEL = re.compile(r"^(?:[\w ]{0,20}(?:answer|question)\W*:|(?:[A-E1-5][.)]|-)(?= ))\s*", re.I)
_DISTRACTORS = 4
_MOST_THINGS = 4  # in one line of the notes
_LINE_CHARACTERS = 80 + 30 * _MOST_THINGS


def generate_questions(
    videos: AnyPath, out: AnyPath, config: Config | None = None, *, count: int = 3, overwrite: bool = False
) -> dict[str, int]:
    """Have `llm` write spatial, temporal, layout and open questions, which are marked as model-labelled.

    Args:
        videos: A video, or a folder of them.
        out: The question file to write.
        config: Its `captioner` and `palace.detector` make the notes. A question that `reader` gets right
            without the video is dropped.
        count: How many questions of each kind to try, for each video.
        overwrite: Whether to replace a file that is not an unedited one of generated questions.

    Returns:
        How many questions were kept, and how many were dropped for each reason.

    Raises:
        VidlociError: If a video cannot be read, a model fails, or no question is kept.

    Example:
        It needs a model that can write questions.

        >>> hosted = vidloci.load_config("reader.backend=openai", "reader.model=NAME")
        >>> counts = vidloci.generate_questions("video.mp4", "written.jsonl", hosted)  # doctest: +SKIP
    """
    if count < 1:
        raise VidlociError(f"--count {count}: must be at least 1")
    config = config or Config()
    source = Path(videos)
    paths = videos_in(source) if source.is_dir() else [source]
    folder = source if source.is_dir() else source.parent
    output = Output(out, "generated questions", paths, overwrite)
    models = Models(config)
    library = Recordings(config, models)
    recordings = [library.open(path) for path in paths]
    # All the videos are opened here, so that a bad one is reported before the long work.
    parts = [(each, times_s) for each in recordings for times_s in _parts(each, count, config)]
    author = _Author(config, models)
    stretches = [_describe(recording, times_s, folder, config, models) for recording, times_s in parts]
    wanted = [(stretch, kind) for stretch in stretches for kind in _KINDS]
    written = map_ahead(lambda pair: author.question(*pair), wanted, author.concurrency)
    kept: dict[Request, Example] = {}
    dropped: Counter[str] = Counter()
    for result in track(written, "Writing questions", len(wanted)):
        if isinstance(result, str):
            dropped[result] += 1
            continue
        asked = Request(result.request.video, result.request.question)
        if asked in kept:
            dropped["repeated"] += 1
        kept[asked] = result
    if not kept:
        raise VidlociError(f"no question was kept ({dict(dropped)}); set llm.model to a larger model")
    with output.writing() as path:
        write_questions(path, kept.values())
    log.info("These are model-labelled until a person accepts them in `vidloci annotate`")
    return Counter(kept=len(kept)) + dropped


def add_distractors(
    questions: AnyPath, out: AnyPath, config: Config | None = None, *, overwrite: bool = False
) -> dict[str, int]:
    """Give five options to each open question that has an answer. The others stay as they are.

    Args:
        questions: A question file.
        out: The question file to write.
        config: Its `llm` writes the four wrong options, and its `seed` shuffles them.
        overwrite: Whether to replace a file that this did not write, or that has been edited since.

    Returns:
        How many questions were "given options", were "unchanged", or had "too few distractors".

    Raises:
        VidlociError: If the file cannot be read, or the model fails.

    Example:
        >>> counts = vidloci.add_distractors("questions.jsonl", "with-options.jsonl", config)
        >>> counts["unchanged"] > 0
        True
    """
    config = config or Config()
    output = Output(out, "questions with distractors", [questions], overwrite)
    examples = read_questions(Path(questions), config.data)
    author = _Author(config, Models(config))

    def convert(example: Example) -> tuple[Example, str]:
        if not isinstance(example.labels.answer, str):
            return example, "unchanged"
        offered = author.with_distractors(example)
        return (offered, "given options") if offered else (example, "too few distractors")

    converted = list(
        track(map_ahead(convert, examples, author.concurrency), "Writing options", len(examples))
    )
    with output.writing() as path:
        write_questions(path, (example for example, _ in converted))
    return Counter(outcome for _, outcome in converted)


@dataclass(frozen=True)
class _Excerpt:
    """A part of a video, in words."""

    video: Path
    name: str
    duration_s: float
    span: Span
    notes: str


def _parts(recording: Recording, count: int, config: Config) -> Iterator[Floats]:
    """Return the times of evenly spread parts of the video, each as long as fits `qa.context_tokens`."""
    every_s = recording.video.sample(config.qa.caption_step_s)
    most_frames = max(2, int(config.qa.context_tokens * CHARACTERS_PER_TOKEN / _LINE_CHARACTERS))
    for part_s in np.array_split(every_s, min(count, len(every_s))):
        start = max(0, len(part_s) - most_frames) // 2
        yield part_s[start : start + most_frames]


def _describe(
    recording: Recording, times_s: Floats, folder: Path, config: Config, models: Models
) -> _Excerpt:
    from vidloci.palace.build import Sampling, follow, thing_words

    sampling = Sampling(recording, 0, times_s)
    tracks = follow(sampling.boxes(models, config.palace.detector, thing_words(config.palace.vocabulary)))
    things = defaultdict(list)
    for number, each in enumerate(sorted(tracks, key=lambda each: -len(each.boxes)), start=1):
        for frame, box in each.boxes.items():
            things[frame].append(f"{each.name} {number} {[round(100 * edge) for edge in box.corners]}")
    captions = recording.captions(list(map(Crop, times_s.tolist())), SCENE, Cost())
    lines = "\n".join(
        f"{clock(times_s[frame])} {caption or ''}. {'; '.join(things[frame][:_MOST_THINGS])}"
        for frame, caption in enumerate(captions)
    )
    name = recording.path.relative_to(folder).as_posix()
    span = round(float(times_s[0]), 2), round(float(times_s[-1]), 2)
    return _Excerpt(recording.path, name, recording.video.duration_s, span, _NOTES.format(lines=lines))


class _Author:
    """The language model that writes questions. Its replies are cached, so a job that was stopped resumes."""

    def __init__(self, config: Config, models: Models) -> None:
        self._config = config
        self._models = models
        roles = (config.llm, config.reader)
        self.concurrency = min(models.open(role).concurrency for role in roles)
        identity = [
            (model_identity(role.model), role.base_url, role.extra_body, role.max_tokens, role.temperature)
            for role in roles
        ]
        self._store = Store("reader", digest("author", identity), f"questions by {config.llm.model}")

    def question(self, stretch: _Excerpt, kind: str) -> Example | str:
        """Return a question, or why there is none."""
        about, opening = _KINDS[kind]
        question = self._question(_ASK.format(notes=stretch.notes, about=about), opening)
        template, tokens = (_NARRATE, 96) if kind == "open" else (_ANSWER, 16)
        prompt = template.format(notes=stretch.notes, question=question)
        answer = self._write(prompt, tokens).strip(". ") if question else ""
        if not answer:
            return "not a question and an answer"
        labels = Labels(
            answer,
            (stretch.span,),
            category=kind,
            length_group=length_group(stretch.duration_s),
            benchmark="vmb",
            provenance=MODEL_LABELLED,
        )
        example = Example(
            f"{stretch.name}-{stretch.span[0]:g}-{kind}", Request(stretch.video, question), labels
        )
        if kind == "open":
            return example
        offered = self.with_distractors(example, stretch.notes)
        if offered is None:
            return "too few distractors"
        return offered if self._needs_the_video(offered) else "answered without the video"

    def with_distractors(self, example: Example, notes: str = "") -> Example | None:
        """Give an open question five options. Return None if the model wrote too few that differ."""
        question = example.request.question
        answer = str(example.labels.answer).rstrip(".")
        wrong: list[str] = []
        for mistake in _MISTAKES:
            taken = "".join(f"Wrong answer: {each}\n" for each in wrong)
            prompt = _DISTRACT.format(
                notes=notes, question=question, answer=answer, taken=taken, mistake=mistake
            )
            written = self._write(prompt, 8 + 2 * len(answer.split())).rstrip(".")
            if written and _gist(written) not in map(_gist, (answer, question, *wrong)):
                wrong.append(written)
            if len(wrong) == _DISTRACTORS:
                break
        options = [each[:1].upper() + each[1:] for each in (answer, *wrong)]  # so that no case gives it away
        if len(wrong) < _DISTRACTORS or len(question) + sum(map(len, options)) > MOST_QUESTION_CHARACTERS:
            return None
        shuffled = tuple(random.Random(f"{self._config.seed} {example.id}").sample(options, len(options)))
        offered = example.with_request(options=shuffled)
        return offered.with_labels(answer=shuffled.index(options[0]), provenance=MODEL_LABELLED)

    def _question(self, prompt: str, opening: str) -> str:
        """Return the question that the model writes, or nothing if it is not one with that opening."""
        text, mark, _ = self._write(prompt, 32, opening).partition("?")
        # A local model goes on from the opening, whereas a server writes the whole sentence.
        if self._config.llm.backend == "local" and words_of(text)[:1] != [opening.lower()]:
            text = f"{opening} {text}"
        words = words_of(text)
        begins_well = (
            len(words) > 1 and words[0] == opening.lower() and words[1] not in QUESTION_WORDS.split()
        )
        return text + mark if mark and begins_well else ""

    def _needs_the_video(self, example: Example) -> bool:
        options = example.request.options
        prompt = question_text(example.request.question, options, self._config.reader.prompt)
        choose = self._models.reader.choose
        guess = self._cached(digest("blind", prompt), lambda: str(choose([prompt], options).choice))
        return guess != str(example.labels.answer)

    def _write(self, prompt: str, max_tokens: int, opening: str = "") -> str:
        """Return the reply's first line, without any label or quotes."""
        write = self._models.open(self._config.llm).write
        said = self._cached(
            digest(prompt, max_tokens, opening), lambda: write([prompt], max_tokens, opening).said
        )
        return _REPLY_LABEL.sub("", next(iter(said.splitlines()), "")).strip(' "*')

    def _cached(self, key: str, ask: Callable[[], str]) -> str:
        saved = self._store.get(key)
        if saved is None:
            saved = ask().encode()
            self._store.put({key: saved})
        return saved.decode()


def _gist(text: str) -> list[str]:
    """Order and sides matter: "pan, then cup" is not "cup, then pan", nor "left of" "right of"."""
    words = re.findall(r"\w+", text.casefold())
    return [word for word in words if word not in ("a", "an", "the", "it", "is")]
