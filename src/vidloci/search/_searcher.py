"""Choose a recipe and a scorer from the settings, once, and search recordings with them."""

import math
import time
from dataclasses import replace
from functools import cached_property
from typing import Any

from vidloci.core import Config, Cost, Grounding, log
from vidloci.library import Recording
from vidloci.models import Models
from vidloci.search._head import SHIPPED_HEADS
from vidloci.search._loop import Recipe, Search, evenly, from_flat, from_index, scan
from vidloci.search._priors import Prior
from vidloci.search._result import SearchResult
from vidloci.search._scorers import Scorer, open_head, open_scorer

_ROUNDS_PER_EFFORT = 2
_ROUNDS_WITHOUT_THRESHOLD = 3  # the paper's, for its attention and trained scorers


class Searcher:
    def __init__(self, config: Config, models: Models, own_head: Any = None) -> None:
        self._own_head = own_head
        self._config = config
        self._models = models
        self.recipe = _recipe(config)

    @cached_property
    def scorer(self) -> Scorer:
        if self._own_head:
            return open_head(self._config, self._models, self._own_head)
        return open_scorer(self.recipe.scorer, self._config, self._models)

    def load(self) -> None:
        """Load what the recipe uses, so that a bad setting is found before a long run."""
        self.scorer.load()
        if self.recipe.uses_index:
            _ = self._models.encoder.inputs

    def search(
        self,
        grounding: Grounding,
        recording: Recording,
        prior: Prior | None = None,
        scorer: Scorer | None = None,
        rough: bool = False,
    ) -> SearchResult:
        """A `rough` search has no rounds, where the method can do without them."""
        started = time.perf_counter()
        _ = recording.subtitles  # a bad file is reported before the long work
        recipe = replace(self.recipe, rounds=0) if rough and self.recipe.uses_index else self.recipe
        search = Search(recording, recipe, scorer or self.scorer, prior or Prior(), self._config, Cost())
        if grounding.relation == "whole":
            recipe = replace(recipe, strategy=evenly)
            search.notes.append("the question is about the whole video, so frames are evenly spread")
        if search.prior != Prior() and not self.recipe.uses_index:
            search.notes.append(f"search.method={self._config.search.method} takes no prior")
        found = recipe.strategy(search, grounding)
        search.cost.seconds = time.perf_counter() - started
        return replace(
            found,
            targets=grounding.query.targets,
            cues=grounding.query.cues,
            relation=grounding.relation,
            notes=tuple(search.notes),
            rounds=tuple(search.rounds),
        )


def _recipe(config: Config) -> Recipe:
    """The method's preset, with the settings that override its parts."""
    search = config.search
    chosen = search.scorer or ("trained" if search.checkpoint else None)
    best = "trained" if config.encoder.model in SHIPPED_HEADS else "similarity"
    paper_rounds = None if chosen in (None, "detector") else _ROUNDS_WITHOUT_THRESHOLD
    recipe = {
        "auto": Recipe(
            from_index, best, math.floor(_ROUNDS_PER_EFFORT * search.effort), grid=3, reasons=True
        ),
        "tstar": Recipe(from_flat, "detector", paper_rounds, grid=8, grounding="vlm"),
        "topk": Recipe(from_index, "similarity", rounds=0, grid=3, grounding="none"),
        "retrieval": Recipe(scan, "detector", rounds=None, grid=1),
        "uniform": Recipe(evenly, "similarity", rounds=0, grid=1, grounding="none"),
    }[search.method]
    if search.rounds == 0 and recipe.strategy in (from_flat, scan):
        recipe = replace(recipe, strategy=from_index, grounding="text")
    plain_index = replace(config.index, keyframes_only=True, merge_tokens=False)
    recipe = replace(
        recipe,
        scorer=chosen or recipe.scorer,
        rounds=recipe.rounds if search.rounds is None else search.rounds,
        grid=search.grid or recipe.grid,
        grounding=recipe.grounding if config.grounding == "auto" else config.grounding,
        index=plain_index if search.method == "topk" else config.index,
    )
    if recipe.rounds == 0 and search.scorer not in (None, "trained", "similarity"):
        log.warning(
            "search.scorer=%s is not used, since there are no rounds; set search.rounds", search.scorer
        )
    return recipe
