"""What a reader is shown: frames and subtitles in time order, then the question."""

import re
from collections.abc import Sequence

from vidloci.core._errors import VidlociError
from vidloci.core._types import Frame, Pixels, Subtitle
from vidloci.models._reader import Prompt
from vidloci.models._replies import LETTERS

_CHOOSE = "{question}\n{options}\nReply with the letter of the best option."
_WRITE = "{question}\nReply briefly."
_SUBTITLES_WITHIN_S = 4.0


def build_prompt(
    question: str,
    options: Sequence[str],
    frames: Sequence[Frame] = (),
    subtitles: Sequence[Subtitle] = (),
    template: str | None = None,
) -> Prompt:
    timeline: list[tuple[float, list[str | Pixels]]] = [
        (frame.time_s, [f"At {clock(frame.time_s)}:", frame.pixels] if len(frames) > 1 else [frame.pixels])
        for frame in frames
    ]
    for cue in subtitles:
        start_s, end_s = cue.start_s - _SUBTITLES_WITHIN_S, cue.end_s + _SUBTITLES_WITHIN_S
        if any(start_s <= frame.time_s <= end_s for frame in frames):
            timeline.append((cue.start_s, [f"Subtitle at {clock(cue.start_s)}: {cue.text}\n"]))
    shown = [part for _, parts in sorted(timeline, key=lambda entry: entry[0]) for part in parts]
    return [*shown, question_text(question, options, template)]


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


def clock(time_s: float) -> str:
    minutes, seconds = divmod(int(max(time_s, 0)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"
