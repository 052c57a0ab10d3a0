"""Answer "Where did I leave it?" from a palace's episodes, whether or not the graph names the thing.

The limits were chosen on the things of the kitchens P02 and P04.
"""

from dataclasses import dataclass, replace

import numpy as np

from vidloci.core import bare
from vidloci.models import Encoder
from vidloci.palace import Episode, Palace, decoded, overlaps, ruled_out, zone_called
from vidloci.planning import GraphQueryKind, Plan
from vidloci.qa._answer import Support
from vidloci.qa._computed import Computed, compute, time_in, where_and_when

_SAME_THING = 0.3  # the kinship from which another name is no rival
_NEARLY_AS_GOOD = 2.0  # in logits, below the best episode
_MOST_RANK = 25  # among the names. Below it, no episode shows the thing.
_LATER_S = 10.0


@dataclass(frozen=True)
class _Match:
    episode: Episode
    is_clear: bool
    """Whether the name fits the episode better than any other."""


def last_sighting(palace: Palace, plan: Plan, encoder: Encoder) -> Computed | None:
    """Give None if the question is of another kind, or if no episode adds to what the graph holds."""
    query = plan.graph_query
    if not query or query.kind is not GraphQueryKind.LAST_SEEN or plan.options:
        return None
    (name,) = query.names
    match = None if zone_called(palace, name) else _last_match(palace, name, encoder)
    if match is None:
        return None
    episode = match.episode
    support = (Support("episode", palace.episodes.index(episode), name, (episode.span,)),)
    seen = palace.last_seen(name)
    if seen and episode.start_s <= seen.end_s + _LATER_S:
        return None
    if match.is_clear:
        zone = next(each for each in palace.zones if each.id == episode.zone)
        where = where_and_when(palace, zone, episode.frame_s, episode.frame_s)
        return Computed(f"What looks like the {name} was last seen {where}", support)
    when = time_in(palace, episode.frame_s, episode.frame_s)
    if seen and (named := compute(palace, query)):
        text = f"{named.text.replace(' last seen ', ' seen ', 1)} It may be in view again at {when}."
        return replace(named, text=text, support=named.support + support)
    return Computed(f"The last good match for the {name} is at {when}.", support, is_sure=False)


def _last_match(palace: Palace, name: str, encoder: Encoder) -> _Match | None:
    videos = {part.video for part in palace.parts if part.recipe and part.recipe.encoder == encoder.model}
    denied = ruled_out(palace, bare(name))
    episodes = [
        each
        for each in palace.episodes
        if (each.recording or palace.video) in videos and not overlaps(each.span, denied)
    ]
    if not episodes:
        return None
    from vidloci.palace.build import Lexicon, thing_words

    lexicon = Lexicon.of_things([name, *thing_words(None)], encoder)
    logits = lexicon.logits(np.stack([decoded(each.embedding) for each in episodes]))
    own, rivals = logits[:, 0], logits[:, lexicon.kinship()[0] < _SAME_THING]
    ranks = 1 + (rivals >= own[:, None]).sum(1)
    scores = own - np.logaddexp.reduce(rivals, axis=1)
    last = np.flatnonzero(scores >= scores.max() - _NEARLY_AS_GOOD)[-1]
    return _Match(episodes[last], bool(ranks[last] == 1)) if ranks.min() <= _MOST_RANK else None
