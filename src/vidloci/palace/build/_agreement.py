"""The second witness: claim what the captioner named only where the encoder, on its own, sees the same.

The action head reads the encoder's embeddings, so it is a part of this witness, and never a third.
The limits were chosen on the kitchens P02 and P04, and on two videos of ego.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from vidloci.core import Floats, Indices, PalaceConfig
from vidloci.models import Encoder
from vidloci.palace._graph import UNKNOWN_VERB
from vidloci.palace.build._action_head import ActionHead, Context, Lexicon
from vidloci.palace.build._objects import WORKED_AT
from vidloci.palace.build._sampling import GLANCE_EVERY, FramePairs
from vidloci.palace.build._segments import Segment
from vidloci.palace.build._small_captions import Caption

_AMONG_FIRST = 3  # of the names, where the encoder alone agrees
_AMONG_FIRST_WITH_HEAD = 8  # The head knows what is usual at a sink, so the encoder must half see it too.
_FULL_VOCABULARY = 200  # With fewer names, as few ranks count as would be as hard to reach by chance.
_GOES_ON = 0.75  # of palace.least_confidence, down to which a claim goes on
_REACH_S = 60.0  # A caption speaks for the glances this near that look like its own.
_ALIKE = 0.85
BUSY_OR_NOT = ("a photo of a person's hands at work.", "a photo of a still life.")


class Agreement:
    """Holds the encoder's view of one subject's glances."""

    def __init__(
        self,
        subject: str,
        glances: FramePairs,
        captions: Sequence[Caption],
        words: Sequence[str],
        head: ActionHead,
        encoder: Encoder,
        config: PalaceConfig,
    ) -> None:
        self._subject = subject
        self._glances = glances
        self._captions = [each for each in captions if each.frame in glances.frames]
        self._words = [*words, *_new_names(captions, words)]
        things = Lexicon.of_things(self._words, encoder)
        verbs = Lexicon.of_verbs(encoder)
        context = Context.of(glances, head.smoothing)
        chances = head.chances(context, things, verbs, Lexicon.of_rooms(encoder))
        logits = np.where([word in WORKED_AT for word in self._words], -np.inf, things.logits(context.near))
        strictness = min(1, len(words) / _FULL_VOCABULARY)
        is_seen = _ranks(logits.mean(1)) <= max(1, _AMONG_FIRST * strictness)
        is_half_seen = _ranks(logits[:, 1]) <= max(1, _AMONG_FIRST_WITH_HEAD * strictness)
        is_held = _is_held(glances, things, encoder)
        self._starts = is_held & (is_seen | (is_half_seen & (chances.things >= config.least_confidence)))
        self._goes_on = is_held & (is_seen | (chances.things >= _GOES_ON * config.least_confidence))
        self._is_done = dict(zip(verbs.words, (chances.verbs >= config.least_verb_confidence).T, strict=True))

    def segments(self, zones: Indices) -> Iterator[Segment]:
        """Cut one wherever the verb or the zone changes."""
        frames = self._glances.frames
        visits = np.cumsum(np.diff(zones, prepend=0) != 0)
        for name, verbs in self._agreed().items():
            held = np.array(sorted(verbs))
            said = np.array([verbs[glance] for glance in held])
            is_cut = (np.diff(frames[held]) > GLANCE_EVERY) | (said[1:] != said[:-1])
            for run in np.split(held, np.flatnonzero(is_cut | (np.diff(visits[frames[held]]) > 0)) + 1):
                first, middle = int(frames[run[0]]), run[len(run) // 2]
                # It lasts until the next glance if that holds it too, or else half of the way.
                reach = GLANCE_EVERY - 1 if run[-1] + 1 in verbs else GLANCE_EVERY // 2
                last = min(frames[run[-1]] + reach, np.flatnonzero(visits == visits[first])[-1])
                embedding = self._glances.views[middle, 1]
                yield Segment(
                    self._subject,
                    name,
                    first,
                    int(last),
                    int(frames[middle]),
                    embedding,
                    verbs[run[0]],
                    is_whole=False,
                )

    def _agreed(self) -> dict[str, dict[int, str]]:
        """Give, for each name, the glances in which it is in hand, each with its verb."""
        times_s = self._glances.times_s
        flat = self._glances.views.reshape(len(times_s), -1)
        agreed: dict[str, dict[int, str]] = {}
        for caption in self._captions:
            own = int(np.searchsorted(self._glances.frames, caption.frame))
            is_alike = (np.abs(times_s - times_s[own]) <= _REACH_S) & (flat @ flat[own] / 2 >= _ALIKE)
            for name in (each for each in caption.things if each in self._words):
                word = self._words.index(name)
                if not self._starts[own, word]:
                    continue
                verbs = agreed.setdefault(_first_of_its_kind(name, agreed), {})
                for glance in np.flatnonzero(is_alike & self._goes_on[:, word]).tolist():
                    verbs.setdefault(glance, UNKNOWN_VERB)
                    if caption.verb and self._is_done[caption.verb][[own, glance]].all():
                        verbs[glance] = caption.verb
        return {name: verbs for name, verbs in agreed.items() if verbs}


def _new_names(captions: Sequence[Caption], words: Sequence[str]) -> list[str]:
    """A word such as "scene" fits any picture, so one that ends no listed name must be said twice."""
    nouns = {word.split()[-1] for word in words}
    said = Counter(name for caption in captions for name in caption.things if name not in words)
    return sorted(name for name, count in said.items() if count > 1 or name in nouns)


def _is_held(glances: FramePairs, things: Lexicon, encoder: Encoder) -> np.ndarray:
    """Both witnesses also name what only lies in view. Then the thing fits better with no hand."""
    views = glances.views.mean(1)
    is_gripped = things.logits(views) > Lexicon.of_things_alone(things.words, encoder).logits(views)
    at_work, at_rest = encoder.embed_vocabulary(BUSY_OR_NOT) @ views.T
    return is_gripped | (at_work > at_rest)[:, None]


def _first_of_its_kind(name: str, known: dict[str, dict[int, str]]) -> str:
    """The captioner calls one thing "pan" and "frying pan" by turns, so the first name stands for both."""
    same = (other for other in known if name.split()[-1] == other or other.split()[-1] == name)
    return next(same, name)


def _ranks(logits: Floats) -> Indices:
    return (-logits).argsort(1).argsort(1) + 1
