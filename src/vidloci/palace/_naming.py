"""Name zones and rooms."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vidloci.core import Floats, Indices
from vidloci.palace._vocabulary import shipped_words

_VIEWS = 5


def typical_frames(features: Floats, members: Indices) -> list[int]:
    """A zone's most typical frame in each part of its time. The most typical of all is first."""
    typical = dict(zip(members.tolist(), features[members] @ features[members].mean(0), strict=True))
    parts = np.array_split(members, min(_VIEWS, len(members)))
    return sorted((max(part.tolist(), key=typical.__getitem__) for part in parts), key=lambda n: -typical[n])


def name_zones(logits: Floats, seconds: Indices) -> list[str]:
    """From zones x places. The busiest zone keeps a shared name, and others add their second best."""
    words = shipped_words("places")
    ranked = np.argsort(-logits, axis=1)
    names: dict[int, str] = {}
    for zone in np.argsort(-seconds, kind="stable").tolist():
        best, second = (words[n] for n in ranked[zone, :2])
        names[zone] = f"{best} by the {second}" if best in names.values() else best
    return numbered([names[zone] for zone in range(len(logits))])


def numbered(names: Sequence[str]) -> list[str]:
    """Repeats get a number."""
    seen: Counter[str] = Counter()
    return [name if (seen.update([name]) or seen[name]) == 1 else f"{name} {seen[name]}" for name in names]
