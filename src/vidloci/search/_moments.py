"""Turn a belief and its selected frames into moments."""

from dataclasses import replace
from itertools import compress

import numpy as np

from vidloci.core import Floats, Keyframe, Moment, Query, Span, logit
from vidloci.search._beliefs import Belief, outline
from vidloci.search._result import SearchResult
from vidloci.search._state import SearchState
from vidloci.search._words import WORTH_QUOTING, Quote


def result_of(
    search: SearchState, belief: Belief, query: Query, times_s: Floats, scores: Floats
) -> SearchResult:
    """Give the selected frames, each in a moment. A better moment keeps what it shares with a worse one."""
    video = str(search.recording.path)
    frames = tuple(Keyframe(video, *each) for each in zip(times_s.tolist(), scores.tolist(), strict=True))
    allowed = search.allowed(times_s) == 0
    frames = tuple(compress(frames, allowed)) if allowed.any() else frames[:1]
    matches = search.matches(query)
    pictures = logit(belief.scores) - matches.log_odds(belief.times_s)
    leads = pictures - np.median(pictures)
    moments: list[Moment] = []
    for frame in frames:
        if not any(each.holds(frame.time_s) for each in moments):
            lead = float(np.interp(frame.time_s, belief.times_s, leads))
            moment = _moment(search, frame, belief, matches.quotes(frame.time_s, lead), lead >= WORTH_QUOTING)
            start_s, end_s = _between(moments, (moment.start_s, moment.end_s), frame.time_s)
            if moment.text and end_s - start_s < (moment.end_s - moment.start_s) / 2:
                # Most of its words are in a better moment, which takes the frame instead.
                away_s = [max(each.start_s - frame.time_s, frame.time_s - each.end_s) for each in moments]
                place = int(np.argmin(away_s))
                moments[place] = _stretched(moments[place], frame.time_s)
                continue
            first_s, last_s = search.within or (0, search.recording.video.duration_s)
            moment = replace(moment, start_s=max(start_s, first_s), end_s=min(end_s, last_s))
            moments.append(_stretched(moment, frame.time_s))
    return SearchResult(frames, search.cost, moments=tuple(moments), belief=outline(belief))


def _moment(
    search: SearchState, frame: Keyframe, belief: Belief, quotes: list[Quote], is_seen: bool
) -> Moment:
    """Words set its bounds, unless its picture stands out from the others too."""
    moment = Moment(frame.video, *belief.bounds(frame.time_s), frame.score, ("picture",))
    if quotes:
        start_s, end_s = (moment.start_s, moment.end_s) if is_seen else quotes[0].span
        found_by = (*moment.found_by[:is_seen], *(quote.track for quote in quotes))
        moment = Moment(frame.video, start_s, end_s, frame.score, found_by, quotes[0].text)
    if search.preset.uses_index and any(
        start <= frame.time_s < end for (start, end), _ in search.prior.subject
    ):
        moment = replace(moment, found_by=(*moment.found_by, "palace"))
    return moment


def _between(moments: list[Moment], span: Span, time_s: float) -> Span:
    """Return the part of a span around the time that better moments have left free."""
    start_s = max([span[0], *(each.end_s for each in moments if each.end_s < time_s)])
    end_s = min([span[1], *(each.start_s for each in moments if each.start_s > time_s)])
    return start_s, end_s


def _stretched(moment: Moment, time_s: float) -> Moment:
    return replace(moment, start_s=min(moment.start_s, time_s), end_s=max(moment.end_s, time_s))
