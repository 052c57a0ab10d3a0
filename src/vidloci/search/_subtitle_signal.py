"""What was said, as evidence about when."""

from collections.abc import Sequence

import numpy as np

from vidloci.core import Floats, Subtitle, terms

_MOST_LOG_ODDS = 12.0
_FADE_S = 3.0  # what is spoken of is often on show a little earlier or later
_BEST_CUES = 64


def subtitle_log_odds(text: str, subtitles: Sequence[Subtitle], times_s: Floats) -> Floats:
    """A bonus at each time: the rarity of the words that a cue shares with the text, by the share matched."""
    bonus, asked = np.zeros(len(times_s)), sorted(terms(text))
    if not (asked and subtitles):
        return bonus
    said = np.array([[term in words for term in asked] for words in (terms(cue.text) for cue in subtitles)])
    # A few cues say little about which words are rare, so count them as a larger sample.
    rarity = np.log((len(subtitles) + 20) / (said.sum(0) + 0.5))
    matched = said @ rarity
    strengths = np.minimum(matched * np.sqrt(matched / rarity.sum()), _MOST_LOG_ODDS)
    for place in np.argsort(-strengths, kind="stable")[:_BEST_CUES]:
        cue = subtitles[place]
        away_s = np.maximum(0, np.maximum(cue.start_s - times_s, times_s - cue.end_s))
        bonus = np.maximum(bonus, strengths[place] * np.exp(-away_s / _FADE_S))
    return bonus
