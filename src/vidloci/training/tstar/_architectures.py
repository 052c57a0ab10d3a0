"""The two heads behind one protocol: how each scores, what shards keep for it, and how it is optimised."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from vidloci.core import Config, Floats, Query
from vidloci.models import Models
from vidloci.search import (
    CELL_RECIPE,
    MOMENT_RECIPE,
    CellFeatures,
    Cells,
    CellScorer,
    Head,
    MomentScorer,
    Network,
    Scorer,
    Timelines,
)
from vidloci.training.tstar._samples import Sample

Rounds = Sequence[tuple[Query, Cells]]
Observation = tuple[Query, Floats, dict[str, Any]]
"""What was looked for, the times of a round's cells, and what the head read, as fields of a `Sample`."""


class Architecture(Protocol):
    sees_timeline: bool
    """Whether it reads the whole video. Only then can it learn bounds, or be a researcher's own module."""

    def scorer(self, head: Head, network: Network) -> Scorer: ...

    def observations(self, rounds: Rounds) -> Iterator[Observation]: ...

    def network(self, samples: Sequence[Sample]) -> Any:
        """Make an untrained torch module, with its scales set from the samples."""

    def optimizer(self, network: Any, adapter: Any) -> Any: ...


class CellArchitecture:
    """The paper's head, which scores each cell of a grid alone."""

    sees_timeline = False

    def __init__(self, config: Config, models: Models, uses_index: bool) -> None:
        self._config = config
        self._models = models
        self._features = CellFeatures(config.data.features, models.encoder, lambda: models.detector)
        self._scores_index = uses_index and config.data.features == "index"

    def scorer(self, head: Head, network: Network) -> Scorer:
        return CellScorer(self._config, self._models, head, self._features)

    def observations(self, rounds: Rounds) -> Iterator[Observation]:
        for query, cells in rounds:
            if len(cells.times_s) < 2:
                continue  # There is nothing to choose between.
            views = [self._features.of_cells(query, cells)]
            if self._scores_index:
                nearest = np.abs(cells.index.times_s - cells.times_s[:, None]).argmin(1)
                views.append(self._features.of_index(query, cells.index)[nearest])
            yield query, cells.times_s, {"features": np.stack(views)}

    def network(self, samples: Sequence[Sample]) -> Any:
        from vidloci.training.tstar._networks import CellNetwork

        return CellNetwork(samples, self._config.train)

    def optimizer(self, network: Any, adapter: Any) -> Any:
        from vidloci.training.tstar._networks import cell_optimizer

        return cell_optimizer(network, adapter, self._config.train)


class MomentArchitecture:
    """The head that reads a video's whole timeline, and also finds where moments end."""

    sees_timeline = True

    def __init__(self, config: Config, models: Models, uses_index: bool) -> None:
        self._config = config
        self._models = models
        self._timelines = Timelines(models.encoder)

    def scorer(self, head: Head, network: Network) -> Scorer:
        return MomentScorer(self._config, self._models, head, network, self._timelines)

    def observations(self, rounds: Rounds) -> Iterator[Observation]:
        timelines = {}
        for query, cells in rounds:
            if query not in timelines:
                timelines[query] = self._timelines.of_index(query, cells.index)
                yield query, np.empty(0), {"timeline": timelines[query]}
            timelines[query] = self._timelines.with_frames(timelines[query], cells.times_s, cells.embeddings)
            yield query, cells.times_s, {"timeline": timelines[query]}

    def network(self, samples: Sequence[Sample]) -> Any:
        from vidloci.training.tstar._networks import MomentNetwork

        return MomentNetwork(samples, self._config.train)

    def optimizer(self, network: Any, adapter: Any) -> Any:
        from vidloci.training.tstar._networks import moment_optimizer

        return moment_optimizer(network, self._config.train)


ARCHITECTURES: dict[int, Callable[[Config, Models, bool], Architecture]] = {
    CELL_RECIPE: CellArchitecture,
    MOMENT_RECIPE: MomentArchitecture,
}
