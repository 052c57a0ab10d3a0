"""A folder whose tracks and palaces someone else makes, as the web app does in the background."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vidloci.core import Config, Request, Track
from vidloci.engine._folders import Batch
from vidloci.engine._narrowing import narrow
from vidloci.library import Clock, Entry, clock_of
from vidloci.palace import Palace, knows
from vidloci.planning import plan_question
from vidloci.qa import Answer
from vidloci.search import SearchResult
from vidloci.video import Listing


@dataclass(frozen=True)
class Prepared:
    """What has been made so far. It stands in for the folder's `Shelf`, and a question waits for no more."""

    config: Config
    entries: Mapping[Path, Entry]
    """Only these videos are searched."""
    palaces: Mapping[Path, Palace]
    on_rough: Callable[[SearchResult], None] = lambda found: None
    """Is given a folder's moments by the indexes alone, before the closer look."""

    @property
    def listing(self) -> Listing:
        return Listing(list(self.entries))

    def clock_and_duration(self, video: Path) -> tuple[Clock | None, float]:
        entry = self.entries[video]
        return clock_of(video, entry.tags, self.config.clock.corrections, entry.duration_s), entry.duration_s

    def index(self, videos: Sequence[Path], tracks: Collection[Track]) -> Batch[Entry]:
        return Batch({video: self.entries[video] for video in videos}, {})

    def settling(self, request: Request) -> Path | None:
        """For a question that a palace can settle: the latest video whose palace has all that it names."""
        clocks = {video: self.clock_and_duration(video) for video in self.palaces if video in self.entries}
        narrowed = narrow(request, lambda: clocks)
        query = plan_question(narrowed.request).graph_query
        if query is None:
            return None
        videos = narrowed.spans if narrowed.request.period else clocks
        knowing = [each for each in videos if all(_has(self.palaces[each], name) for name in query.names)]
        return max(knowing, key=lambda video: (self._start(video), video), default=None)

    def with_caveat(self, answer: Answer, video: Path) -> Answer:
        """An answer from one video's palace knows nothing of later videos that have none."""
        start = self._start(video)
        later = sum(self._start(each) > start for each in self.entries if each not in self.palaces)
        if not later:
            return answer
        note = f"{later} later recording(s) have not been mapped, so this may be out of date"
        return replace(answer, search=replace(answer.search, notes=(note, *answer.search.notes)))

    def _start(self, video: Path) -> str:
        clock, _ = self.clock_and_duration(video)
        return clock.at(0) if clock else ""


def _has(palace: Palace, name: str) -> bool:
    """A part of a larger palace lists every thing and zone, even those of the other recordings."""
    things = tuple(thing for thing in palace.objects if thing.sightings)
    zones = tuple(zone for zone in palace.zones if zone.visits)
    return knows(palace.model_copy(update={"objects": things, "zones": zones}), name)
