"""A folder that a server keeps open: it is indexed in the background, and asked about many times."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from vidloci.core import Config, RebuiltForReader, Request, VidlociError
from vidloci.engine._pipeline import Pipeline
from vidloci.library import Indexer
from vidloci.qa import METHODS

Result = TypeVar("Result")


class ServedFolder:
    """Nothing outside the folder is read. Questions make no tracks, since the indexer does that."""

    def __init__(self, root: Path, config: Config, palaces: Path | None) -> None:
        if config.qa.method not in ("auto", "agent", *METHODS):
            raise VidlociError(
                f"qa.method={config.qa.method}: the papers' baselines are for `ask` and `eval`"
            )
        self._pipelines = RebuiltForReader(
            replace(config, video=replace(config.video, within=str(root))), Pipeline
        )
        if not self.pipeline.searcher.preset.uses_index:
            raise VidlociError(
                f"search.method={config.search.method}: the app needs a search that has an index"
            )
        self.collection = self.pipeline.collection(Request(root, ""), palaces=palaces, on_demand=False)
        assert self.collection.kept_palace
        self.palace = self.collection.kept_palace
        self.indexer = Indexer(
            self.collection, self.palace, lambda: self.pipeline.searcher.load(), self._warm_up
        )

    @property
    def pipeline(self) -> Pipeline:
        """Give the one for the reader that the user has now chosen."""
        return self._pipelines.current

    def run(self, work: Callable[[Pipeline], Result]) -> Result:
        """Do the work while the indexer waits. It begins again if the user chooses another reader."""

        def attempt(pipeline: Pipeline) -> Result:
            self.collection.recordings = pipeline.recordings
            return work(pipeline)

        with self.indexer.giving_way():
            return self._pipelines.run(attempt)

    def _warm_up(self, video: Path) -> None:
        self.pipeline.search(Request(self.collection.root, "a word", recording=video), self.collection)
