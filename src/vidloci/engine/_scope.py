"""What a strong model's tools may read: one video, or the videos inside one folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from vidloci.core import Request, Span, Track, VidlociError
from vidloci.engine._narrowing import narrow
from vidloci.library import Recording
from vidloci.palace import Palace, palaces_by_video
from vidloci.search import SearchResult
from vidloci.video import scan_folder

if TYPE_CHECKING:
    from vidloci.engine._engine import Engine


@dataclass(frozen=True)
class Scope:
    engine: "Engine"
    request: Request
    """Its `video` is the video or the folder. Its subtitles, poses and period hold for every call."""
    picture_side: int
    given_palace: Palace | None = None
    clips: Path | None = None
    kept_palaces: Path | None = None
    """The folder in which the web app keeps the palaces that the user corrects."""

    def videos(self) -> list[Path]:
        root = self.request.video
        return scan_folder(root, self.engine.config.video.within).videos if root.is_dir() else [root]

    def name(self, video: Path) -> str:
        root = self.request.video
        return video.relative_to(root).as_posix() if root.is_dir() else root.name

    def find(self, name: str) -> Path:
        """A name is looked up among the videos and never opened as a path, so none can lead elsewhere."""
        wanted = name.removeprefix("./")
        for video in self.videos():
            if self.name(video) == wanted:
                return video
        raise VidlociError(f"video: {name[:200]!r} is not among the recordings that list_recordings gives")

    def open(self, video: Path) -> Recording:
        return self.engine.recording(replace(self.request, video=video))

    def is_off(self, track: Track) -> bool:
        return getattr(self.engine.library.tracks, track) == "never"

    def search_all(self, query: str, since: str | None, until: str | None) -> SearchResult:
        root = self.request.video
        if not (root.is_dir() or since or until):
            return self.search_one(query, root, None)
        period = self.request.period
        if period and not (since or until):
            return self.engine.search(root, query, since=period.since, until=period.until)
        return self.engine.search(root, query, subtitles=self.request.subtitles, since=since, until=until)

    def search_one(self, query: str, video: Path, span: Span | None) -> SearchResult:
        period = None if self.request.video.is_dir() else self.request.period
        request = replace(self.request, video=video, question=query, options=(), period=period, photo=None)
        request = replace(request, targets=(), cues=())
        if span or period:
            return self.engine.find(request, within=span)
        recording = self.open(video)
        narrowed = narrow(request, lambda: {video: (recording.clock, recording.video.duration_s)})
        return narrowed.stated(self.engine.find(narrowed.request))

    def palace(self, video: Path) -> Palace:
        given = self.given_palace
        if given and any(part.video == self.name(video) for part in given.recordings):
            return given.of_recording(self.name(video))
        if given and not given.recordings and (given.video == video.name or video == self.request.video):
            return given
        if self.kept_palaces and (kept := palaces_by_video(self.kept_palaces).get(self.name(video))):
            return kept[1]
        if self.open(video).video.duration_s > self.engine.config.qa.auto_map_s:
            raise VidlociError("this recording is longer than qa.auto_map_s, so it has no graph")
        from vidloci.palace.build import map_recording

        # A large captioner would be shown far more frames than the budget allows.
        config = replace(self.engine.config, palace=replace(self.engine.config.palace, describe=False))
        return map_recording(self.open(video), config, self.engine.models).palace
