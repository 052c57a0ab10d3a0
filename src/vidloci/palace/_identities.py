"""Re-identification: give a thing the id that it had when it was last in view."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from vidloci.core import Floats

_SAME_COSINE = 0.7
_MOST_VIEWS = 16


@dataclass
class _Known:
    id: str
    views: list[Floats] = field(default_factory=list)
    frames: set[int] = field(default_factory=set)


class Identities:
    def __init__(self) -> None:
        self._known: dict[str, list[_Known]] = defaultdict(list)

    def identify(self, name: str, look: Floats, frames: set[int]) -> str:
        """The most alike thing of that name that was not elsewhere in these frames, or a new one."""

        def likeness(known: _Known) -> float:
            return float((np.stack(known.views) @ look).max())

        free = [known for known in self._known[name] if not known.frames & frames]
        best = max(free, key=likeness, default=None)
        if best is None or likeness(best) < _SAME_COSINE:
            best = _Known(f"{name} {len(self._known[name]) + 1}")
            self._known[name].append(best)
        best.views = [*best.views[1 - _MOST_VIEWS :], look]
        best.frames |= frames
        return best.id
