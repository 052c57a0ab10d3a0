"""Score a palace against a video's labels: NAME.labels.json beside NAME.mp4.

The file has `visits` (zone, start, end). If it is `complete`, its `interactions` (names, start, end) list
everything that was handled. It may have `actions` (verb, start, end).
"""

import json
import math
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import vidloci
from vidloci.core import stem
from vidloci.evaluation import adjusted_rand

Label = dict[str, Any]
SLACK_S = 2


def labelled_videos(folder: Path) -> dict[Path, Label]:
    labels = (json.loads(path.read_text()) for path in sorted(folder.glob("*.labels.json")))
    return {folder / each["video"]: each for each in labels}


def poses_of(video: Path) -> Path | None:
    return path if (path := video.with_suffix(".tum.txt")).exists() else None


def labelled_seconds(labels: Label) -> list[tuple[int, str]]:
    return [
        (second, each["zone"])
        for each in labels["visits"]
        for second in range(math.ceil(each["start"]), math.ceil(each["end"]))
    ]


def score(labels: Label, palace: vidloci.Palace) -> dict[str, float]:
    """docs/results.md defines the measures."""

    def zone_at(second: int) -> Hashable:
        return next((z.id for z in palace.zones for start, end in z.visits if start <= second <= end), None)

    pairs = [(zone, zone_at(second)) for second, zone in labelled_seconds(labels)]
    if len({zone for zone, _ in pairs}) > 1:
        figures = {"ARI": adjusted_rand(pairs)}
    else:
        figures = {"Whole": 100 * max(Counter(pairs).values()) / len(pairs)}
    if labels.get("complete"):
        figures |= _things(labels["interactions"], palace)
    if labels.get("actions"):
        verbs = [_has_verb(each, palace) for each in labels["actions"]]
        figures |= {"Verbs": len(verbs) - verbs.count(None), "Verbs right": verbs.count(True)}
    return figures


def _things(labels: Sequence[Label], palace: vidloci.Palace) -> dict[str, float]:
    claims = {
        (_noun(each.object), second): any(
            _names(each.object, label) and label["start"] - SLACK_S <= second <= label["end"] + SLACK_S
            for label in labels
        )
        for each in palace.interactions
        for second in range(int(each.start_s), int(each.end_s) + 1)
    }
    found = [
        sum(_shared_s(each, label) for each in palace.interactions if _names(each.object, label))
        >= min(SLACK_S, (label["end"] - label["start"]) / 2)
        for label in labels
    ]
    precision = 100 * fmean(claims.values() or [0])
    recall = 100 * fmean(found)
    figures = {
        "Precision": precision,
        "Recall": recall,
        "F1": 2 * precision * recall / (precision + recall or 1),
    }
    return figures | {"Claimed": len(claims), "True": sum(claims.values())}


def _has_verb(label: Label, palace: vidloci.Palace) -> bool | None:
    """Judge the verb that covers most of it, if any. The labels' "use device" is the graph's "using"."""
    seconds: Counter[str] = Counter()
    for each in palace.interactions:
        if each.verb != "handling" and _shared_s(each, label):
            seconds[each.verb] += _shared_s(each, label)
    stem = label["verb"].split()[0].removesuffix("e")
    return seconds.most_common(1)[0][0].startswith(stem) if seconds else None


def _names(name: str, label: Label) -> bool:
    return len(name.split()) <= 3 and _noun(name) in map(_noun, label["names"])


def _noun(name: str) -> str:
    return stem(name.lower().split()[-1])


def _shared_s(claim: Any, label: Label) -> float:
    return max(0, min(claim.end_s, label["end"]) - max(claim.start_s, label["start"]))
