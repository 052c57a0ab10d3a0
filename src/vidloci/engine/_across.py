"""Search and ask across a folder, through its catalogue."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from vidloci.core import Cost, Request
from vidloci.engine._folders import Batch, for_each_video, some_succeeded
from vidloci.engine._indexing import Catalogues, Shelf, tracks_for
from vidloci.engine._narrowing import Clocks, narrow, nothing_recorded
from vidloci.engine._prepared import Prepared
from vidloci.library import TRACKS, Entry
from vidloci.planning import Plan, plan_question
from vidloci.qa import Answer, Given, listener
from vidloci.search import SAME_VIEW, SearchResult, unread_notes

if TYPE_CHECKING:
    from vidloci.engine._engine import Engine

_A_TIME = re.compile(r"\d:\d\d")  # which means nothing in a folder without its video
Costed = TypeVar("Costed", Entry, SearchResult)


@dataclass
class _Tally:
    """The work that one search has done, and the videos that it had to leave out."""

    unreadable: dict[Path, str]
    cost: Cost = field(default_factory=Cost)

    def add(self, batch: Batch[Costed]) -> dict[Path, Costed]:
        self.unreadable |= batch.unreadable
        for outcome in batch.done.values():
            self.cost.add(outcome.cost)
        return batch.done


class Folders:
    def __init__(self, engine: "Engine", catalogues: Catalogues) -> None:
        self._engine = engine
        self._config = engine.config
        self._catalogues = catalogues

    def ask(self, request: Request) -> Answer:
        """The reader sees the frames of the best video. The evidence lists the others' moments too."""
        found = self.search(request)
        if not found.frames:
            return nothing_recorded(found)
        listener().found(found)
        best = found.frames[0].video
        frames = tuple(frame for frame in found.frames if frame.video == best)
        moments = tuple(moment for moment in found.moments if moment.video == best)
        given = Given(frames=replace(found, frames=frames, moments=moments))
        answer = self._engine.answer(replace(request, video=Path(best)), given, Cost())
        found.cost.add(answer.cost)
        if answer.moments != moments and answer.moments:  # they were lengthened, or others were found
            found = replace(
                found,
                frames=(*answer.search.frames, *(frame for frame in found.frames if frame.video != best)),
                moments=(*answer.moments, *(moment for moment in found.moments if moment.video != best)),
            )
        text = answer.answer
        if not request.options and _A_TIME.search(text) and Path(best).name not in text:
            text += ("\n" if "\n" in text else " ") + f"That is in {Path(best).name}."
        return replace(answer, answer=text, search=replace(found, notes=answer.search.notes or found.notes))

    def search(self, request: Request) -> SearchResult:
        """Time narrows the folder, the catalogue picks the likely videos, and those are searched."""
        started = time.perf_counter()
        self._engine.searcher.load()
        shelf = self._engine.prepared or self._catalogues.open(request.video)
        tally = _Tally(unreadable=dict(shelf.listing.unreadable))

        def clocks() -> Clocks:
            batch = some_succeeded(for_each_video(shelf.clock_and_duration, shelf.listing.videos))
            tally.unreadable |= batch.unreadable
            return batch.done

        narrowed = narrow(request, clocks)
        request = replace(narrowed.request, tracks=())
        plan = plan_question(request)
        videos = list(narrowed.spans) if request.period else shelf.listing.videos
        notes = []
        if videos and self._engine.searcher.recipe.uses_index:
            entries = self._entries(shelf, videos, plan, tally)
            grounding = replace(plan.grounding, photo=request.photo)
            videos = self._engine.searcher.shortlist(grounding, entries, narrowed.spans)
            lacking = Counter(track for entry in entries.values() for track in entry.unread)
            notes += unread_notes(lacking, len(entries)) if request.question else []
        if plan.grounding.relation in ("before", "after", "nth"):
            notes.append("before, after, first and last are counted within each video")
        found = self._search_each(shelf, videos, request, tally) if videos else SearchResult((), tally.cost)
        of_one_video = unread_notes(dict.fromkeys(TRACKS, 1))
        notes = [*(note for note in found.notes if note not in of_one_video), *notes]
        tally.cost.seconds = time.perf_counter() - started
        unreadable = tuple(tally.unreadable.values())
        return narrowed.stated(replace(found, cost=tally.cost, notes=tuple(notes), unreadable=unreadable))

    def _entries(
        self, shelf: Shelf | Prepared, videos: Sequence[Path], plan: Plan, tally: _Tally
    ) -> dict[Path, Entry]:
        """With the tracks that the question needs, counting the videos as one long recording."""
        entries = tally.add(shelf.index(videos, plan.grounding.tracks))
        distinct = _distinct(shelf, entries, lambda video: entries[video].content)
        entries = {video: entries[video] for video in distinct}
        unheard_s = sum(entry.duration_s for entry in entries.values() if "speech" in entry.unread)
        tracks = tracks_for(plan, unheard_s, self._config)
        if unheard_s and "speech" in tracks:
            entries = tally.add(shelf.index(list(entries), tracks))
        return entries

    def _search_each(
        self, shelf: Shelf | Prepared, videos: Sequence[Path], request: Request, tally: _Tally
    ) -> SearchResult:
        """Their indexes rank them, and only the best get rounds. A photograph's own frame ends the search."""

        def search(videos: Sequence[Path], rough: bool) -> Batch[SearchResult]:
            return for_each_video(
                lambda video: self._engine.find(replace(request, video=video), rough=rough), videos
            )

        recipe = self._engine.searcher.recipe
        k = self._config.search.k
        ranked = tally.add(some_succeeded(search(videos, rough=True)))
        # Copies with subtitles of their own have all been searched, and the best match stands for them.
        distinct = _distinct(
            shelf,
            ranked,
            lambda video: self._engine.library.open(video).video.fingerprint,
            lambda video: ranked[video].frames[0].score,
        )
        ranked = {video: ranked[video] for video in distinct}
        if self._engine.prepared:
            self._engine.prepared.on_rough(_merged(ranked, k))
        zoomed: dict[Path, SearchResult] = {}
        for video in _best_first(ranked)[:k] if recipe.uses_index and recipe.rounds else []:
            zoomed |= tally.add(search([video], rough=False))
            if request.photo and video in zoomed and zoomed[video].frames[0].score >= SAME_VIEW:
                return _merged(ranked | zoomed, k)
        return _merged(zoomed or ranked, k)


def _distinct(
    shelf: Shelf | Prepared,
    videos: Iterable[Path],
    content: Callable[[Path], Hashable],
    score: Callable[[Path], float] = lambda video: 0,
) -> list[Path]:
    """Keeps the best name of each content. Names that give different times stand for different recordings."""

    def merit(video: Path) -> tuple[float, bool, bool, int]:
        clock, _ = shelf.clock_and_duration(video)
        return score(video), clock is not None, not video.is_symlink(), -len(str(video))

    def named_time(video: Path) -> str | None:
        clock, _ = shelf.clock_and_duration(video)
        return clock.at(0) if clock and clock.has_time and clock.source.startswith("name") else None

    names = defaultdict(list)
    for video in videos:
        names[content(video)].append(video)
    kept = []
    for copies in names.values():
        best, *others = sorted(copies, key=merit, reverse=True) if len(copies) > 1 else copies
        kept.append(best)
        if others and named_time(best):
            by_time = {named_time(video): video for video in reversed(others)}
            kept += [video for start, video in by_time.items() if start not in (None, named_time(best))]
    return kept


def _best_first(results: dict[Path, SearchResult]) -> list[Path]:
    return sorted(results, key=lambda video: -results[video].frames[0].score)


def _merged(results: dict[Path, SearchResult], k: int) -> SearchResult:
    """The best video's result, with the best `k` frames of them all, and their moments."""
    frames = [frame for each in results.values() for frame in each.frames]
    frames = sorted(frames, key=lambda frame: -frame.score)[:k]
    moments = [
        next(moment for moment in results[Path(frame.video)].moments if moment.holds(frame.time_s))
        for frame in frames
    ]
    best = results[_best_first(results)[0]]
    return replace(best, frames=tuple(frames), moments=tuple(dict.fromkeys(moments)))
