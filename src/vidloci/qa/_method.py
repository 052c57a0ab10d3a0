"""What every way of answering has in common: its parts, and putting the question to a model."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from vidloci.core import (
    Config,
    Cost,
    Frame,
    Grounding,
    Note,
    Pixels,
    ReaderConfig,
    Span,
    Subtitle,
    VidlociError,
    clock,
)
from vidloci.models import LETTERS, Models, Prompt, Reply
from vidloci.palace import Palace
from vidloci.planning import AnswerType, Plan
from vidloci.qa._answer import Answer, Status
from vidloci.qa._listening import listener
from vidloci.recording import Recording, stems
from vidloci.search import Prior, Searcher, SearchResult

if TYPE_CHECKING:
    from vidloci.palace.build import Mapped

CHARACTERS_PER_TOKEN = 2.5  # text full of times and JSON is denser in tokens than prose
_CHOOSE = "{question}\n{options}\nReply with the letter of the best option."
_WRITE = "{question}\nReply briefly."
_MOST_SCREENS = 3
_SUBTITLES_WITHIN_S = 4.0


@dataclass(frozen=True)
class Precomputed:
    """Work that the caller has already done."""

    palace: Palace | None = None
    frames: SearchResult | None = None


class Method:
    """A way of answering. Only `answer` must be written."""

    searches = False
    reads_graph = False
    takes_pictures = False
    """Whether it reads the pictures of an AMB question as they are, and not put into words."""

    def __init__(self, config: Config, models: Models, searcher: Searcher) -> None:
        self.config = config
        self.models = models
        self.most_characters = int(config.qa.context_tokens * CHARACTERS_PER_TOKEN)
        self._searcher = searcher

    @property
    def roles(self) -> list[ReaderConfig]:
        """Return the models that answer, as against those that prepare. The first is asked the question."""
        return [self.config.reader]

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        raise NotImplementedError

    def search(
        self, grounding: Grounding, recording: Recording, cost: Cost, prior: Prior | None = None
    ) -> SearchResult:
        found = self._searcher.search(grounding, recording, prior)
        cost.add(found.cost)
        listener().found(found)
        return found

    def screens(self, plan: Plan, recording: Recording, times_s: list[float], cost: Cost) -> list[str]:
        """Read the text of the best frames that have some. A reader's small pictures do not show it."""
        shown = recording.cues("text")
        step_s = self.config.tracks.text_step_s
        with_text = [time_s for time_s in times_s if any(_is_near(line, time_s, step_s) for line in shown)]
        if plan.answer_type is AnswerType.WRITING and self.config.tracks.text != "never":
            with_text = with_text or times_s[:1]  # a label may be in view too briefly for the track
        asked = stems(" ".join([plan.question, *plan.options]))
        screens = []
        for time_s in sorted(with_text[:_MOST_SCREENS]):
            lines = recording.text_at(time_s, cost)
            kept = _most_relevant(lines, asked, self.most_characters // _MOST_SCREENS)
            screens += [
                f"Text on screen at {clock(time_s)}:\n" + "".join(f"{line}\n" for line in kept)
            ] * bool(kept)
        return screens

    def mapped(self, recording: Recording, cost: Cost) -> "Mapped":
        # Its captions are charged to each question, as a baseline's are.
        from vidloci.palace.build import map_recording

        mapped = map_recording(recording, self.config, self.models)
        cost.captions += mapped.captions
        return mapped

    def ask(
        self,
        plan: Plan,
        context: Prompt,
        cost: Cost,
        found: SearchResult | None = None,
        shown: Sequence[float] = (),
    ) -> Answer:
        """Put the question itself to a model, after the context."""
        role = self.roles[0]
        reader = self.models.open(role)

        def put(options: Sequence[str]) -> Reply:
            prompt = [*context, question_text(plan.question, options, role.prompt)]
            reply = (
                reader.choose(prompt, options) if options else reader.write(prompt, on_words=listener().wrote)
            )
            cost.count_call(reply.prompt_tokens)
            return reply

        rotates = self.config.qa.rotate_options
        rotates = reader.reuses_prompts if rotates is None else rotates
        reply = put(plan.options)
        if rotates and plan.options_can_move and reply.probabilities:
            reply = _in_rotation(reply, put, plan.options)
        found = found or SearchResult((), cost)
        if reply.cut_off and reply.choice is None:
            note = f"the reply was cut off after {role.max_tokens} tokens; raise max_tokens to see the rest"
            found = found.with_notes(Note(note, "reply"))
        understood = reply.choice is not None if plan.options else bool(reply.said)
        return Answer(
            answer=reply.said if reply.choice is None else plan.options[reply.choice],
            choice=reply.choice,
            status="ok" if understood else "unparsed",
            shown=tuple(shown),
            search=found,
            reply=reply.text,
            model=reply.model,
            probabilities=reply.probabilities,
        )


def decided(plan: Plan, choice: int | None, reason: str, cost: Cost) -> Answer:
    """Make an answer that no model gave. Among options, no choice means that none could be told."""
    status: Status = "unparsed" if plan.options and choice is None else "ok"
    text = reason if choice is None else plan.options[choice]
    return Answer(answer=text, choice=choice, status=status, search=SearchResult((), cost), reply=reason)


def timeline(
    frames: Sequence[Frame], subtitles: Sequence[Subtitle] = (), heard: Sequence[Span] = ()
) -> Prompt:
    """Return the frames, and the subtitles near them or inside the `heard` spans, in time order."""
    entries: list[tuple[float, list[str | Pixels]]] = [
        (frame.time_s, [f"At {clock(frame.time_s)}:", frame.pixels] if len(frames) > 1 else [frame.pixels])
        for frame in frames
    ]
    for cue in subtitles:
        start_s = cue.start_s - _SUBTITLES_WITHIN_S
        end_s = cue.end_s + _SUBTITLES_WITHIN_S
        is_heard = any(cue.start_s < last_s and cue.end_s > first_s for first_s, last_s in heard)
        if is_heard or any(start_s <= frame.time_s <= end_s for frame in frames):
            entries.append((cue.start_s, [f"Subtitle at {clock(cue.start_s)}: {cue.text}\n"]))
    return [part for _, parts in sorted(entries, key=lambda entry: entry[0]) for part in parts]


def _is_near(cue: Subtitle, time_s: float, reach_s: float) -> bool:
    return cue.start_s - reach_s <= time_s <= cue.end_s + reach_s


def _most_relevant(lines: list[str], asked: set[str], most_characters: int) -> list[str]:
    """Keep cues in their own order. If they do not all fit, those that share words with the question stay."""
    ranked = sorted(range(len(lines)), key=lambda place: -len(asked & stems(lines[place])))
    fits = np.cumsum([len(lines[place]) + 1 for place in ranked]) <= most_characters
    return [lines[place] for place in sorted(ranked[: fits.sum()])]


def question_text(question: str, options: Sequence[str], template: str | None = None) -> str:
    if template is not None:
        for needed in ["{question}", *["{options}"] * bool(options)]:
            if needed not in template:
                raise VidlociError(f"reader.prompt must contain {needed}")
    listed = "\n".join(f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False))
    values = {"{question}": question, "{options}": listed}
    # One pass, so that braces in the user's own text are left alone.
    text = template or (_CHOOSE if options else _WRITE)
    return re.sub(r"\{question\}|\{options\}", lambda name: values[name[0]].replace("\xa0", " "), text)


def _in_rotation(first: Reply, put: Callable[[Sequence[str]], Reply], options: Sequence[str]) -> Reply:
    """Small models favour some letters. So ask with each option first, and take the geometric mean."""
    replies = [first, *(put([*options[shift:], *options[:shift]]) for shift in range(1, len(options)))]
    rows = [np.roll(each.probabilities, shift) for shift, each in enumerate(replies) if each.probabilities]
    means = np.exp(np.log(np.maximum(rows, 1e-9)).mean(0))
    choice = int(means.argmax())
    return replace(
        first, text=LETTERS[choice], choice=choice, probabilities=tuple((means / means.sum()).tolist())
    )
