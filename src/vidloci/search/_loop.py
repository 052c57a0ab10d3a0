"""T*'s loop, and the ways into it: draw frames from a belief, score them, and update the belief."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from vidloci.core import (
    Config,
    Cost,
    Floats,
    Grounding,
    IndexConfig,
    Moment,
    Query,
    Span,
    content_words,
    logit,
    track,
)
from vidloci.library import Index, Recording
from vidloci.search._beliefs import Belief, Candidates, FlatBelief, IndexBelief, ScanBelief
from vidloci.search._cells import Cells
from vidloci.search._priors import Favoured, Prior, appearances, beside, during, log_odds_at
from vidloci.search._result import Keyframe, Round, SearchResult, unranked
from vidloci.search._scorers import Scorer
from vidloci.search._words import WORTH_QUOTING, Matches, Quote

_MOMENT_S = 10.0
_SEQUENCE_STEP_S = 2.0  # between the frames that show what happens before or after something
_OUTLINE_POINTS = 600


@dataclass(frozen=True)
class Recipe:
    """A search method: a preset of the one loop."""

    strategy: Callable[["Search", Grounding], SearchResult]
    scorer: str
    rounds: int | None
    """None goes on until the threshold or the budget."""
    grid: int
    grounding: str = "text"
    reasons: bool = False
    """Whether time relations, words and the distance between moments shape the result."""
    index: IndexConfig = field(default_factory=IndexConfig)

    @property
    def uses_index(self) -> bool:
        return self.strategy is from_index


class Search:
    """One search of one recording."""

    def __init__(
        self,
        recording: Recording,
        recipe: Recipe,
        scorer: Scorer,
        prior: Prior,
        config: Config,
        matches: Callable[[Query], Matches],
        within: Span | None,
    ) -> None:
        self.recording = recording
        self.recipe = recipe
        self.scorer = scorer
        self.prior = prior
        self.config = config
        self.matches = matches
        self.within = within
        self.cost = Cost()
        self.rounds: list[Round] = []
        self.notes: list[str] = []

    def index(self) -> Index:
        return self.recording.index(self.recipe.index, self.cost)

    def cells(self, times_s: Floats) -> Cells:
        return Cells(self.recording, times_s, self.index, self.cost)

    def allowed(self, times_s: Floats) -> Floats:
        """Log-odds that rule out what lies outside the clock times that were asked for."""
        return during(times_s, self.within) if self.within else np.zeros(len(times_s))

    def zoom(self, belief: Belief, query: Query, exhaustive: bool = False) -> None:
        """Refine the belief until the rounds or the budget run out, or the targets are found."""
        size = self.recipe.grid**2
        budget = len(belief.times_s) if exhaustive else min(self.config.search.budget, len(belief.times_s))
        rounds = min(math.ceil(budget / size), budget if self.recipe.rounds is None else self.recipe.rounds)
        found: set[str] = set()
        for number in track(range(rounds), "Searching", rounds):
            places = belief.draw(min(size, budget - number * size))
            if not len(places):
                break
            self._round(belief, places, query, None if exhaustive else found)
            if found and found >= set(query.targets):
                break

    def result(self, belief: Belief, query: Query, times_s: Floats, scores: Floats) -> SearchResult:
        video = str(self.recording.path)
        frames = tuple(Keyframe(video, *each) for each in zip(times_s.tolist(), scores.tolist(), strict=True))
        allowed = self.allowed(times_s) == 0
        frames = tuple(compress(frames, allowed)) if allowed.any() else frames[:1]
        matches = self.matches(query)
        pictures = logit(belief.scores) - matches.log_odds(belief.times_s)
        leads = pictures - np.median(pictures)
        moments: list[Moment] = []
        for frame in frames:
            if not any(each.holds(frame.time_s) for each in moments):
                lead = float(np.interp(frame.time_s, belief.times_s, leads))
                moment = self._moment(
                    frame, belief, matches.quotes(frame.time_s, lead), lead >= WORTH_QUOTING
                )
                start_s, end_s = _between(moments, (moment.start_s, moment.end_s), frame.time_s)
                if moment.text and end_s - start_s < (moment.end_s - moment.start_s) / 2:
                    # Most of its words are in a better moment, which takes the frame instead.
                    away_s = [max(each.start_s - frame.time_s, frame.time_s - each.end_s) for each in moments]
                    place = int(np.argmin(away_s))
                    moments[place] = _stretched(moments[place], frame.time_s)
                    continue
                first_s, last_s = self.within or (0, self.recording.video.duration_s)
                moment = replace(moment, start_s=max(start_s, first_s), end_s=min(end_s, last_s))
                moments.append(_stretched(moment, frame.time_s))
        return SearchResult(frames, self.cost, moments=tuple(moments), belief=_outline(belief))

    def _round(self, belief: Belief, places: np.ndarray, query: Query, found: set[str] | None) -> None:
        cells = self.cells(belief.times_s[places])
        scores = self.scorer.score(query, cells)
        verified = {}
        if found is not None:
            verified = self.scorer.verify(
                query, cells, scores, lambda cell: self.cells(cells.times_s[[cell]]), found
            )
        self.cost.scorer_calls += 1 + len(verified)
        checked = tuple((float(cells.times_s[cell]), score) for cell, score in verified.items())
        self.rounds.append(Round(query.text, tuple(cells.times_s.tolist()), tuple(scores.tolist()), checked))
        scores[list(verified)] = list(verified.values())
        belief.update(places, scores)

    def _moment(self, frame: Keyframe, belief: Belief, quotes: list[Quote], is_seen: bool) -> Moment:
        """Words set its bounds, unless its picture stands out from the others too."""
        moment = Moment(frame.video, *belief.bounds(frame.time_s), frame.score, ("picture",))
        if quotes:
            start_s, end_s = (moment.start_s, moment.end_s) if is_seen else quotes[0].span
            found_by = (*moment.found_by[:is_seen], *(quote.track for quote in quotes))
            moment = Moment(frame.video, start_s, end_s, frame.score, found_by, quotes[0].text)
        if self.recipe.uses_index and any(
            start <= frame.time_s < end for (start, end), _ in self.prior.subject
        ):
            moment = replace(moment, found_by=(*moment.found_by, "palace"))
        return moment


def evenly(search: Search, grounding: Grounding) -> SearchResult:
    video = search.recording.video
    count = search.config.search.k
    within = search.within and np.linspace(*search.within, 2 * count + 1)[1::2]
    times_s = video.spread(count) if within is None else np.unique(video.snap(within))
    return unranked(search.recording.path, times_s.tolist(), search.cost)


def from_flat(search: Search, grounding: Grounding) -> SearchResult:
    belief = FlatBelief(search.recording.video, search.config.search.k, search.config.seed)
    search.zoom(belief, grounding.query)
    return search.result(belief, grounding.query, *belief.select(search.config.search.k))


def scan(search: Search, grounding: Grounding) -> SearchResult:
    belief = ScanBelief(search.recording.video, search.config.search.k, search.config.seed)
    search.zoom(belief, grounding.query, exhaustive=True)
    return search.result(belief, grounding.query, *belief.select(search.config.search.k))


def from_index(search: Search, grounding: Grounding) -> SearchResult:
    """Start from the index, and so compare moments across the whole video."""
    if search.prior.settles_time:
        grounding = Grounding(grounding.query)
    favoured = search.prior.anchor if grounding.anchor else search.prior.subject
    belief, span = _locate(search, grounding.anchor or grounding.query, grounding.ordinal, favoured)
    confidence = search.scorer.confidence(belief.signs_of_presence())
    if grounding.anchor:
        anchor_s = belief.select(1)[0][0]
        belief = _look_beside(search, grounding, span)
    times_s, scores = belief.select(search.config.search.k)
    if grounding.anchor and len(times_s) > 1 and anchor_s not in times_s:
        # The reader needs to see the event that sets the time.
        times_s = np.insert(times_s[:-1], 1, anchor_s)
        scores = np.insert(scores[:-1], 1, scores[0])
    return replace(search.result(belief, grounding.query, times_s, scores), confidence=confidence)


def _locate(search: Search, query: Query, ordinal: int, favoured: Favoured) -> tuple[IndexBelief, Span]:
    """The belief about a query, and the span of its best appearance, or of the one asked for."""
    index = search.index()
    belief = _seed(search, query, min(_MOMENT_S, index.duration_s / search.config.search.k / 4))
    belief.favour(log_odds_at(favoured, belief.times_s))
    favours = log_odds_at(favoured, index.times_s) + search.allowed(index.times_s)
    spans = appearances(index.times_s, belief.seeded_logits + favours)
    if abs(ordinal) > len(spans):
        search.notes.append(f"'{query.text}' was found only {len(spans)} time(s); these are its best frames")
    elif ordinal:
        belief.favour(during(belief.times_s, spans[ordinal - 1 if ordinal > 0 else ordinal]))
    search.zoom(belief, query)
    best_s = float(belief.select(1)[0][0])
    around = (span for span in spans if span[0] - index.step_s < best_s < span[1] + index.step_s)
    start_s, end_s = next(around, (best_s, best_s))
    return belief, (min(start_s, best_s), max(end_s, best_s))


def _look_beside(search: Search, grounding: Grounding, span: Span) -> IndexBelief:
    """The belief about the query, just before or just after the anchor's span."""
    assert grounding.anchor
    index = search.index()
    after = grounding.relation == "after"
    belief = _seed(search, grounding.query, _SEQUENCE_STEP_S, is_sequence=True)
    belief.favour(log_odds_at(search.prior.subject, belief.times_s))
    belief.favour(beside(belief.times_s, span, after, index.step_s))
    if span[after] in index.times_s[[0, -1]]:
        search.notes.append(f"the video has little or nothing {grounding.relation} '{grounding.anchor.text}'")
    if content_words(grounding.query.text):
        search.zoom(belief, grounding.query)
    else:  # "what happens after...?" describes nothing, so only the time counts
        belief.forget()
    return belief


def _seed(search: Search, query: Query, apart_s: float, is_sequence: bool = False) -> IndexBelief:
    index = search.index()
    video = search.recording.video
    times_s = index.zoom_times_s(video)
    if len(times_s) < search.config.search.k:
        times_s = np.union1d(times_s, video.spread(search.config.search.k))
    if search.within:
        times_s = np.union1d(times_s, video.snap([sum(search.within) / 2]))
    hints = search.matches(query).log_odds(times_s)
    candidates = Candidates(times_s, index, hints, apart_s * search.recipe.reasons, is_sequence)
    belief = search.scorer.seed(query, candidates, search.cells)
    belief.favour(search.allowed(times_s))
    return belief


def _between(moments: list[Moment], span: Span, time_s: float) -> Span:
    """The part of a span around the time that better moments have left free."""
    start_s = max([span[0], *(each.end_s for each in moments if each.end_s < time_s)])
    end_s = min([span[1], *(each.start_s for each in moments if each.start_s > time_s)])
    return start_s, end_s


def _stretched(moment: Moment, time_s: float) -> Moment:
    return replace(moment, start_s=min(moment.start_s, time_s), end_s=max(moment.end_s, time_s))


def _outline(belief: Belief) -> tuple[tuple[float, float], ...]:
    """The highest point of each short stretch."""
    scores = belief.scores
    stretches = np.array_split(np.arange(len(scores)), min(len(scores), _OUTLINE_POINTS))
    peaks = [stretch[scores[stretch].argmax()] for stretch in stretches]
    return tuple(zip(belief.times_s[peaks].tolist(), scores[peaks].tolist(), strict=True))
