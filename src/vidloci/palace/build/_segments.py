"""Turn the action head's chances into segments: stretches in which a thing is in hand, or a verb goes on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import SupportsFloat

import numpy as np

from vidloci.core import Floats, Indices, PalaceConfig, stem
from vidloci.palace._graph import UNKNOWN_VERB, Side
from vidloci.palace.build._action_head import Chances
from vidloci.palace.build._objects import WORKED_AT
from vidloci.palace.build._sampling import FramePairs
from vidloci.palace.build.layer2_zones import viterbi


@dataclass(frozen=True, eq=False)
class Segment:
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


class Segmenter:
    """Of one subject."""

    def __init__(
        self, subject: str, glances: FramePairs, chances: Chances, verbs: Sequence[str], config: PalaceConfig
    ) -> None:
        self._subject = subject
        self._glances = glances
        self._chances = chances
        self._verbs = verbs
        self._config = config
        self._verb_at = viterbi(np.log(chances.verbs + 1e-9), config.tuning.verb_switch)

    def find(self, things: Sequence[str], zones: Indices) -> list[Segment]:
        """Cut a segment wherever the verb or the frame's zone changes."""
        frames = self._glances.frames
        changes = np.diff(self._verb_at).astype(bool) | np.diff(zones[frames]).astype(bool)
        episodes = np.append(0, np.cumsum(changes | (np.diff(frames) > 2)))
        segments = []
        for word, held in self._held(things):
            for run in _split(held, episodes[held]):
                chances = self._chances.things[run, word]
                if chances.mean() >= self._config.least_confidence:
                    segment = self._segment(things[word], run, chances, len(zones))
                    starts, ends = self._clear_ends(word, run)
                    segments.append(replace(segment, starts_clearly=starts, ends_clearly=ends))
        covered = {frame for segment in segments for frame in range(segment.first, segment.last + 1)}
        bare = np.flatnonzero([frame not in covered for frame in frames])
        for run in _split(bare, episodes[bare]):
            segment = self._segment(None, run, self._chances.verbs[run, self._verb_at[run]], len(zones))
            if segment.verb_confidence is not None:
                segments.append(segment)
        return segments

    def with_verb(self, segment: Segment) -> Segment:
        """Give a segment the likeliest verb over its time, if that is likely enough."""
        frames = self._glances.frames
        chances = self._chances.verbs[(segment.first <= frames + 1) & (frames <= segment.last)].mean(0)
        if chances.max() < self._config.least_verb_confidence:
            return segment
        return replace(
            segment, verb=self._verbs[int(chances.argmax())], verb_confidence=_rounded(chances.max())
        )

    def _held(self, things: Sequence[str]) -> Iterator[tuple[int, Indices]]:
        """Return each word with the glances in which it may be in hand.

        Of "pan" and "frying pan", the likelier.
        """
        chances = self._chances.things
        goes_on = self._config.tuning.goes_on * self._config.least_confidence
        is_loose = [thing not in WORKED_AT for thing in things]
        possible = np.flatnonzero((chances.max(0) >= self._config.least_confidence) & is_loose)
        nouns = np.array([stem(things[word].split()[-1]) for word in possible.tolist()])
        for word, noun in zip(possible.tolist(), nouns, strict=True):
            wins = chances[:, word] >= chances[:, possible[nouns == noun]].max(1)
            yield word, np.flatnonzero(wins & (chances[:, word] >= goes_on))

    def _clear_ends(self, word: int, run: Indices) -> tuple[bool, bool]:
        """Tell whether the thing's chance rises sharply at the start, and falls sharply at the end."""
        tuning = self._config.tuning
        count = tuning.move_glances
        before, during, after = np.split(self._chances.uncontested[:, word], [run[0], run[-1] + 1])

        def is_clear(inside: Floats, outside: Floats) -> bool:
            return bool(len(outside) and inside.mean() - outside.mean() >= tuning.move_change)

        return is_clear(during[:count], before[-count:]), is_clear(during[-count:], after[:count])

    def _segment(self, thing: str | None, run: Indices, chances: Floats, frame_count: int) -> Segment:
        frames = self._glances.frames[run].tolist()
        best = int(chances.argmax())
        last = min(frames[-1] + 1, frame_count - 1)
        embedding = self._glances.views[run[best], 1]
        segment = Segment(
            self._subject, thing, frames[0], last, frames[best], embedding, _rounded(chances.mean())
        )
        return self.with_verb(segment)


def _split(glances: Indices, episodes: Indices) -> list[Indices]:
    """Into runs without a gap, each within one episode."""
    breaks = np.flatnonzero((np.diff(glances) > 1) | np.diff(episodes).astype(bool)) + 1
    return np.split(glances, breaks) if len(glances) else []


def _rounded(chance: SupportsFloat) -> float:
    return round(float(chance), 2)
