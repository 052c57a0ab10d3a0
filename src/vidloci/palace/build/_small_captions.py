"""The first witness: what the small captioner says of a few frames, unprompted.

It is never asked to confirm a name, since it says yes to nearly any.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidloci.core import Config, Crop, Floats, ReaderConfig, stem
from vidloci.palace.build._objects import WORKED_AT
from vidloci.palace.build._sampling import GLANCE_EVERY, FramePairs, Sampling, verb_forms, verb_numbers
from vidloci.recording import CaptionPrompt

DOING = CaptionPrompt("Naming what is done", "What are the hands doing, and with what?", "The person is", 14)
PLACE = CaptionPrompt(
    "Naming places",
    "What kind of furniture or appliance is the person in front of?",
    "The person is in front of the",
    4,
)
ROOM = CaptionPrompt("Naming rooms", "What kind of room or place is this?", "This is a", 4)

_BLOCK = 60  # glances, among which frames are chosen together
_STANDS_FOR_S = 30.0  # A frame can stand for the glances this near, if they look like it.
_UNLIKE = 0.1  # the fall in cosine over which it stands for them e times less
# What follows is a guess at a purpose, or takes the camera for something in hand.
_GUESSING = re.compile(r",| which | and they |^.* to take a (?:photo|picture|video)")
_SMALL_WORDS = "an?|the|of|to|in|on|with|from|into|and|or|that|is|for|over|onto|at|while|using"
_NOUN_PHRASE = re.compile(rf"\b(?:an?|the|of|some|their|with)\b((?: (?!(?:{_SMALL_WORDS})\b)[a-z-]+)+)")
_NOT_A_NAME = {
    stem(word)
    for word in """piece food object tool item mixture content pair portion bunch ingredient hand something
    utensil liquid surface person practice countertop floor black white red small large""".split()
}


@dataclass(frozen=True)
class Caption:
    frame: int
    things: tuple[str, ...]
    verb: str | None


class SmallCaptioner:
    """Of one recording. With `palace.caption_every_s` unset, it says nothing."""

    def __init__(self, sampling: Sampling, config: Config) -> None:
        self._sampling = sampling
        self.role = small_captioner(config)
        self._every_s = config.palace.caption_every_s
        self._step_s = config.palace.step_s
        self.frames: set[int] = set()
        """Those that it has seen, about which another question costs little."""

    def of_glances(self, glances: FramePairs, words: Sequence[str]) -> list[Caption]:
        share = GLANCE_EVERY * self._step_s / self._every_s if self._every_s else 0
        frames = glances.frames[
            _typical(self._sampling.times_s[glances.frames], glances.views, share)
        ].tolist()
        said = self.ask(frames, DOING)
        return [
            Caption(n, things_in(text, words), verb_in(text)) for n, text in zip(frames, said, strict=True)
        ]

    def ask(self, frames: Sequence[int], prompt: CaptionPrompt) -> list[str]:
        """Give its words about each frame, in lower case."""
        if not self._every_s:
            return [""] * len(frames)
        self.frames.update(frames)
        sampling = self._sampling
        crops = [Crop(float(sampling.times_s[frame])) for frame in frames]
        said = sampling.recording.captions(crops, prompt, sampling.cost, self.role)
        return [_GUESSING.split((each or "").lower())[0] for each in said]


def small_captioner(config: Config) -> ReaderConfig:
    """No frame goes to a larger captioner that was told not to describe."""
    return config.captioner if config.captioner.is_small else ReaderConfig()


def things_in(caption: str, words: Sequence[str]) -> tuple[str, ...]:
    """Give the nouns of a caption. A name keeps two words only if it is a known one, as "frying pan" is."""
    names = []
    for phrase in _NOUN_PHRASE.findall(caption):
        *before, noun = phrase.split()
        pair = " ".join([*before[-1:], noun])
        name = pair if pair in words else noun
        if name in words or stem(noun) not in _NOT_A_NAME:
            names.append(name)
    return tuple(name for name in dict.fromkeys(names) if name not in WORKED_AT)


def verb_in(caption: str) -> str | None:
    """Give the verb as the graph writes it. In "using a knife to cut", that is the cutting."""
    found = re.match(r"using .*? to (\w+)|(\w+)", caption)
    number = verb_numbers().get(stem(found[1] or found[2])) if found else None
    return None if number is None else list(verb_forms())[number]


def _typical(times_s: Floats, views: Floats, share: float) -> list[int]:
    """Choose a share of the glances, each of which stands best for those that no earlier one does."""
    flat = views.reshape(len(views), -1)
    chosen = set()
    for block in np.array_split(np.arange(len(flat)), math.ceil(len(flat) / _BLOCK)):
        is_near = np.abs(times_s[block, None] - times_s[block]) <= _STANDS_FOR_S
        likeness = np.exp((flat[block] @ flat[block].T / 2 - 1) / _UNLIKE) * is_near
        covered = np.zeros(len(block))
        for _ in range(min(len(block), math.ceil(len(block) * share))):
            best = int(np.maximum(likeness, covered).sum(1).argmax())
            chosen.add(int(block[best]))
            covered = np.maximum(covered, likeness[best])
    return sorted(chosen)
