"""What a reader is shown: frames and subtitles in time order, then the question."""

import re
from collections.abc import Sequence

from vidloci.core import Frame, Pixels, Subtitle, VidlociError, clock
from vidloci.models import LETTERS, Prompt

_CHOOSE = "{question}\n{options}\nReply with the letter of the best option."
_WRITE = "{question}\nReply briefly."
_SUBTITLES_WITHIN_S = 4.0


def timeline(frames: Sequence[Frame], subtitles: Sequence[Subtitle] = ()) -> Prompt:
    entries: list[tuple[float, list[str | Pixels]]] = [
        (frame.time_s, [f"At {clock(frame.time_s)}:", frame.pixels] if len(frames) > 1 else [frame.pixels])
        for frame in frames
    ]
    for cue in subtitles:
        start_s, end_s = cue.start_s - _SUBTITLES_WITHIN_S, cue.end_s + _SUBTITLES_WITHIN_S
        if any(start_s <= frame.time_s <= end_s for frame in frames):
            entries.append((cue.start_s, [f"Subtitle at {clock(cue.start_s)}: {cue.text}\n"]))
    return [part for _, parts in sorted(entries, key=lambda entry: entry[0]) for part in parts]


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
