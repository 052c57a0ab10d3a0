"""Name what is in hand at each contact, and join contacts into spells of handling one thing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest

import numpy as np

from vidloci.core import Floats
from vidloci.palace._contacts import Contact
from vidloci.palace._nodes import Side

_SMOOTHING_S = 0.6
_BACKDROP_SHARE = 0.35  # of a word's mean score, which the surroundings earn it whatever is in hand
_TOUCHED_LOG_ODDS = 3.0
_LEAST_CHANCE = 0.035
_REJOIN_S = 8.0
_LONGEST_S = 50.0  # longer spells are cut, so that each part gets its own verb and zone
_MOST_A_MINUTE = 14
_LEAST_EVIDENCE = 0.4  # a spell's chances, summed
# Hands work at these, and would name them in every crop.
_FURNITURE = {"sink", "stove", "counter", "table", "desk", "shelf", "bed", "sofa", "rug"}


@dataclass(frozen=True, eq=False)
class Spell:
    subject: str
    name: str
    side: Side | None
    frames: list[int]
    look: Floats
    confidence: float | None = None
    instance: int | None = None
    """Set when the source of the spell has already told objects apart."""


def word_chances(
    contacts: Sequence[Contact], times_s: Floats, logits: Floats, words: Sequence[str]
) -> Floats:
    """Contacts x words, from the crops' logits, what the detector saw touched, and neighbours in time."""
    logits = logits + _TOUCHED_LOG_ODDS * np.array([[w in each.touched for w in words] for each in contacts])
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
    if not set(words) <= _FURNITURE:
        scores[:, [word in _FURNITURE for word in words]] = -np.inf
    chances = np.exp(scores - scores.max(1, keepdims=True))
    return chances / chances.sum(1, keepdims=True)


def find_spells(
    contacts: Sequence[Contact], times_s: Floats, chances: Floats, looks: Floats, words: Sequence[str]
) -> list[Spell]:
    """Contacts are in time order. The spells with most evidence are kept, up to a limit for each minute."""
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
    frames, spells = np.array([contact.frame for contact in contacts]), []
    found = [
        (chances[run, word].sum(), subject, word, run)
        for (subject, word), each in runs.items()
        for run in each
    ]
    for evidence, subject, word, run in nlargest(
        max(1, int(_MOST_A_MINUTE * len(times_s) * step_s / 60)), found
    ):
        if evidence >= _LEAST_EVIDENCE:
            # One frame more than there were, so that a single glimpse cannot be sure.
            held, chance = sorted(set(frames[run].tolist())), chances[run, word]
            confidence = sum(chance[frames[run] == frame].max() for frame in held) / (held[-1] - held[0] + 2)
            side, look = _side([contacts[place] for place in run]), looks[run[int(chance.argmax())]]
            spells.append(Spell(subject, words[word], side, held, look, round(float(confidence), 2)))
    return sorted(spells, key=lambda spell: spell.frames[0])


def _may_be_same_hand(one: Contact, other: Contact) -> bool:
    return {one.side, other.side} != {"left", "right"}


def _side(contacts: Sequence[Contact]) -> Side | None:
    by_frame: dict[int, Side | None] = {}
    for contact in contacts:
        by_frame[contact.frame] = "both" if contact.side and contact.frame in by_frame else contact.side
    return Counter(by_frame.values()).most_common(1)[0][0]
