"""Turn what the graph knows about a question's words into a prior over time for the search."""

from itertools import chain

from vidloci.core import Span
from vidloci.palace._names import mentioned
from vidloci.palace._palace import Palace
from vidloci.search._grounding import ground_from_text
from vidloci.search._query import Prior

# In log-odds. The graph misses much, so a mention only nudges; a time that it has worked out decides.
_MENTIONED, _WORKED_OUT = 1.0, 40.0


def steer(palace: Palace, question: str) -> Prior:
    # Read as a question, so that a search for "the mug I used after the sink" is placed in time too.
    grounding = ground_from_text(" ".join(question.split()).rstrip("?") + "?")
    handled, others = _spans_named(palace, grounding.query.text)
    subject = handled + others
    anchor = list(chain(*_spans_named(palace, grounding.anchor.text))) if grounding.anchor else []
    if grounding.ordinal and anchor:
        anchor = sorted(anchor)[grounding.ordinal - (grounding.ordinal > 0) :][:1]
    nearest = {_nearest(handled or others, span, grounding.relation == "after") for span in anchor}
    if worked_out := sorted(filter(None, nearest)):
        return Prior(tuple((span, _WORKED_OUT) for span in worked_out), settles_time=True)
    return Prior(tuple((span, _MENTIONED) for span in subject), tuple((span, _MENTIONED) for span in anchor))


def _spans_named(palace: Palace, text: str) -> tuple[list[Span], list[Span]]:
    """When the things that the text names were handled; and when they were seen, or its places visited."""
    rooms = {room.id for room in mentioned(palace.rooms, text) if len(palace.rooms) > 1}
    zones = {zone.id for zone in mentioned(palace.zones, text)}
    visits = [span for zone in palace.zones if zone.id in zones or zone.room in rooms for span in zone.visits]
    seen = [(s.start_s, s.end_s + 1) for each in mentioned(palace.objects, text) for s in each.sightings]
    handled = mentioned([each for each in palace.interactions if each.is_likely], text)
    return [(each.start_s, each.end_s) for each in handled], visits or seen


def _nearest(spans: list[Span], anchor: Span, after: bool) -> Span | None:
    """The nearest stretch on that side of the anchor."""
    if after:
        return min(((max(start, anchor[1]), end) for start, end in spans if end > anchor[1]), default=None)
    earlier = ((start, min(end, anchor[0])) for start, end in spans if start < anchor[0])
    return max(earlier, key=lambda span: span[1], default=None)
