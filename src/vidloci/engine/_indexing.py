"""Make a video's tracks, or a whole folder's, and keep the folder's catalogue up to date."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vidloci.core import AnyPath, Config, Cost, Subtitle, Track, VidlociError, check_output
from vidloci.data import write_subtitles
from vidloci.engine._folders import Batch, share_out, some_succeeded
from vidloci.library import TRACKS, Catalogue, Entry, Library, clock_of
from vidloci.planning import Plan
from vidloci.video import Listing, scan_folder

if TYPE_CHECKING:
    from vidloci.engine._engine import Engine


@dataclass(frozen=True)
class IndexSummary:
    """What indexing one video gave. `frames` counts the indexed frames."""

    video: str
    duration_s: float
    frames: int
    shot_starts_s: tuple[float, ...]
    cost: Cost
    cues: dict[Track, int] = field(default_factory=dict)
    """How many sentences of `speech` and lines of `text` it has, where it has any."""
    recorded_at: str | None = None
    """When it starts, in ISO 8601, if that is known."""
    clock_source: str | None = None
    """`name`, or the tag that `recorded_at` was read from."""


def summarise(video: AnyPath, entry: Entry, config: Config) -> IndexSummary:
    clock = clock_of(Path(video), entry.tags, config.clock.corrections)
    return IndexSummary(
        str(video),
        entry.duration_s,
        len(entry.times_s),
        tuple(entry.shot_starts_s),
        entry.cost,
        cues={name: len(words.spans_s) for name, words in entry.words.items()},
        recorded_at=clock.at(0) if clock else None,
        clock_source=clock.source if clock else None,
    )


def tracks_for(plan: Plan, duration_s: float, config: Config) -> set[Track]:
    """Those that the question names, and speech if it may help and will not take long."""
    tracks = set(plan.grounding.tracks)
    if plan.may_be_said and duration_s <= config.tracks.auto_speech_s:
        tracks.add("speech")
    return tracks


def transcribe(library: Library, video: Path, out: Path | None) -> list[Subtitle]:
    if out:
        if out.suffix.lower() not in (".srt", ".vtt"):
            raise VidlociError(f"{out}: a transcript's name must end in .srt or .vtt")
        check_output(out, video)
    recording = library.open(video)
    if library.tracks.speech == "never" and not recording.subtitles:
        raise VidlociError(f"{video} has no subtitles, and tracks.speech or search.method keeps speech off")
    recording.make(["speech"], Cost())
    cues = list(recording.cues("speech"))
    if out:
        write_subtitles(out, cues)
    return cues


class Catalogues:
    """Those of the folders that one engine has seen, which it keeps in memory."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._config = engine.config
        self._opened: dict[tuple[Path, Path], Catalogue] = {}

    def index(self, folder: Path, tracks: Collection[Track] = TRACKS) -> Batch[Entry]:
        """Every video's entry. Only those that are new, changed, or lack one of the tracks are opened."""
        listing = scan_folder(folder, self._config.video.within)
        catalogue = self._open(folder)
        keys = catalogue.keys(listing)
        entries = catalogue.entries(keys)
        wanted = {*tracks, *(name for name in TRACKS if getattr(self._config.tracks, name) == "always")}
        stale = [each for each in keys if each not in entries or not wanted.isdisjoint(entries[each].unread)]
        open_engine = partial(type(self._engine), self._config)
        made = share_out(
            partial(self._engine.entry, tracks=wanted),
            lambda: partial(open_engine().entry, tracks=wanted),
            Listing(stale, listing.unreadable),
            self._config,
            keep=lambda video, entry: catalogue.add(keys[video], entry),
        )
        entries |= made.done
        done = {video: entries[video] for video in keys if video in entries and video not in made.unreadable}
        return some_succeeded(Batch(done, made.unreadable))

    def _open(self, folder: Path) -> Catalogue:
        place = (folder, folder.resolve())
        if place not in self._opened:
            self._opened[place] = Catalogue(folder, self._settings())
        return self._opened[place]

    def _settings(self) -> list:
        """Those that shape an entry."""
        config = self._config
        search = config.search
        shaping = [config.video, self._engine.searcher.recipe.index, self._engine.library.tracks]
        subtitles = [search.subtitles, search.subtitles_offset_s]
        return [self._engine.models.encoder.identity, search.effort, subtitles, repr(shaping)]
