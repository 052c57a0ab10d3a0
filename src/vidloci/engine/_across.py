"""Search and ask across a folder, through its catalogue."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from vidloci.core import Cost, Request
from vidloci.engine._folders import Batch, best_first, for_each_video, merged, some_succeeded
from vidloci.engine._indexing import Catalogues, tracks_for
from vidloci.engine._narrowing import narrow, nothing_recorded
from vidloci.library import TRACKS, Entry, clock_of
from vidloci.planning import plan_question
from vidloci.qa import Answer, Given
from vidloci.search import SearchResult, unread_notes
from vidloci.video import scan_folder

if TYPE_CHECKING:
    from vidloci.engine._engine import Engine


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
        best = found.frames[0].video
        frames = tuple(frame for frame in found.frames if frame.video == best)
        moments = tuple(moment for moment in found.moments if moment.video == best)
        given = Given(frames=replace(found, frames=frames, moments=moments))
        answer = self._engine.answer(replace(request, video=Path(best)), given, Cost())
        found.cost.add(answer.cost)
        return replace(answer, search=replace(found, notes=answer.search.notes or found.notes))

    def search(self, request: Request) -> SearchResult:
        """The catalogue picks the likely videos, their indexes rank them, and the best get rounds."""
        started = time.perf_counter()
        engine = self._engine
        recipe = engine.searcher.recipe
        cost = Cost()
        unreadable: dict[Path, str] = {}

        def tally(batch: Batch) -> dict:
            unreadable.update(batch.unreadable)
            for outcome in batch.done.values():
                if outcome.cost.seconds:
                    cost.add(outcome.cost)
            return batch.done

        engine.searcher.load()
        if recipe.uses_index:
            entries = self._entries_for(request, tally)
            facts = {video: (entry.tags, entry.duration_s) for video, entry in entries.items()}
        else:
            listing = scan_folder(request.video, self._config.video.within)
            opened = some_succeeded(
                for_each_video(lambda path: engine.library.open(path).video, listing.videos)
            )
            unreadable.update(listing.unreadable | opened.unreadable)
            facts = {path: (video.tags, video.duration_s) for path, video in opened.done.items()}
        corrections = self._config.clock.corrections
        narrowed = narrow(
            request,
            lambda: {each: (clock_of(each, tags, corrections), s) for each, (tags, s) in facts.items()},
        )
        request = replace(narrowed.request, tracks=())
        grounding = plan_question(request).grounding
        spans = narrowed.spans if request.period else dict.fromkeys(facts)
        videos = list(spans)
        notes = []
        if recipe.uses_index:
            likely = {video: (entries[video], span) for video, span in spans.items()}
            videos = engine.searcher.shortlist(replace(grounding, photo=request.photo), likely)
            unread = [entries[video].unread for video in spans]
            notes = unread_notes({name: sum(name in each for each in unread) for name in TRACKS}, len(spans))
        if grounding.relation in ("before", "after", "nth"):
            notes.append("before, after, first and last are counted within each video")

        def search(videos: Sequence[Path], rough: bool) -> Batch[SearchResult]:
            return for_each_video(
                lambda video: engine.find(replace(request, video=video), rough=rough), videos
            )

        found = SearchResult((), cost, unreadable=tuple(unreadable.values()))
        if videos:
            results = tally(some_succeeded(search(videos, rough=True)))
            if recipe.uses_index and recipe.rounds:
                results = tally(search(best_first(results)[: self._config.search.k], rough=False)) or results
            found = merged(results, self._config.search.k, cost, unreadable)
            notes[:0] = [each for each in found.notes if each not in unread_notes(dict.fromkeys(TRACKS, 1))]
        cost.seconds = time.perf_counter() - started
        return narrowed.stated(replace(found, notes=tuple(notes)))

    def _entries_for(self, request: Request, tally: Callable[[Batch], dict]) -> dict[Path, Entry]:
        """With the tracks that the question needs, counting the folder as one long recording."""
        plan = plan_question(request)
        entries = tally(self._catalogues.index(request.video, plan.grounding.tracks))
        unheard_s = sum(entry.duration_s for entry in entries.values() if "speech" in entry.unread)
        if unheard_s and "speech" in (tracks := tracks_for(plan, unheard_s, self._config)):
            entries = tally(self._catalogues.index(request.video, tracks))
        return entries
