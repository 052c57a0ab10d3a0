"""Choose a recipe and a scorer from the settings, once, and search recordings with them."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import Config, Grounding, Span, VidlociError, log
from vidloci.library import Entry, Recording
from vidloci.models import Models
from vidloci.search._head import SHIPPED_HEADS
from vidloci.search._loop import Recipe, Search, evenly, from_flat, from_index, scan
from vidloci.search._photo import PhotoQuery, PhotoScorer
from vidloci.search._priors import Prior
from vidloci.search._result import SearchResult
from vidloci.search._scorers import Scorer, open_head, open_scorer
from vidloci.search._words import WORTH_QUOTING, Matches, WordQuery, unread_notes

_ROUNDS_PER_EFFORT = 2
_ROUNDS_WITHOUT_THRESHOLD = 3  # the paper's, for its attention and trained scorers
_PHOTO_ROUNDS = 2  # times as many, since matching keypoints costs less than embedding
_BY_PICTURES = 12  # the videos of a folder that their pictures put forward, at the least
_BY_WORDS = 6


class Searcher:
    def __init__(self, config: Config, models: Models, own_head: Any = None) -> None:
        self._own_head = own_head
        self._config = config
        self._models = models
        self._words = lru_cache(8)(partial(WordQuery, models=models))
        self._photo = lru_cache(1)(partial(PhotoQuery, models=models))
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
        scorer = scorer or self.scorer
        if (grounding.photo or grounding.within) and recipe.strategy in (from_flat, scan):
            raise VidlociError(
                f"search.method={self._config.search.method} takes no photograph or clock time"
            )
        if grounding.photo:
            scorer = PhotoScorer(self._config, self._models, self._photo(grounding.photo), scorer)
            recipe = replace(recipe, rounds=recipe.rounds and recipe.rounds * _PHOTO_ROUNDS)
        worded = recording if recipe.reasons else None
        matches = cache(
            lambda query: Matches(self._words(query.quoted or query.text), worded, grounding.tracks)
        )
        search = Search(recording, recipe, scorer, prior or Prior(), self._config, matches, grounding.within)
        if grounding.relation == "whole":
            recipe = replace(recipe, strategy=evenly)
            part = "one stretch" if grounding.within else "the whole video"
            search.notes.append(f"the question is about {part}, so frames are evenly spread")
        if search.prior != Prior() and not self.recipe.uses_index:
            search.notes.append(f"search.method={self._config.search.method} takes no prior")
        found = recipe.strategy(search, grounding)
        if grounding.query.text:
            search.notes += unread_notes(dict.fromkeys(recording.unread, 1))
        if clock := recording.clock:
            moments = (replace(each, recorded_at=clock.at(each.start_s)) for each in found.moments)
            found = replace(found, moments=tuple(moments))
        search.cost.seconds = time.perf_counter() - started
        return replace(
            found,
            targets=grounding.query.targets,
            cues=grounding.query.cues,
            relation=grounding.relation,
            notes=tuple(search.notes),
            rounds=tuple(search.rounds),
        )

    def shortlist(
        self, grounding: Grounding, entries: Mapping[Path, Entry], spans: Mapping[Path, Span]
    ) -> list[Path]:
        """The videos worth opening: the best by pictures, and by words. A span narrows its video."""
        count = max(_BY_PICTURES, self._config.search.k)
        if len(entries) <= count:
            return list(entries)
        text = (grounding.anchor or grounding.query).text
        photo = grounding.photo
        vectors = self._photo(photo).embeddings if photo else self._models.encoder.embed_query(text)[None]
        pictures = {}
        words: dict[Path, float] = {}
        for video, entry in entries.items():
            start_s, end_s = spans.get(video, (0, np.inf))
            first, last = entry.times_s.searchsorted([start_s, end_s])
            pictures[video] = entry.cosines(vectors)[max(0, first - 1) : last + 1].max()
            for track, each in entry.words.items() if self.recipe.reasons else ():
                inside = (each.spans_s[:, 1] >= start_s) & (each.spans_s[:, 0] <= end_s)
                best = self._words(text).log_odds(track, each, grounding.tracks).max(where=inside, initial=0)
                if best >= WORTH_QUOTING:
                    words[video] = words.get(video, 0) + float(best)
        by_pictures = sorted(pictures, key=pictures.__getitem__, reverse=True)[:count]
        return sorted({*by_pictures, *sorted(words, key=words.__getitem__, reverse=True)[:_BY_WORDS]})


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
