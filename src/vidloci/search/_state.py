"""A search method's settings, and the state of one search of one recording."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from vidloci.core import Config, Cost, Floats, Note, Query, Span
from vidloci.recording import Index, Recording
from vidloci.search._beliefs import Belief, outline
from vidloci.search._cells import Cells
from vidloci.search._priors import Prior, during
from vidloci.search._result import Round
from vidloci.search._scorers import Scorer
from vidloci.search._words import Matches


@dataclass(frozen=True)
class Preset:
    """What a `search.method` stands for."""

    strategy: Literal["indexed", "tstar", "exhaustive", "uniform"]
    scorer: str
    rounds: int | None
    """None goes on until the threshold or the budget."""
    grid: int
    object_source: str = "text"
    """Where the objects to look for come from: none, text, given or vlm."""
    follows_plan: bool = False
    """Whether time relations, words and the distance between moments shape the result."""

    @property
    def uses_index(self) -> bool:
        return self.strategy == "indexed"


@dataclass
class SearchState:
    recording: Recording
    preset: Preset
    scorer: Scorer
    prior: Prior
    config: Config
    matches: Callable[[Query], Matches]
    within: Span | None
    selector: Callable[..., Any] | None = None
    """A selection rule in place of the belief's own."""
    cost: Cost = field(default_factory=Cost)
    rounds: list[Round] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def index(self) -> Index:
        return self.recording.index(self.cost)

    def cells(self, times_s: Floats) -> Cells:
        return Cells(self.recording, times_s, self.cost)

    def allowed(self, times_s: Floats) -> Floats:
        """Give log-odds that rule out what lies outside the stretch that was asked for."""
        return during(times_s, self.within) if self.within else np.zeros(len(times_s))

    def record(
        self,
        query: Query,
        cells: Cells,
        scores: Floats,
        belief: Belief,
        verified: Mapping[int, float] | None = None,
    ) -> None:
        """Keep a finished round, with the belief after it."""
        times_s = tuple(cells.times_s.tolist())
        checked = tuple((times_s[cell], score) for cell, score in (verified or {}).items())
        boxes = self.scorer.boxes(query, cells)
        self.rounds.append(
            Round(query.text, times_s, tuple(scores.tolist()), checked, boxes, outline(belief))
        )
        self.cost.scorer_calls += 1 + len(checked)
