"""A collection: a set of recordings with their catalogue, their clocks and their palace."""

import math
import os
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from vidloci.core import Config, Cost, Period, Request, Span, Track, VidlociError, log, warn_once
from vidloci.library._batch import Batch, for_each_video, share_out, some_succeeded
from vidloci.library._catalogue import Catalogue, Entry
from vidloci.palace import Palace, PalaceStore, Views, find_parts, located, with_parts
from vidloci.recording import TRACKS, Clock, Recording, Recordings, clock_of
from vidloci.video import Listing, leads_out, scan_folder

_OTHER_VIDEO = (
    "the palace is of another video, or of this one before it changed. Map it again, or, if only its "
    "encoding or its tags changed, delete `content` from the palace's file"
)


class NoSuchRecording(VidlociError):
    """The collection has no recording of that name."""


@dataclass(frozen=True)
class Member:
    """A file of the collection, as it was when the folder was last looked at."""

    name: str
    """Its path in the folder, by which pages and tools name it."""
    path: Path
    version: str = ""
    """This changes when the file does, or its subtitles."""
    is_settled: bool = False
    """This is false while the file may still be growing, as it is during a copy."""
    entry: Entry | None = None
    error: str | None = None
    """Why the background indexer failed on it."""
    clock_corrections: str | None = None

    @cached_property
    def clock(self) -> Clock | None:
        """Give its clock time. Until it is indexed, only its name can say that."""
        tags, duration_s = (self.entry.tags, self.entry.duration_s) if self.entry else ({}, 0)
        return clock_of(self.path, tags, self.clock_corrections, duration_s)

    @cached_property
    def lacks(self) -> list[Track]:
        return [name for name in TRACKS if self.entry and name in self.entry.unread]

    @property
    def state(self) -> str:
        if self.entry is None:
            return "failed" if self.error else "waiting"
        return "partial" if self.lacks else "indexed"


class Collection:
    """Holds the recordings that a question is about. One video is a collection of one.

    Args:
        source: Its `video` is the video or the folder. A video may come with subtitles and poses.
        recordings: This opens each of them.
        catalogue: A folder's catalogue.
        palace: A palace that the caller has given, of the video or of the whole folder.
        palaces: Where a folder's palace is kept, which the app maps and corrects.
        on_demand: Whether a missing track is made when a question needs it, or left to an `Indexer`.
    """

    def __init__(
        self,
        source: Request,
        recordings: Recordings,
        catalogue: Catalogue | None = None,
        palace: Palace | None = None,
        palaces: Path | None = None,
        on_demand: bool = True,
    ) -> None:
        self.root = source.video
        self.is_folder = catalogue is not None
        self.recordings = recordings
        self._given = palace
        self.kept_palace = PalaceStore(palaces, self.named_videos) if palaces else None
        self.on_demand = on_demand
        self.listing = Listing()
        self.members = {} if catalogue else {self.root.name: Member(self.root.name, self.root)}
        """They are by name. Each change puts a new dictionary here, so readers need no lock."""
        self.revision = ""
        """This changes whenever a member or the listing does."""
        self._source = source
        self._catalogue = catalogue
        self._by_path: dict[Path, Member] = {}
        self._has_entries = False
        self._changing = threading.Lock()

    # What it holds

    def refresh(self, with_entries: bool = True) -> None:
        """Notice what is new, changed or gone in the folder. Reading its entries loads the encoder."""
        if not self._catalogue:
            return
        with self._changing:
            listing = scan_folder(
                self.root, self.recordings.config.video.within, may_be_empty=not self.on_demand
            )
            versions = Catalogue.keys(self.root, listing)
            entries = self._catalogue.entries(versions) if with_entries and versions else {}
            members = [self._member(path, version, entries.get(path)) for path, version in versions.items()]
            if listing != self.listing or members != list(self.members.values()) or not self.revision:
                self.listing = listing
                self._publish(members)

    @property
    def videos(self) -> list[Path]:
        """List those that can be searched now."""
        return [member.path for member in self.members.values() if member.entry or self.on_demand]

    @property
    def unreadable(self) -> dict[Path, str]:
        """Say why each subfolder, and each video that could not be indexed, is left out."""
        failed = (member for member in self.members.values() if member.state == "failed")
        return self.listing.unreadable | {member.path: str(member.error) for member in failed}

    def member(self, name: str) -> Member:
        """Look a name up. It is never joined to a path, so none can lead elsewhere."""
        member = self.members.get(name.removeprefix("./"))
        if member is None or leads_out(member.path, self.recordings.config.video.within):
            raise NoSuchRecording(f"{name[:200]}: there is no such recording")
        return member

    def name_of(self, video: str | Path) -> str:
        """Give a video's name. Bytes that are not UTF-8 are spelled out, so that an address can hold it."""
        name = Path(video).relative_to(self.root).as_posix() if self.is_folder else self.root.name
        return os.fsencode(name).decode(errors="backslashreplace")

    def shorten(self, message: str) -> str:
        """Give a message with its recordings named as the collection names them."""
        return message.replace(f"{self.root}{os.sep}", "")

    def recording(self, video: Path) -> Recording:
        source = self._source
        return self.recordings.open(video, source.subtitles, source.subtitles_offset_s, source.poses)

    # Clock time

    def clock(self, video: Path) -> Clock | None:
        self._read_catalogue()
        member = self._by_path.get(video)
        return member.clock if member and member.entry else self.recording(video).clock

    def spans_in(self, period: Period, videos: Iterable[Path]) -> dict[Path, Span]:
        """Give the part of each video that lies in the period. One whose time is unknown lies in none."""
        spans = {}
        for video, clock in self.clocks(videos).items():
            if clock and (span := clock.span_of(period, self._duration_s(video))):
                spans[video] = span
        return spans

    def clocks(self, videos: Iterable[Path]) -> dict[Path, Clock | None]:
        """Give each video's clock, or None if its time is unknown or it cannot be read."""
        videos = list(videos)
        return dict.fromkeys(videos) | for_each_video(self.clock, videos).done

    def in_clock_order(self, videos: Iterable[Path], latest_first: bool = False) -> list[Path]:
        """Sort videos by when they were recorded. Those of unknown time follow, by name."""
        clocks = self.clocks(sorted(videos, reverse=latest_first))
        starts = {video: clock.timestamp for video, clock in clocks.items() if clock}
        dated = sorted(starts, key=starts.__getitem__, reverse=latest_first)
        return dated + [video for video in clocks if video not in starts]

    def distinct(
        self,
        videos: Iterable[Path],
        content: Callable[[Path], Hashable],
        score: Callable[[Path], float] = lambda video: 0,
    ) -> list[Path]:
        """Keep the best name of each content. Names that give different times are different recordings."""

        def merit(video: Path) -> tuple[float, bool, bool, int]:
            return score(video), self.clock(video) is not None, not video.is_symlink(), -len(str(video))

        def named_time(video: Path) -> str | None:
            clock = self.clock(video)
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

    # Tracks

    def make_tracks(self, video: Path, tracks: Iterable[Track], cost: Cost) -> None:
        if self.on_demand:
            self.recording(video).make(set(tracks), cost)

    def entries(self, videos: Sequence[Path], tracks: Iterable[Track]) -> Batch[Entry]:
        """Give the videos' entries. Only a video that is new, changed or lacks a track is opened."""
        self._read_catalogue()
        config = self.recordings.config
        wanted = {*tracks, *(name for name in TRACKS if getattr(config.tracks, name) == "always")}
        members = [member for video in videos if (member := self._by_path.get(video))]
        entries = {member.path: member.entry for member in members if member.entry}
        if not self.on_demand:
            return Batch(entries, {})
        missing = [member.path for member in members if not member.entry or wanted.intersection(member.lacks)]
        made = share_out(
            partial(_entry, self.recordings, wanted),
            partial(_entries_in_worker, config, wanted),
            missing,
            config,
            keep=lambda video, entry: self.keep(self._by_path[video], entry),
        )
        entries |= made.done
        done = {video: entries[video] for video in videos if video not in made.unreadable}
        return some_succeeded(Batch(done, made.unreadable))

    def keep(self, member: Member, entry: Entry | None = None, error: str | None = None) -> None:
        """Record what came of indexing a member, unless its file has changed since."""
        with self._changing:
            now = self.members.get(member.name)
            if now and now.version == member.version and self._catalogue:
                entry = self._catalogue.add(now.version, entry) if entry else now.entry
                changed = replace(now, entry=entry, error=error)
                self.members = self.members | {now.name: changed}
                self._by_path[now.path] = changed
                self.revision = uuid.uuid4().hex

    def forget_errors(self) -> None:
        with self._changing:
            self._publish([replace(member, error=None) for member in self.members.values()])

    # The palace

    @cached_property
    def palace(self) -> Palace | None:
        """Give the palace that the caller gave. One video gets its own view of a palace of several."""
        given = self._given
        if given is None or (self.is_folder and not (given.recordings and self.members)):
            return given
        if self.is_folder:
            return self._among_the_videos(given)
        paths = (part.video for part in given.recordings if self.root.absolute().match(part.video))
        name = (
            max(paths, key=len, default=self.root.name)
            if given.recordings
            else given.parts[0].video
            if given.parts
            else ""
        )
        found = find_parts(given, {name: self.root})
        if given.parts and not found:
            raise VidlociError(f"{self.root}: {_OTHER_VIDEO}")
        if not given.recordings and not given.content and given.video not in (None, self.root.name):
            log.warning("The palace was made from %s, not %s", given.video, self.root.name)
        return given.of_recording(next(iter(found)).video) if given.recordings else given

    def whole_palace(self) -> Palace | None:
        """Give the palace that was given, or else the kept one."""
        if self.palace or not self.kept_palace:
            return self.palace
        try:
            kept = self.kept_palace.load()
        except (
            VidlociError
        ) as error:  # The frames can still answer, and the palace's page says what is wrong.
            warn_once(f"The palace is not used: {error}")
            return None
        return kept if kept.recordings else None

    def palace_of(self, video: Path) -> Palace | None:
        return self.palaces().get(video)

    def palaces(self) -> Mapping[Path, Palace]:
        """Give each video's view of the palace."""
        whole = self.whole_palace()
        if not (whole and self.is_folder):
            return {self.root: whole} if whole else {}
        whole = whole if whole.recordings else self._among_the_videos(whole)
        parts = (part for part in whole.recordings if part.video in self.members)
        return Views(whole, {self.members[part.video].path: part for part in parts})

    def named_videos(self) -> dict[str, Path]:
        """Give the videos by name, in the order of their clocks as far as the catalogue knows them."""
        self._read_catalogue()
        members = sorted(
            self.members.values(), key=lambda each: each.clock.timestamp if each.clock else -math.inf
        )
        return {member.name: member.path for member in members}

    def _among_the_videos(self, palace: Palace) -> Palace:
        """Follow renamed videos, and leave out replaced ones. One that is gone is still remembered."""
        videos = {name: member.path for name, member in self.members.items()}
        if not palace.recordings:
            videos = {
                name: path for name, path in videos.items() if palace.content or path.name == palace.video
            }
            folders = [
                str(PurePosixPath(name).parent) for name, path in videos.items() if path.name == palace.video
            ]
            return located(palace, videos, next(iter(folders), "."))
        found = find_parts(palace, videos)
        gone = {part: part for part in palace.recordings if part not in found and part.video not in videos}
        kept = found | gone
        return with_parts(palace, {part: kept[part] for part in palace.recordings if part in kept})

    def _read_catalogue(self) -> None:
        """Read it when it is first needed. With an indexer, each refresh does that."""
        if self._catalogue and self.on_demand and not self._has_entries:
            members = self.members.values()
            entries = self._catalogue.entries({member.path: member.version for member in members})
            self._publish([replace(member, entry=entries.get(member.path)) for member in members])
            self._has_entries = True

    def _duration_s(self, video: Path) -> float:
        member = self._by_path.get(video)
        return member.entry.duration_s if member and member.entry else self.recording(video).video.duration_s

    def _member(self, path: Path, version: str, entry: Entry | None) -> Member:
        before = self._by_path.get(path)
        if before is None or before.version != version:
            corrections = self.recordings.config.clock.corrections
            return Member(self.name_of(path), path, version, entry=entry, clock_corrections=corrections)
        # The catalogue disowns an entry once its next track is begun, but it can still be searched.
        if before.is_settled and entry in (None, before.entry):
            return before
        return replace(before, is_settled=True, entry=entry or before.entry)

    def _publish(self, members: Sequence[Member]) -> None:
        self._by_path = {member.path: member for member in members}
        self.members = {member.name: member for member in members}
        self.revision = uuid.uuid4().hex


def _entry(recordings: Recordings, tracks: set[Track], video: Path) -> Entry:
    return Entry.make(recordings.open(video), tracks)


def _entries_in_worker(config: Config, tracks: set[Track]) -> Callable[[Path], Entry]:
    return partial(_entry, Recordings(config), tracks)
