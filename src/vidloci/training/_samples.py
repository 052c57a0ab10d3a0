"""Record the grids of a real search, so that a head trains on what it will see."""

from collections.abc import Iterator

import numpy as np

from vidloci.core import Config, Cost, Floats, Question, sigmoid
from vidloci.data import Sample, to_jpeg
from vidloci.index._index import Index
from vidloci.search._cells import Cells
from vidloci.search._features import CellFeatures
from vidloci.search._query import Query
from vidloci.search._searcher import Searcher


class _Recorder:
    """Scores as an untrained head would."""

    def __init__(self, features: CellFeatures) -> None:
        self._features = features
        self.grids: list[tuple[Query, Floats, Floats]] = []

    def score(self, query: Query, cells: Cells) -> Floats:
        features = self._features.of_cells(query, cells)
        self.grids.append((query, cells.times_s, features))
        return sigmoid(features[:, 0].astype(float))


class _IndexRecorder(_Recorder):
    def index_logits(self, query: Query, index: Index) -> Floats:
        return self._features.of_index(query, index)[:, 0].astype(float)


def record_samples(
    searched: Question, posed: Question, searcher: Searcher, features: CellFeatures, config: Config
) -> Iterator[Sample]:
    """`searched` guides the search and `posed` is put to the reader. They differ only for captions."""
    seeds_index = features.kind == "index" and searcher.plan.start == "index"
    recorder = (_IndexRecorder if seeds_index else _Recorder)(features)
    searcher.search(searched, recorder)
    source = searcher.source(searched.video)

    def jpegs(times_s: Floats) -> tuple[bytes, ...]:
        return tuple(
            to_jpeg(frame.pixels) for frame in source.footage.frames_at(times_s, config.reader.max_side)
        )

    uniform = jpegs(source.footage.spread(config.train.picks))
    for query, times_s, seen in recorder.grids:
        if len(times_s) < 2:
            continue  # there is nothing to choose between
        views = [seen]
        if seeds_index:
            index = source.index(Cost())
            nearest = np.abs(index.times_s - times_s[:, None]).argmin(1)
            views.append(features.of_index(query, index)[nearest])
        assert isinstance(posed.answer, int)
        yield Sample(
            id=posed.id,
            question=posed.question,
            options=posed.options,
            answer=posed.answer,
            targets=query.targets,
            cues=query.cues,
            times_s=tuple(times_s.tolist()),
            evidence=tuple(map(searched.is_evidence, times_s.tolist())) if searched.spans else None,
            features=np.stack(views),
            cells=jpegs(times_s),
            uniform=uniform,
        )
