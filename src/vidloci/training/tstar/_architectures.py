"""The two heads behind one protocol: how each scores, what shards keep for it, and how it is optimised."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from vidloci.core import Config, Floats, Indices, Query, digest
from vidloci.models import Models, model_identity
from vidloci.search import (
    CHANNELS_RECIPE,
    MOMENT_RECIPE,
    STATISTICS_RECIPE,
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

_RIVALS_SHARE = 0.25  # of the candidates, which are drawn at random from the whole video
Rounds = Sequence[tuple[Query, Cells]]
Seeds = Mapping[Query, Floats]
"""The logits that the head gave the indexed frames before any round."""
Observation = tuple[Query, Floats, dict[str, Any]]
"""The query, the times of the frames to choose among, and what the head read, as fields of a `Sample`."""


class Architecture(Protocol):
    sees_timeline: bool
    """Whether it reads the whole video. Only then can it learn bounds, or be a researcher's own module."""

    def scorer(self, head: Head, network: Network) -> Scorer: ...

    def observations(self, rounds: Rounds, seeds: Seeds) -> Iterator[Observation]: ...

    def network(self, samples: Sequence[Sample], uses_spans: bool) -> Any:
        """Make an untrained torch module, with its scales set from the samples."""

    def optimizer(self, network: Any, adapter: Any) -> Any: ...


class CellArchitecture:
    """The paper's head, which scores each cell of a grid alone."""

    sees_timeline = False

    def __init__(self, recipe: int, config: Config, models: Models, uses_index: bool) -> None:
        self._config = config
        self._models = models
        identity = model_identity(config.detector.model)
        self.features = CellFeatures(
            config.data.features, recipe, models.encoder, lambda: models.detector, identity
        )
        self._scores_index = uses_index and config.data.features == "index"

    def scorer(self, head: Head, network: Network) -> Scorer:
        return CellScorer(self._config, self._models, head, self.features)

    def observations(self, rounds: Rounds, seeds: Seeds) -> Iterator[Observation]:
        for query, cells in rounds:
            if len(cells.times_s) < 2:
                continue  # There is nothing to choose between.
            views = [self.features.of_cells(query, cells)]
            if self._scores_index:
                nearest = np.abs(cells.index.times_s - cells.times_s[:, None]).argmin(1)
                views.append(self.features.of_index(query, cells.index)[nearest])
            kept = _candidates(query, views[0][:, 0], self._config) if cells.is_scan else slice(None)
            yield query, cells.times_s[kept], {"features": np.stack(views)[:, kept]}

    def network(self, samples: Sequence[Sample], uses_spans: bool) -> Any:
        from vidloci.training.tstar._networks import CellNetwork

        return CellNetwork(samples, self._config.train)

    def optimizer(self, network: Any, adapter: Any) -> Any:
        from vidloci.training.tstar._networks import cell_optimizer

        return cell_optimizer(network, adapter, self._config.train)


class MomentArchitecture:
    """The heads that read a video's whole timeline."""

    sees_timeline = True

    def __init__(self, config: Config, models: Models, uses_index: bool) -> None:
        self._config = config
        self._models = models
        self._timelines = Timelines(models.encoder)

    def scorer(self, head: Head, network: Network) -> Scorer:
        return MomentScorer(self._config, self._models, head, network, self._timelines)

    def observations(self, rounds: Rounds, seeds: Seeds) -> Iterator[Observation]:
        """Give the search before each round and after the last, with the same frames to choose among."""
        timelines = {}
        candidates_s = {}
        for query, cells in rounds:
            if query not in timelines:
                timelines[query] = self._timelines.of_index(query, cells.index)
                candidates_s[query] = cells.index.times_s[_candidates(query, seeds[query], self._config)]
                yield query, candidates_s[query], {"timeline": timelines[query]}
            timelines[query] = self._timelines.with_frames(timelines[query], cells.times_s, cells.embeddings)
            yield query, candidates_s[query], {"timeline": timelines[query]}

    def network(self, samples: Sequence[Sample], uses_spans: bool) -> Any:
        from vidloci.training.tstar._networks import MomentNetwork, PolicyNetwork

        train = self._config.train
        is_small = train.head == "policy" or (train.head == "auto" and not uses_spans)
        return PolicyNetwork() if is_small else MomentNetwork(samples, train)

    def optimizer(self, network: Any, adapter: Any) -> Any:
        from vidloci.training.tstar._networks import moment_optimizer

        return moment_optimizer(network, self._config.train)


def _candidates(query: Query, logits: Floats, config: Config) -> Indices:
    """Pick the frames that the head likes best, and rivals from anywhere in the video."""
    rivals = round(config.data.candidates * _RIVALS_SHARE)
    best, rest = np.split(np.argsort(-logits, kind="stable"), [config.data.candidates - rivals])
    drawn = np.random.default_rng(int(digest(query.text), 16)).permutation(rest)[:rivals]
    return np.sort(np.concatenate([best, drawn]))


ARCHITECTURES: dict[int, Callable[[Config, Models, bool], Architecture]] = {
    CHANNELS_RECIPE: partial(CellArchitecture, CHANNELS_RECIPE),
    STATISTICS_RECIPE: partial(CellArchitecture, STATISTICS_RECIPE),
    MOMENT_RECIPE: MomentArchitecture,
}
