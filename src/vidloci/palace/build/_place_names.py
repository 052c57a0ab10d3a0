"""Name zones and rooms: as a capable captioner does, or where the small one and the encoder agree."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy.special import softmax

from vidloci.core import Floats, Indices, content_words
from vidloci.models import Encoder
from vidloci.palace._graph import UNNAMED_ROOM, UNNAMED_ZONE
from vidloci.palace.build._action_head import Lexicon
from vidloci.palace.build._episodes import Stretch
from vidloci.palace.build._sampling import shipped_words
from vidloci.palace.build._small_captions import PLACE, ROOM, SmallCaptioner
from vidloci.palace.build.layer2_zones import in_order_of_visits

_FRAMES_ASKED = 2  # about each place
_SAME_THING = 0.3  # the kinship from which two names are one, as "refrigerator" and "fridge" are
_LEAST_CHANCE = 0.6  # In the dark, some name still comes first.
_MANY_IN_A_ROOM = {"counter", "table", "desk", "wall", "shelves", "cabinet", "cupboard", "artwork", "path"}


def agreed_names(
    places: Sequence[Sequence[Stretch]],
    kind: Literal["zone", "room"],
    captioner: SmallCaptioner,
    encoder: Encoder,
) -> list[str | None]:
    """Give each place's name, from its episodes, or None."""
    asked = [_frames_to_ask(episodes, captioner.frames) for episodes in places]
    frames = [frame for own in asked for frame in own]
    said = dict(zip(frames, captioner.ask(frames, PLACE if kind == "zone" else ROOM), strict=True))
    names = []
    for episodes, own in zip(places, asked, strict=True):
        # A sink at the edge of the view does not make the counter a sink, so a zone needs both views.
        views = mean_views(episodes)[: 2 if kind == "zone" else 1]
        agreed = ([_agreed(said[frame], view, kind, encoder) for view in views] for frame in own)
        names.append(next((each[0] for each in agreed if all(each)), None))
    return names


def mean_views(episodes: Sequence[Stretch]) -> Floats:
    return np.average(
        [each.views for each in episodes], axis=0, weights=[len(each.frames) for each in episodes]
    )


def commonest(names: Sequence[str | None]) -> str | None:
    return next((name for name, _ in Counter(filter(None, names)).most_common(1)), None)


def with_namesakes_joined(zones: Indices, names: Sequence[str | None]) -> tuple[Indices, list[str | None]]:
    """Make one zone of neighbours that have one name, unless a room has many such."""
    joined = np.arange(len(names))
    for one, other in set(pairwise(zones.tolist())):
        name = names[one]
        if name and name == names[other] and name.split()[-1] not in _MANY_IN_A_ROOM:
            joined[joined == joined[other]] = joined[one]
    labels = in_order_of_visits(joined[zones])
    return labels, [names[zones[np.argmax(labels == zone)]] for zone in range(labels.max() + 1)]


def numbered(names: Sequence[str]) -> list[str]:
    counts = [names[: n + 1].count(name) for n, name in enumerate(names)]
    return [name if count == 1 else f"{name} {count}" for name, count in zip(names, counts, strict=True)]


def _frames_to_ask(episodes: Sequence[Stretch], seen: set[int]) -> list[int]:
    """Prefer frames that the captioner has seen already. A new one takes four times as long."""
    known = [frame for each in episodes for frame in each.frames.tolist() if frame in seen]
    if not known:
        return [max(episodes, key=lambda each: len(each.frames)).best]
    return [int(part[len(part) // 2]) for part in np.array_split(known, min(_FRAMES_ASKED, len(known)))]


def _agreed(said: str, view: Floats, kind: Literal["zone", "room"], encoder: Encoder) -> str | None:
    """Give the encoder's first name, if that is the captioner's, or another word for it."""
    name = " ".join(content_words(said.split(" with ")[0])[:3])
    if not name:
        return None
    lexicon = (Lexicon.of_places if kind == "zone" else Lexicon.of_rooms)(encoder, name)
    chances = softmax(lexicon.logits(view))
    noun = name.split()[-1]
    is_same = (lexicon.kinship()[lexicon.words.index(name)] >= _SAME_THING) | (
        np.array(lexicon.words) == noun
    )
    if not is_same[chances.argmax()] or chances[is_same].sum() < _LEAST_CHANCE:
        return None
    first = lexicon.words[int(chances.argmax())]
    if first != name or name in shipped_words("places" if kind == "zone" else "rooms"):
        return first
    # "Kitchen sink" is a sink, and "dimly lit room" is no name.
    return noun if noun in lexicon.words else None if noun in (UNNAMED_ROOM, UNNAMED_ZONE) else name
