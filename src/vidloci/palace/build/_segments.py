"""A segment: a run of frames in which a thing is in hand, or a verb goes on."""

from dataclasses import dataclass

from vidloci.core import Floats
from vidloci.palace._graph import UNKNOWN_VERB, Side


@dataclass(frozen=True, eq=False)
class Segment:
    """From a first frame to a last. With no thing, only the verb is known."""

    subject: str
    thing: str | None
    first: int
    last: int
    best: int
    """The frame that shows it best."""
    embedding: Floats
    verb: str = UNKNOWN_VERB
    side: Side | None = None
    object_id: str | None = None
    """Set if its source has already told objects apart."""
    caption: str | None = None
    is_whole: bool = True
    """False where it is only the part that two models agree on, whose ends do not show a move."""

    def holds(self, frame: int) -> bool:
        return self.first <= frame <= self.last
