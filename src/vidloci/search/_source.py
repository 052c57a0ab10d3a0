"""One video, with what searches of it share."""

from functools import cached_property, lru_cache
from pathlib import Path

from vidloci.core import Config, Cost, IndexConfig, Question, Subtitle
from vidloci.data import read_subtitles, subtitles_of
from vidloci.index._index import Index
from vidloci.models import Encoder
from vidloci.video import Video


class Source:
    def __init__(self, path: Path, config: Config, index_config: IndexConfig, encoder: Encoder) -> None:
        self.footage = Video(path, config.video.backend, config.video.stream)
        self._config, self._index_config, self._encoder = config, index_config, encoder
        self._index: Index | None = None
        self._read_subtitles = lru_cache(maxsize=1)(
            lambda file, offset_s, _: read_subtitles(file, self.footage.duration_s, offset_s)
        )

    def index(self, cost: Cost) -> Index:
        if self._index is None:
            self._index = Index(
                self.footage, self._encoder, self._index_config, self._config.search.effort, cost
            )
        return self._index

    def subtitles(self, question: Question) -> list[Subtitle]:
        """From the question's file, or else from the video's own track."""
        if not self._config.search.subtitles:
            return []
        if question.subtitles is None:
            return self._embedded
        offset_s = self._config.search.subtitles_offset_s + (question.subtitles_offset_s or 0)
        return self._read_subtitles(question.subtitles, offset_s, file_stamp(question.subtitles))

    @cached_property
    def _embedded(self) -> list[Subtitle]:
        return subtitles_of(self.footage, self._config)


def file_stamp(path: Path) -> tuple[int, int] | None:
    """Changes when the file does, so that what is held in memory about it is dropped."""
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None
