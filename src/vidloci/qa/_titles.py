"""Name a talk, or a part of one, by its title slide or else by its opening. No word is made up."""

from dataclasses import dataclass

import numpy as np

from vidloci.core import Span, content_words
from vidloci.models import Models
from vidloci.recording import Recording

_OPENING_S = 30.0
_SLIDE_DELAYS_S = (2.0, 6.0)  # A slide may fade in, or follow the first words.
_LEAST_CONTENT_WORDS = 3  # "Hello and welcome back" has fewer.
_MOST_WORDS = 20


@dataclass(frozen=True)
class Title:
    words: str
    source: str
    span: Span


def title_of(
    recording: Recording, models: Models, span: Span, used: frozenset[str] = frozenset()
) -> Title | None:
    """`used` has the titles of earlier parts. A heading that stays on screen names only the first."""
    start_s, end_s = span
    if models.config.tracks.text != "never":
        for time_s in (start_s + delay_s for delay_s in _SLIDE_DELAYS_S if start_s + delay_s < end_s):
            if (heading := recording.heading_at(time_s)) and heading not in used:
                return Title(heading, "Its title slide reads", (time_s, time_s))
    return _opening(recording, span)


def _opening(recording: Recording, span: Span) -> Title | None:
    """Among the first sentences, choose the one whose meaning is nearest to that of them all."""
    cues = recording.cues("speech")
    inside = [place for place, cue in enumerate(cues) if span[0] <= cue.start_s < span[1]]
    telling = [place for place in inside if len(content_words(cues[place].text)) >= _LEAST_CONTENT_WORDS]
    if not telling:
        return None
    first = [place for place in telling if cues[place].start_s < cues[telling[0]].start_s + _OPENING_S]
    meanings = recording.words("speech").meanings[0].astype(np.float32)
    cue = cues[first[int((meanings[first] @ meanings[inside].mean(0)).argmax())]]
    words = cue.text.split()
    quoted = " ".join(words[:_MOST_WORDS]) + " ..." * (len(words) > _MOST_WORDS)
    return Title(f'"{quoted}"', "Its opening says", (cue.start_s, cue.end_s))
