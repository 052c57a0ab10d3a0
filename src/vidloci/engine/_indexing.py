"""Make a video's tracks, or a whole folder's, and keep the folder's catalogue up to date."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vidloci.core import AnyPath, Config, Cost, Output, Subtitle, Track, VidlociError
from vidloci.data import write_subtitles
from vidloci.engine._folders import Batch, share_out, some_succeeded
from vidloci.library import TRACKS, Catalogue, Clock, Entry, Library, clock_of, read_clock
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
    """`name`, `folder`, or the tag that `recorded_at` was read from."""
    clock_notes: tuple[str, ...] = ()
    """Each sign of a time, in its path or its tags, that was not understood or not believed."""


def summarise(video: AnyPath, entry: Entry, config: Config) -> IndexSummary:
    clock, notes = read_clock(Path(video), entry.tags, config.clock.corrections, entry.duration_s)
    return IndexSummary(
        str(video),
        entry.duration_s,
        len(entry.times_s),
        tuple(entry.shot_starts_s),
        entry.cost,
        cues={name: len(words.spans_s) for name, words in entry.words.items()},
        recorded_at=clock.at(0) if clock else None,
        clock_source=clock.source if clock else None,
        clock_notes=tuple(notes),
    )


def tracks_for(plan: Plan, duration_s: float, config: Config) -> set[Track]:
    """Those that the question names, and speech if it may help and will not take long."""
    tracks = set(plan.grounding.tracks)
    if plan.may_be_said and duration_s <= config.tracks.auto_speech_s:
        tracks.add("speech")
    return tracks


def transcribe(library: Library, video: Path, out: Path | None, overwrite: bool) -> list[Subtitle]:
    if out and out.suffix.lower() not in (".srt", ".vtt"):
        raise VidlociError(f"{out}: a transcript's name must end in .srt or .vtt")
    output = out and Output(out, "transcript", [video], overwrite)
    recording = library.open(video)
    if library.tracks.speech == "never" and not recording.subtitles:
        raise VidlociError(f"{video} has no subtitles, and tracks.speech or search.method keeps speech off")
    recording.make(["speech"], Cost())
    cues = list(recording.cues("speech"))
    if output:
        with output.writing() as path:
            write_subtitles(path, cues)
    return cues


class Catalogues:
    """Those of the folders that one engine has seen, which it keeps in memory."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._kept: dict[Path, Catalogue] = {}

    def open(self, folder: Path) -> "Shelf":
        listing = scan_folder(folder, self._engine.config.video.within)
        place = folder.resolve()
        if place not in self._kept:
            self._kept[place] = Catalogue(place, self._settings())
        return Shelf(self._engine, self._kept[place], folder, listing)

    def _settings(self) -> list:
        """Those that shape an entry."""
        config = self._engine.config
        search = config.search
        shaping = [config.video, self._engine.searcher.recipe.index, self._engine.library.tracks]
        subtitles = [search.subtitles, search.subtitles_offset_s]
        return [self._engine.models.encoder.identity, search.effort, subtitles, repr(shaping)]


class Shelf:
    """What a folder holds now, and what its catalogue has of that."""

    def __init__(self, engine: "Engine", catalogue: Catalogue, folder: Path, listing: Listing) -> None:
        self.listing = listing
        self._engine = engine
        self._catalogue = catalogue
        self._keys = catalogue.keys(folder, listing)
        self.entries = catalogue.entries(self._keys)

    def clock_and_duration(self, video: Path) -> tuple[Clock | None, float]:
        """Neither needs a track."""
        known = self.entries.get(video) or self._engine.library.open(video).video
        corrections = self._engine.config.clock.corrections
        return clock_of(video, known.tags, corrections, known.duration_s), known.duration_s

    def index(self, videos: Sequence[Path], tracks: Collection[Track]) -> Batch[Entry]:
        """Only the videos that are new, changed, or lack one of the tracks are opened."""
        config = self._engine.config
        wanted = {*tracks, *(name for name in TRACKS if getattr(config.tracks, name) == "always")}
        current = {video for video, entry in self.entries.items() if wanted.isdisjoint(entry.unread)}
        open_engine = partial(type(self._engine), config)
        made = share_out(
            partial(self._engine.entry, tracks=wanted),
            lambda: partial(open_engine().entry, tracks=wanted),
            Listing([video for video in videos if video not in current], self.listing.unreadable),
            config,
            keep=self.keep,
        )
        entries = self.entries | made.done
        done = {video: entries[video] for video in videos if video not in made.unreadable}
        return some_succeeded(Batch(done, made.unreadable))

    def keep(self, video: Path, entry: Entry) -> None:
        self.entries[video] = self._catalogue.add(self._keys[video], entry)
