"""When the options are things, find each one, and compare them in time or, with poses, on the floor plan.

A thing's place is taken to be where the camera looked when it was seen best, so these are only estimates.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from vidloci.core import Floats
from vidloci.palace._build import sampled_poses
from vidloci.palace._layout import gaze_points
from vidloci.palace._recording import Recording
from vidloci.qa._answer import Support, sighting
from vidloci.qa._asking import Asking
from vidloci.qa._settled import Settled
from vidloci.qa._steering import steer
from vidloci.search._grounding import ground_from_text
from vidloci.search._result import SearchResult

_NAME = r"(.+?)(?=[,.?]| and | facing | looking |$)"
_STANDPOINT = re.compile(
    rf"\b(?:(?:stand|standing|sit|sitting|am) (?:in front of|next to|beside|near|at|by|in|on)"
    rf"|(?:nearest|closest) to(?! me\b)|(?:farthest|furthest) from(?! me\b)) {_NAME}",
    re.I,
)
_FACING = re.compile(rf"\b(?:facing|face|look|looking)(?: [^,.?]*?\b(?:towards?|at|to))? {_NAME}", re.I)
_RELATION = re.compile(r"\b(between|nearest|closest|farthest|furthest|behind|left|right|ahead)\b", re.I)
# Said of the options, and not as in "the first car".
_FIRST_OR_LAST = re.compile(
    r"\b(first|last)\b(?! time)(?:(?<!the first)(?<!the last)|(?=\W*$| (?:to|that|one|thing|i)\b))", re.I
)
_NOT_A_THING = re.compile(
    r"(?:on|in|at|to|by|between|behind|under|above|below|next|left|right|directly)\b|.*,", re.I
)
_VIEWS = 3
_SAME_PLACE = 0.02  # in radii of the trajectory: anything nearer lies in no direction


def estimate(asking: Asking) -> Settled | None:
    """None for a question of any other kind, and for one about places that has no poses."""
    text, options = " ".join(asking.question.question.split()), asking.question.options
    asked = re.split(r"(?<=[.!]) ", text)[-1]
    if not options or any(map(_NOT_A_THING.match, options)) or not re.search(r"\bwhich\b", asked, re.I):
        return None
    support: list[Support] = []

    def find(name: str, which: str = "") -> SearchResult:
        sought = f"the {which} time {name}" if which else name
        found = asking.search(replace(asking.question, question=sought), steer(asking.palace, name))
        support.append(sighting(name, found))
        return found

    if (relation := _RELATION.search(asked)) and (standpoint := _STANDPOINT.search(text)):
        facing = _FACING.search(text)
        scores = _on_the_plan(asking, find, relation[1].lower(), standpoint[1], facing and facing[1])
    elif (end := _FIRST_OR_LAST.search(asked)) and not ground_from_text(text).anchor:
        which = "first" if "first" in asked.lower() else "last"
        times_s = np.array([find(option, which).frames[0].time_s for option in options])
        scores = times_s if end[1].lower() == "last" else -times_s
    else:
        return None
    if scores is None or np.isnan(scores).any() or (scores == scores.max()).sum() > 1:
        return None
    return Settled(f"the answer is probably: {options[int(scores.argmax())]}", tuple(support))


def _on_the_plan(
    asking: Asking, find: Callable[[str], SearchResult], relation: str, standpoint: str, facing: str | None
) -> Floats | None:
    """How well each option fits the relation."""
    recording = Recording(asking.footage, asking.config.palace.step_s)
    if (poses := sampled_poses(recording, asking.question.poses, asking.config)) is None:
        return None
    points, headings = gaze_points(poses)

    def place(name: str) -> tuple[Floats, Floats]:
        best = find(name).frames[:_VIEWS]
        frames = [int(np.abs(recording.times_s - each.time_s).argmin()) for each in best]
        weights = np.array([each.score for each in best]) + 1e-12
        return np.average(points[frames], 0, weights), np.average(headings[frames], 0, weights)

    origin, ahead = place(standpoint)
    if facing and facing.lower() not in ("it", "them"):
        ahead = place(facing)[0] - origin
    elif relation == "between":
        return None
    return fit(relation, np.array([place(option)[0] for option in asking.question.options]) - origin, ahead)


def fit(relation: str, offsets: Floats, ahead: Sequence[float] | Floats) -> Floats:
    """For things at these offsets from someone who faces along `ahead`, which ends at what they face."""
    distances = np.linalg.norm(offsets, axis=1)
    if relation == "between":
        return -distances - np.linalg.norm(offsets - ahead, axis=1)
    if relation in ("nearest", "closest", "farthest", "furthest"):
        return distances if relation.startswith("f") else -distances
    x, y = ahead
    direction = {"ahead": (x, y), "behind": (-x, -y), "right": (y, -x), "left": (-y, x)}[relation]
    return offsets @ direction / np.maximum(distances, _SAME_PLACE)
