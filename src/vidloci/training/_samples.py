"""Record the grids of a real search, so that a head trains on what it will see."""

from collections.abc import Iterator

import numpy as np

from vidloci.core import Cost, Floats, Query, sigmoid
from vidloci.data import Example, Sample, to_jpeg
from vidloci.engine import Engine
from vidloci.search import CellFeatures, Cells, Scorer


class _Recorder(Scorer):
    """Scores as an untrained head would."""

    def __init__(self, engine: Engine, features: CellFeatures) -> None:
        super().__init__(engine.config, engine.models)
        self._features = features
        self.scores_index = features.kind == "index" and engine.searcher.recipe.uses_index
        self.grids: list[tuple[Query, Floats, Floats]] = []

    def score(self, query: Query, cells: Cells) -> Floats:
        features = self._features.of_cells(query, cells)
        self.grids.append((query, cells.times_s, features))
        return sigmoid(features[:, 0].astype(float))


def record_samples(
    searched: Example, posed: Example, engine: Engine, features: CellFeatures
) -> Iterator[Sample]:
    """`searched` guides the search and `posed` is put to the reader. They differ only for captions."""
    config = engine.config
    recorder = _Recorder(engine, features)
    recording = engine.recording(searched.request)
    engine.searcher.search(
        engine.plan(searched.request_for(config.grounding), Cost()).grounding, recording, scorer=recorder
    )

    def jpegs(times_s: Floats) -> tuple[bytes, ...]:
        return tuple(
            to_jpeg(frame.pixels) for frame in recording.video.frames_at(times_s, config.reader.max_side)
        )

    uniform = jpegs(recording.video.spread(config.train.picks))
    for query, times_s, seen in recorder.grids:
        if len(times_s) < 2:
            continue  # there is nothing to choose between
        views = [seen]
        if recorder.scores_index:
            index = recording.index(engine.searcher.recipe.index, Cost())
            nearest = np.abs(index.times_s - times_s[:, None]).argmin(1)
            views.append(features.of_index(query, index)[nearest])
        assert isinstance(posed.labels.answer, int)
        yield Sample(
            id=posed.id,
            question=posed.request.question,
            options=posed.request.options,
            answer=posed.labels.answer,
            targets=query.targets,
            cues=query.cues,
            times_s=tuple(times_s.tolist()),
            evidence=tuple(map(searched.labels.is_evidence, times_s.tolist()))
            if searched.labels.spans
            else None,
            features=np.stack(views),
            cells=jpegs(times_s),
            uniform=uniform,
        )
