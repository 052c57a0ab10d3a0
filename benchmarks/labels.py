"""Score a palace against a video's labels: NAME.labels.json beside NAME.mp4.

The file has `visits` (zone, start, end) and may have `interactions` (object, verb, hand, start, end).
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

import vidloci

LONGEST_S, MOST_WORDS = 60, 3


def labelled_videos(folder: Path) -> dict[Path, dict[str, Any]]:
    labels = (json.loads(path.read_text()) for path in sorted(folder.glob("*.labels.json")))
    return {folder / each["video"]: each for each in labels}


def poses_of(video: Path) -> Path | None:
    return path if (path := video.with_suffix(".tum.txt")).exists() else None


def zone_ari(visits: Sequence[dict[str, Any]], zone_at: Callable[[int], Hashable]) -> float:
    """The adjusted Rand index over the labelled whole seconds."""
    truth = {
        s: each["zone"] for each in visits for s in range(math.ceil(each["start"]), int(each["end"]) + 1)
    }
    pairs = [(zone, zone_at(second)) for second, zone in truth.items()]

    def together(items: Sequence[Hashable]) -> int:
        return sum(math.comb(count, 2) for count in Counter(items).values())

    labelled, predicted = (together(side) for side in zip(*pairs, strict=True))
    chance = labelled * predicted / math.comb(len(pairs), 2)
    return (together(pairs) - chance) / ((labelled + predicted) / 2 - chance)


def naming(label: dict[str, Any], palace: vidloci.Palace, shift_s: float = 0.0) -> Any:
    """The predicted interaction that names the label and overlaps it most, if any. A shift wraps round."""
    noun, overlaps = label["object"].lower().split()[-1].removesuffix("s"), {}
    for each in palace.interactions:
        words, length_s = (
            [word.removesuffix("s") for word in each.object.lower().split()],
            each.end_s - each.start_s,
        )
        if noun in words and len(words) <= MOST_WORDS and length_s <= LONGEST_S:
            moved_s = (each.start_s + shift_s) % palace.duration_s
            starts_s = (moved_s, moved_s - palace.duration_s)
            overlaps[each] = max(min(s + length_s, label["end"]) - max(s, label["start"]) for s in starts_s)
    return max((each for each in overlaps if overlaps[each] > 0), key=overlaps.get, default=None)
