"""The loop that every method shares: draw cells, score them, update the belief, verify."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from vidloci.core import Cost, Floats, Indices, SearchConfig, VidlociError, track
from vidloci.search._cells import Cells
from vidloci.search._plan import Plan
from vidloci.search._query import Query
from vidloci.search._result import Round
from vidloci.search._scorers import DetectorScorer, Scorer

_VERIFY_FROM = 0.25  # of the threshold: things look fainter in a small cell than at full size


class Belief(Protocol):
    times_s: Floats

    @property
    def scores(self) -> Floats: ...

    def draw(self, count: int) -> Indices:
        """Unvisited places in `times_s`. None are left when it is empty."""

    def update(self, places: Indices, scores: Floats) -> None: ...


def zoom(
    belief: Belief,
    query: Query,
    scorer: Scorer,
    cells_at: Callable[[Floats], Cells],
    plan: Plan,
    config: SearchConfig,
    cost: Cost,
) -> list[Round]:
    """Refine the belief until the rounds or the budget run out, or the targets are found."""
    exhaustive = plan.start == "scan"
    budget = len(belief.times_s) if exhaustive else min(config.budget, len(belief.times_s))
    most_rounds = min(-(-budget // plan.grid**2), budget if plan.rounds is None else plan.rounds)
    rounds, found = [], set[str]()
    for _ in track(range(most_rounds), "Searching", most_rounds):
        places = belief.draw(min(plan.grid**2, budget))
        budget -= len(places)
        cells = cells_at(belief.times_s[places])
        scores = _checked(scorer.score(query, cells), len(places), plan.scorer)
        cost.scorer_calls += 1
        verified: dict[int, float] = {}
        if isinstance(scorer, DetectorScorer) and not exhaustive:
            threshold = scorer.threshold if config.threshold is None else config.threshold
            verified = _verify(scorer, query, cells, cells_at, threshold, found)
            cost.scorer_calls += len(verified)
            finished = found >= set(query.targets)
        else:
            finished = not exhaustive and config.threshold is not None and scores.max() >= config.threshold
        checked = tuple((float(cells.times_s[cell]), score) for cell, score in verified.items())
        rounds.append(Round(query.text, tuple(cells.times_s.tolist()), tuple(scores.tolist()), checked))
        scores[list(verified)] = list(verified.values())
        belief.update(places, scores)
        if finished:
            break
    return rounds


def _verify(
    scorer: DetectorScorer,
    query: Query,
    cells: Cells,
    cells_at: Callable[[Floats], Cells],
    threshold: float,
    found: set[str],
) -> dict[int, float]:
    """Look again, alone and at full size, at the best cell for each missing target. Adds to `found`."""
    verified: dict[int, float] = {}
    for target, scores in zip(query.targets, scorer.score_targets(query, cells).T, strict=True):
        cell = int(scores.argmax())
        if target not in found and cell not in verified and scores[cell] >= threshold * _VERIFY_FROM:
            alone = cells_at(cells.times_s[[cell]])
            verified[cell] = float(scorer.score(query, alone)[0])
            seen = scorer.score_targets(query, alone)[0] >= threshold
            found.update(name for name, present in zip(query.targets, seen, strict=True) if present)
    return verified


def _checked(scores: Floats, expected: int, scorer: str) -> Floats:
    scores = np.array(scores, float)
    if scores.shape != (expected,) or not ((scores >= 0) & (scores <= 1)).all():
        raise VidlociError(
            f"search.scorer={scorer}: it must give each of {expected} cells a score from 0 to 1"
        )
    return scores
