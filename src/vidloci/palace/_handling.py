"""Name what is in hand at each contact, and join contacts into spells of handling one thing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vidloci.core._types import Floats
from vidloci.core._words import terms
from vidloci.palace._contacts import Contact
from vidloci.palace._nodes import Side

_SMOOTHING_S = 1.5
_BACKDROP_SHARE = 0.5  # of a word's mean score, which the surroundings earn it whatever is in hand
_CAPTION_LOG_ODDS, _CAPTION_FADE_S = 3.0, 4.0
_LEAST_CHANCE = 0.15
_REJOIN_S = 4.0
_LEAST_CHANCE_SECONDS = 0.7
_LONGEST_S = 50.0  # longer spells are cut, so that each part gets its own verb and zone


@dataclass(frozen=True, eq=False)
class Spell:
    subject: str
    name: str
    side: Side | None
    frames: list[int]
    look: Floats
    instance: int | None = None
    """Set when the source of the spell has already told objects apart."""


def word_chances(
    contacts: Sequence[Contact],
    times_s: Floats,
    logits: Floats,
    words: Sequence[str],
    captions: Mapping[int, str],
) -> Floats:
    """Contacts x words, from the crops' logits, the same hand's neighbours in time, and nearby captions."""
    contact_s = times_s[[contact.frame for contact in contacts]]
    own, scores = logits - _BACKDROP_SHARE * logits.mean(0), np.empty_like(logits)
    for place, contact in enumerate(contacts):
        nearby = range(*np.searchsorted(contact_s, contact_s[place] + np.array([-2, 2.001]) * _SMOOTHING_S))
        same = [
            n
            for n in nearby
            if contacts[n].subject == contact.subject and _may_be_same_hand(contact, contacts[n])
        ]
        scores[place] = np.average(
            own[same], 0, np.exp(-(((contact_s[same] - contact_s[place]) / _SMOOTHING_S) ** 2))
        )
    spelt, bonus = [terms(word) for word in words], np.zeros_like(scores)
    for frame, caption in captions.items():
        said = terms(caption)
        window = slice(*np.searchsorted(contact_s, times_s[frame] + np.array([-2, 2]) * _CAPTION_FADE_S))
        nearness = np.exp(-(((contact_s[window] - times_s[frame]) / _CAPTION_FADE_S) ** 2))
        bonus[window] = np.maximum(
            bonus[window], np.outer(nearness, [bool(each) and each <= said for each in spelt])
        )
    scores += _CAPTION_LOG_ODDS * bonus
    chances = np.exp(scores - scores.max(1, keepdims=True))
    return chances / chances.sum(1, keepdims=True)


def find_spells(
    contacts: Sequence[Contact], times_s: Floats, chances: Floats, looks: Floats, words: Sequence[str]
) -> list[Spell]:
    """Contacts are in time order. A spell needs a clear moment, or several doubtful ones."""
    step_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 1.0
    runs: dict[tuple[str, int], list[list[int]]] = defaultdict(list)
    for place, word in zip(*np.nonzero(chances >= _LEAST_CHANCE), strict=True):
        mine, now_s = runs[contacts[place].subject, word], times_s[contacts[place].frame]
        began_s, paused_s = (
            times_s[[contacts[mine[-1][n]].frame for n in (0, -1)]] if mine else (-np.inf, -np.inf)
        )
        if now_s - paused_s > max(_REJOIN_S, 1.5 * step_s) or now_s - began_s > _LONGEST_S:
            mine.append([])
        mine[-1].append(place)
    spells = [
        Spell(
            subject,
            words[word],
            _side([contacts[place] for place in run]),
            sorted({contacts[place].frame for place in run}),
            looks[run[int(chances[run, word].argmax())]],
        )
        for (subject, word), each in runs.items()
        for run in each
        if chances[run, word].sum() * min(step_s, 1.0) >= _LEAST_CHANCE_SECONDS
    ]
    return sorted(spells, key=lambda spell: spell.frames[0])


def _may_be_same_hand(one: Contact, other: Contact) -> bool:
    return {one.side, other.side} != {"left", "right"}


def _side(contacts: Sequence[Contact]) -> Side | None:
    by_frame: dict[int, Side | None] = {}
    for contact in contacts:
        by_frame[contact.frame] = "both" if contact.side and contact.frame in by_frame else contact.side
    return Counter(by_frame.values()).most_common(1)[0][0]
