"""Turn the action head's chances into spells: stretches in which a thing is in hand, or a verb goes on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import SupportsFloat

import numpy as np

from vidloci.core import Floats, Indices, PalaceConfig, stem
from vidloci.palace._graph import UNKNOWN_VERB, Side
from vidloci.palace.build._action_head import Chances
from vidloci.palace.build._objects import WORKED_AT
from vidloci.palace.build._sampling import Glances
from vidloci.palace.build._zones import viterbi


@dataclass(frozen=True, eq=False)
class Spell:
    """From a first frame to a last. With no thing, only the verb is known."""

    subject: str
    thing: str | None
    first: int
    last: int
    best: int
    """The frame that shows it best."""
    embedding: Floats
    confidence: float | None = None
    verb: str = UNKNOWN_VERB
    verb_confidence: float | None = None
    side: Side | None = None
    object_id: str | None = None
    """Set if its source has already told objects apart."""
    caption: str | None = None
    starts_clearly: bool = True
    ends_clearly: bool = True
    """False where the head only grew unsure, which does not show that the thing left the hand."""

    def holds(self, frame: int) -> bool:
        return self.first <= frame <= self.last


class Spells:
    """Of one subject."""

    def __init__(
        self, subject: str, glances: Glances, chances: Chances, verbs: Sequence[str], config: PalaceConfig
    ) -> None:
        self._subject = subject
        self._glances = glances
        self._chances = chances
        self._verbs = verbs
        self._config = config
        self._verb_at = viterbi(np.log(chances.verbs + 1e-9), config.tuning.verb_switch)

    def find(self, things: Sequence[str], zones: Indices) -> list[Spell]:
        """A spell ends where the verb or the zone changes. `zones` has each frame's."""
        frames = self._glances.frames
        changes = np.diff(self._verb_at).astype(bool) | np.diff(zones[frames]).astype(bool)
        episodes = np.append(0, np.cumsum(changes | (np.diff(frames) > 2)))
        spells = []
        for word, held in self._held(things):
            for run in _split(held, episodes[held]):
                chances = self._chances.things[run, word]
                if chances.mean() >= self._config.least_confidence:
                    spell = self._spell(things[word], run, chances, len(zones))
                    starts, ends = self._clear_ends(word, run)
                    spells.append(replace(spell, starts_clearly=starts, ends_clearly=ends))
        covered = {frame for spell in spells for frame in range(spell.first, spell.last + 1)}
        bare = np.flatnonzero([frame not in covered for frame in frames])
        for run in _split(bare, episodes[bare]):
            spell = self._spell(None, run, self._chances.verbs[run, self._verb_at[run]], len(zones))
            if spell.verb_confidence is not None:
                spells.append(spell)
        return spells

    def with_verb(self, spell: Spell) -> Spell:
        """The likeliest over its time, if that is likely enough."""
        frames = self._glances.frames
        chances = self._chances.verbs[(spell.first <= frames + 1) & (frames <= spell.last)].mean(0)
        if chances.max() < self._config.least_verb_confidence:
            return spell
        return replace(
            spell, verb=self._verbs[int(chances.argmax())], verb_confidence=_rounded(chances.max())
        )

    def _held(self, things: Sequence[str]) -> Iterator[tuple[int, Indices]]:
        """Each word with the glances in which it may be in hand. Of "pan" and "frying pan", the likelier."""
        chances = self._chances.things
        goes_on = self._config.tuning.goes_on * self._config.least_confidence
        is_loose = [thing not in WORKED_AT for thing in things]
        possible = np.flatnonzero((chances.max(0) >= self._config.least_confidence) & is_loose)
        nouns = np.array([stem(things[word].split()[-1]) for word in possible.tolist()])
        for word, noun in zip(possible.tolist(), nouns, strict=True):
            wins = chances[:, word] >= chances[:, possible[nouns == noun]].max(1)
            yield word, np.flatnonzero(wins & (chances[:, word] >= goes_on))

    def _clear_ends(self, word: int, run: Indices) -> tuple[bool, bool]:
        """Whether the thing's chance rises sharply at the start, and falls sharply at the end."""
        tuning = self._config.tuning
        count = tuning.move_glances
        before, during, after = np.split(self._chances.uncontested[:, word], [run[0], run[-1] + 1])

        def is_clear(inside: Floats, outside: Floats) -> bool:
            return bool(len(outside) and inside.mean() - outside.mean() >= tuning.move_change)

        return is_clear(during[:count], before[-count:]), is_clear(during[-count:], after[:count])

    def _spell(self, thing: str | None, run: Indices, chances: Floats, frame_count: int) -> Spell:
        frames = self._glances.frames[run].tolist()
        best = int(chances.argmax())
        last = min(frames[-1] + 1, frame_count - 1)
        embedding = self._glances.views[run[best], 1]
        spell = Spell(
            self._subject, thing, frames[0], last, frames[best], embedding, _rounded(chances.mean())
        )
        return self.with_verb(spell)


def _split(glances: Indices, episodes: Indices) -> list[Indices]:
    """Into runs without a gap, each within one episode."""
    breaks = np.flatnonzero((np.diff(glances) > 1) | np.diff(episodes).astype(bool)) + 1
    return np.split(glances, breaks) if len(glances) else []


def _rounded(chance: SupportsFloat) -> float:
    return round(float(chance), 2)
