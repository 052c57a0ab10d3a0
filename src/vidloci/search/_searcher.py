"""Choose a method and a scorer from the settings, once, and search recordings with them."""

import math
import time
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any, Literal

from vidloci.core import Config, Cost, Floats, Grounding, Note, Span, VidlociError, code_identity, log
from vidloci.models import Models
from vidloci.planning import Plan
from vidloci.recording import Recording
from vidloci.search._baselines import exhaustive_search, uniform_search
from vidloci.search._head import SHIPPED_HEADS
from vidloci.search._indexed import indexed_search
from vidloci.search._own_parts import OwnParts, open_named, package_version
from vidloci.search._photo import PhotoQuery, PhotoScorer
from vidloci.search._priors import Prior
from vidloci.search._result import SearchResult
from vidloci.search._scorers import OutsideScorer, Scorer, open_head, open_scorer
from vidloci.search._state import Preset, SearchState
from vidloci.search._words import Matches, WordQuery, unread_notes
from vidloci.search.selectors import SELECTORS
from vidloci.search.tstar import ground, tstar_search

Depth = Literal["rough", "brief", "whole"]

_DEPTHS: dict[Depth, dict[str, Any]] = {
    "rough": {"rounds": 0},
    "brief": {"rounds": 1, "grid": 2},
    "whole": {},
}
_STRATEGIES = {
    "indexed": indexed_search,
    "tstar": tstar_search,
    "exhaustive": exhaustive_search,
    "uniform": uniform_search,
}
_FROM_FLAT = ("tstar", "exhaustive")
_ROUNDS_PER_EFFORT = 2
_ROUNDS_WITHOUT_THRESHOLD = 3  # the paper's, for its attention and trained scorers
_PHOTO_ROUNDS = 2  # times as many, since matching keypoints costs less than embedding


class Searcher:
    """Searches one recording at a time."""

    def __init__(self, config: Config, models: Models, own: OwnParts | None = None) -> None:
        self.config = config
        self.models = models
        self.own = own or OwnParts()
        self.preset = _preset(config, self.own)
        self.word_query = lru_cache(8)(partial(WordQuery, models=models))
        self._photo = lru_cache(1)(partial(PhotoQuery, models=models))
        self._selector = self.own.selector
        if name := config.search.selector:
            self._selector = open_named("selector", name, config.search.selector_options, SELECTORS)

    @cached_property
    def scorer(self) -> Scorer:
        if self.own.scorer:
            return OutsideScorer(self.config, self.models, self.own.scorer, code_identity(self.own.scorer))
        if self.own.head:
            return open_head(self.config, self.models, self.own.head)
        return open_scorer(self.preset.scorer, self.config, self.models)

    @property
    def selector_version(self) -> str | None:
        """Give what the settings leave out about the selection rule. A run resumes only with the same."""
        if name := self.config.search.selector:
            return package_version("selector", name)
        return self._selector and code_identity(self._selector)

    def depth_in_folder(self, grounding: Grounding, recording: Recording) -> Depth:
        """Say how closely to look at a recording that leads a folder's ranking.

        If the encoder has seen its frames whole, those between them change the ranking little. So only a few
        are looked at, unless a setting asks for more.
        """
        if not (self.preset.uses_index and (self.preset.rounds or self._selector)):
            return "rough"
        search = self.config.search
        asks_for_more = grounding.photo or self._selector or search.rounds or search.grid or search.effort > 1
        has_seen_it = self.scorer.scores_embeddings and recording.index(Cost()).is_exact
        return "brief" if has_seen_it and not asks_for_more else "whole"

    def load(self) -> None:
        """Load what the method uses, so that a bad setting is found before a long run."""
        self.scorer.load()
        if self.preset.uses_index:
            _ = self.models.encoder.inputs

    def embed(self, grounding: Grounding) -> Floats:
        """Give the unit vectors of what is sought: a photograph's two views, or else the description."""
        if grounding.photo:
            return self._photo(grounding.photo).embeddings
        return self.models.encoder.embed_query(grounding.query.text)[None]

    def ground(self, plan: Plan, recording: Recording, cost: Cost) -> Grounding:
        """Fit a plan to this method and a recording: the objects to look for, and the part to look in."""
        grounding = (
            plan.grounding
            if self.preset.follows_plan
            else Grounding(plan.literal, photo=plan.grounding.photo)
        )
        query = grounding.query
        question = " ".join(plan.question.split())
        match self.preset.object_source:
            case "none":
                query = replace(query, text=question, words="")
            case "given":
                targets, cues = plan.given_objects
                if not targets:
                    raise VidlociError(f"grounding=given: the question '{question}' has no 'targets'")
                query = replace(query, targets=targets, cues=cues)
            case "vlm":
                query = ground(query, question, recording.video, self.models, cost)
        within = (plan.spans or {}).get(recording.path)
        if plan.window and (self.preset.follows_plan or plan.window.is_given):
            within = _overlap(plan.window.span_in(recording.video.duration_s), within)
        return replace(grounding, query=query, within=within)

    def search(
        self,
        grounding: Grounding,
        recording: Recording,
        prior: Prior | None = None,
        scorer: Scorer | None = None,
        depth: Depth = "whole",
    ) -> SearchResult:
        """Search one recording. A method with no index cannot do without its rounds, whatever the depth."""
        started = time.perf_counter()
        _ = recording.subtitles  # a bad file is reported before the long work
        method = f"search.method={self.config.search.method}"
        preset = replace(self.preset, **_DEPTHS[depth]) if self.preset.uses_index else self.preset
        scorer = scorer or self.scorer
        if (grounding.photo or grounding.within) and preset.strategy in _FROM_FLAT:
            raise VidlociError(f"{method} takes no photograph or clock time")
        if grounding.photo:
            scorer = PhotoScorer(self.config, self.models, self._photo(grounding.photo), scorer)
            preset = replace(preset, rounds=preset.rounds and preset.rounds * _PHOTO_ROUNDS)
        worded = recording if preset.follows_plan else None
        matches = cache(lambda query: Matches(self.word_query(query), worded, grounding.tracks))
        search = SearchState(
            recording,
            preset,
            scorer,
            prior or Prior(),
            self.config,
            matches,
            grounding.within,
            None if depth == "rough" and preset.uses_index else self._selector,
        )
        strategy = preset.strategy
        if grounding.relation == "whole":
            strategy = "uniform"
            part = "one stretch" if grounding.within else "the whole video"
            search.notes.append(Note(f"the question is about {part}, so frames are evenly spread"))
        if search.prior != Prior() and not preset.uses_index:
            search.notes.append(Note(f"{method} takes no prior"))
        found = _STRATEGIES[strategy](search, grounding)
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


def _overlap(named: Span | None, on_the_clock: Span | None) -> Span | None:
    """Give what the two have in common. The clock's stretch stands if that is nothing."""
    if not (named and on_the_clock):
        return named or on_the_clock
    start_s = max(named[0], on_the_clock[0])
    end_s = min(named[1], on_the_clock[1])
    return (start_s, end_s) if start_s < end_s else on_the_clock


def _preset(config: Config, own: OwnParts) -> Preset:
    """Give the method's preset, with the settings that override its parts."""
    search = config.search
    if (own.selector and search.selector) or (own.scorer and (search.scorer or search.checkpoint)):
        raise VidlociError("give a selector or a scorer either as an object or as a setting, and not as both")
    if (own.selector or search.selector) and search.method == "uniform":
        raise VidlociError("search.method=uniform scores no frames, so it takes no selector")
    chosen = "own" if own.scorer else search.scorer or ("trained" if search.checkpoint else None)
    best = "trained" if config.encoder.model in SHIPPED_HEADS else "similarity"
    paper_rounds = None if chosen in (None, "detector") else _ROUNDS_WITHOUT_THRESHOLD
    preset = {
        "auto": Preset(
            "indexed", best, math.floor(_ROUNDS_PER_EFFORT * search.effort), grid=3, follows_plan=True
        ),
        "tstar": Preset("tstar", "detector", paper_rounds, grid=8, object_source="vlm"),
        "topk": Preset("indexed", "similarity", rounds=0, grid=3, object_source="none"),
        "retrieval": Preset("exhaustive", "detector", rounds=None, grid=1),
        "uniform": Preset("uniform", "similarity", rounds=0, grid=1, object_source="none"),
    }[search.method]
    if search.rounds == 0 and preset.strategy in _FROM_FLAT and not search.scan:
        preset = replace(preset, strategy="indexed", object_source="text")
    preset = replace(
        preset,
        scorer=chosen or preset.scorer,
        rounds=preset.rounds if search.rounds is None else search.rounds,
        grid=search.grid or preset.grid,
        object_source=preset.object_source if config.grounding == "auto" else config.grounding,
    )
    if search.scan and (preset.strategy != "tstar" or preset.scorer not in ("detector", "trained")):
        raise VidlociError("search.scan is for search.method=tstar, with a detector or a head trained on one")
    if preset.rounds == 0 and not search.scan and chosen not in (None, "trained", "similarity"):
        log.warning("search.scorer=%s is not used, since there are no rounds; set search.rounds", chosen)
    return preset
