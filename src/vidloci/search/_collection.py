"""Search a collection: the one recording that a plan names, or all of a folder as one memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from vidloci.core import Cost, Grounding, Note, VidlociError, counted, logit
from vidloci.library import Batch, Collection, Entry, for_each_video, some_succeeded
from vidloci.planning import Plan
from vidloci.search._photo import SAME_VIEW
from vidloci.search._priors import MOST_MARGIN, RULED_OUT, appearances, steer
from vidloci.search._result import SearchResult
from vidloci.search._searcher import Depth, Searcher
from vidloci.search._words import WORTH_QUOTING, unread_notes

OnMoments = Callable[[SearchResult], None]
Costed = TypeVar("Costed", Entry, SearchResult)
Results = dict[Path, SearchResult]

_BY_PICTURES = 12  # The pictures put forward at least this many of a folder's videos.
_BY_WORDS = 6
_CLOSE_RACE = 0.25  # in log-odds. In six kitchens, brief looks gained nothing beyond it, nor in a third video
# Past this many frames, counting more doubted too much that was there. It was chosen on 48 clips.
_MOST_COUNTED_FRAMES = 160


def search_collection(
    searcher: Searcher, plan: Plan, collection: Collection, cost: Cost, on_rough: OnMoments | None = None
) -> SearchResult:
    """Find the plan's moments. `on_rough` is given a folder's moments before the closer look."""
    if plan.spans == {}:
        return SearchResult((), cost)
    if not plan.recording:
        return _FolderSearch(searcher, plan, collection, cost, on_rough).run()
    grounding = prepare(searcher, plan, collection, plan.recording, cost)
    prior = (
        steer(collection.palace, plan.steering) if collection.palace and not collection.is_folder else None
    )
    found = searcher.search(grounding, collection.recording(plan.recording), prior)
    cost.add(found.cost)
    return replace(found, cost=cost)


def prepare(searcher: Searcher, plan: Plan, collection: Collection, video: Path, cost: Cost) -> Grounding:
    """Make the tracks that the plan needs of one video, and give what to look for in it."""
    recording = collection.recording(video)
    if recording.unread:
        tracks = plan.tracks_needed(recording.video.duration_s, searcher.config.tracks)
        collection.make_tracks(video, tracks, cost)
    return searcher.ground(plan, recording, cost)


class _FolderSearch:
    """The catalogue picks the likely videos, their indexes rank them, and the best are zoomed into."""

    def __init__(
        self, searcher: Searcher, plan: Plan, collection: Collection, cost: Cost, on_rough: OnMoments | None
    ) -> None:
        self._searcher = searcher
        self._plan = plan
        self._collection = collection
        self._cost = cost
        self._on_rough = on_rough
        self._k = searcher.config.search.k
        self._unreadable = collection.unreadable
        self._notes: list[Note] = []
        self._frames: dict[Path, int] = {}
        grounding = plan.grounding
        self._ordinal = grounding.ordinal if searcher.preset.follows_plan else 0
        self._is_timed = searcher.preset.follows_plan and grounding.relation in ("before", "after", "nth")
        sought = replace(grounding, query=grounding.anchor or grounding.query)
        self._sought = replace(sought, relation=None, anchor=None, ordinal=0) if self._is_timed else grounding
        """What decides the video. For "after X" or "the last X", that is X wherever it appears."""

    def run(self) -> SearchResult:
        self._searcher.load()
        videos = list(self._plan.spans or self._collection.videos)
        if self._searcher.preset.uses_index:
            entries = self._entries(videos)
            self._frames = {video: len(entry.times_s) for video, entry in entries.items()}
            videos = self._shortlist(entries)
        found = self._search(videos) if videos else SearchResult((), self._cost)
        notes = (*(note for note in found.notes if note.kind != "unindexed"), *self._notes)
        return replace(found, cost=self._cost, notes=notes, unreadable=tuple(self._unreadable.values()))

    def _entries(self, videos: Sequence[Path]) -> dict[Path, Entry]:
        """Give the entries with the tracks that the plan needs, counting the videos as one long recording."""
        plan = self._plan
        entries = self._tally(self._collection.entries(videos, plan.grounding.tracks))
        distinct = self._collection.distinct(entries, lambda video: entries[video].content)
        entries = {video: entries[video] for video in distinct}
        unheard_s = sum(entry.duration_s for entry in entries.values() if "speech" in entry.unread)
        tracks = plan.tracks_needed(unheard_s, self._searcher.config.tracks)
        if unheard_s and "speech" in tracks:
            entries = self._tally(self._collection.entries(distinct, tracks))
        if plan.question:
            lacking = Counter(track for entry in entries.values() for track in entry.unread)
            self._notes += unread_notes(lacking, len(entries))
        spoken = {video: entry for video, entry in entries.items() if "speech" in entry.words}
        return spoken if plan.needs_speech and spoken else entries

    def _shortlist(self, entries: Mapping[Path, Entry]) -> list[Path]:
        """Give the videos worth opening: the best by pictures, and the best by words."""
        count = max(_BY_PICTURES, self._k)
        if len(entries) <= count:
            return list(entries)
        query = self._sought.query
        vectors = self._searcher.embed(self._sought)
        cosines = {}
        words: dict[Path, float] = defaultdict(float)
        for video, entry in entries.items():
            start_s, end_s = (self._plan.spans or {}).get(video, (0, np.inf))
            first, last = entry.times_s.searchsorted([start_s, end_s])
            cosines[video] = float(entry.cosines(vectors)[max(0, first - 1) : last + 1].max())
            for track, cues in entry.words.items() if self._searcher.preset.follows_plan else ():
                inside = (cues.spans_s[:, 1] >= start_s) & (cues.spans_s[:, 0] <= end_s)
                log_odds = self._searcher.word_query(query).log_odds(track, cues, self._sought.tracks)
                if (best := log_odds.max(where=inside, initial=0)) >= WORTH_QUOTING:
                    words[video] += float(best)
        chosen = {*sorted(cosines, key=cosines.__getitem__, reverse=True)[:count]}
        chosen.update(sorted(words, key=words.__getitem__, reverse=True)[:_BY_WORDS])
        if self._ordinal:  # The last time need not be among the clearest.
            least = max(cosines.values()) - MOST_MARGIN / self._searcher.models.encoder.inputs.logit_scale
            likely = [video for video in entries if cosines[video] >= least or video in words]
            chosen.update(self._collection.in_clock_order(likely, latest_first=self._ordinal < 0)[:count])
        return sorted(chosen)

    def _search(self, videos: Sequence[Path]) -> SearchResult:
        ranked = self._tally(some_succeeded(self._search_each(videos, self._sought, "rough")))
        # Copies with subtitles of their own have all been searched, and the best match stands for them.
        distinct = self._collection.distinct(
            ranked,
            lambda video: self._collection.recording(video).video.fingerprint,
            lambda video: ranked[video].frames[0].score,
        )
        ranked = {video: ranked[video] for video in distinct}
        if self._ordinal:
            return self._nth(ranked)
        if self._on_rough and not self._is_timed:
            self._on_rough(_merged(ranked, self._k))
        zoomed = self._zoomed(ranked)
        if self._is_timed:
            return self._search_one(_best_first(zoomed)[0], self._plan.grounding)
        return _merged(zoomed, self._k)

    def _zoomed(self, ranked: Results) -> Results:
        """Look closely at the videos that lead, until all that lead have had their look.

        A photograph's own frame ends the search. Only keypoints tell that frame from those like it, so the
        best K videos count as leading, and not only those with one of the best K frames.
        """
        results = dict(ranked)
        photo = self._sought.photo
        waiting = set(ranked)
        contested = _in_a_close_race(ranked)
        while video := next(filter(waiting.__contains__, _leading(results, self._k, bool(photo))), None):
            waiting.remove(video)
            depth = self._searcher.depth_in_folder(self._sought, self._collection.recording(video))
            if depth == "whole" or (depth == "brief" and video in contested):
                results |= self._tally(self._search_each([video], self._sought, depth))
            if photo and results[video].frames[0].score >= SAME_VIEW:
                break
        return results

    def _nth(self, ranked: Results) -> SearchResult:
        """Count appearances through the recordings in clock order, and search the one that has the nth."""
        believed = [video for video, found in ranked.items() if not found.is_doubtful] or _best_first(ranked)[
            :1
        ]
        beliefs = {video: np.array(ranked[video].belief).T for video in believed}
        every_logit = logit(np.concatenate([scores for _, scores in beliefs.values()]))
        counts = {
            video: len(appearances(times_s, logit(scores), among=every_logit))
            for video, (times_s, scores) in beliefs.items()
        }
        showing = self._collection.in_clock_order(filter(counts.get, counts), latest_first=self._ordinal < 0)
        if len(showing) > 1 and (undated := list(self._collection.clocks(showing).values()).count(None)):
            note = f"the order is uncertain: it may be in {counted(undated, 'recording')} with no clock time"
            self._notes.append(Note(note, "order"))
        left = abs(self._ordinal)
        for video in showing:
            if left <= counts[video] or video == showing[-1]:
                break
            left -= counts[video]
        ordinal = left if self._ordinal > 0 else -left
        found = self._search_one(video, replace(self._plan.grounding, ordinal=ordinal))
        if self._plan.grounding.anchor:
            return found
        return _followed_by(found, [ranked[other] for other in showing if other != video], self._k)

    def _search_one(self, video: Path, grounding: Grounding) -> SearchResult:
        found = self._tally(self._search_each([video], grounding, "whole"))
        if video not in found:
            raise VidlociError(self._unreadable[video])
        return found[video]

    def _search_each(self, videos: Sequence[Path], grounding: Grounding, depth: Depth) -> Batch[SearchResult]:
        plan = replace(self._plan, grounding=grounding, forced_tracks=())

        def search(video: Path) -> SearchResult:
            grounded = prepare(self._searcher, plan, self._collection, video, self._cost)
            found = self._searcher.search(grounded, self._collection.recording(video), depth=depth)
            return self._among_the_others(found, video)

        return for_each_video(search, videos)

    def _among_the_others(self, found: SearchResult, video: Path) -> SearchResult:
        """Lower a video's confidence, since the best of many frames is high by chance."""
        if self._sought.photo or video not in self._frames:
            return found
        share = min(1, self._frames[video] / min(sum(self._frames.values()), _MOST_COUNTED_FRAMES))
        return found.less_sure_by(-np.log(share))

    def _tally(self, batch: Batch[Costed]) -> dict[Path, Costed]:
        """Add up the work that was done, and note the videos that failed."""
        self._unreadable |= batch.unreadable
        for outcome in batch.done.values():
            self._cost.add(outcome.cost)
        return batch.done


def _best_first(results: Results) -> list[Path]:
    return sorted(results, key=lambda video: -results[video].frames[0].score)


def _leading(results: Results, k: int, counts_videos: bool) -> list[Path]:
    """List, best first, the videos that have one of the best `k` frames, or else the best `k` videos."""
    scores = sorted(frame.score for found in results.values() for frame in found.frames)[-k:]
    best = _best_first(results)[:k]
    return [video for video in best if counts_videos or results[video].frames[0].score >= scores[0]]


def _in_a_close_race(results: Results) -> list[Path]:
    """Give the best two videos, unless the first is clearly ahead."""
    pair = _best_first(results)[:2]
    logits = logit(np.array([results[video].frames[0].score for video in pair]))
    return pair if len(pair) == 2 and np.ptp(logits) < _CLOSE_RACE else []


def _merged(results: Results, k: int) -> SearchResult:
    """Give the best video's result, with the best `k` frames of them all and their moments."""
    frames = [frame for found in results.values() for frame in found.frames]
    frames.sort(key=lambda frame: -frame.score)
    return results[_best_first(results)[0]].with_frames_of(frames[:k], results.values())


def _followed_by(found: SearchResult, others: Sequence[SearchResult], k: int) -> SearchResult:
    """Put the other recordings' best frames in place of those that "first" or "last" has ruled out."""
    allowed = [frame for frame in found.frames if logit(np.array(frame.score)) > RULED_OUT / 2]
    frames = dict.fromkeys([found.frames[0], *allowed, *(other.frames[0] for other in others), *found.frames])
    return found.with_frames_of(list(frames)[:k], [found, *others])
