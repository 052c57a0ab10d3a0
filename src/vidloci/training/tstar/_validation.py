"""Judge a head by the whole search on held-out videos."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from vidloci.core import ModelCallError, Query, log
from vidloci.data import Example
from vidloci.evaluation import bootstrap_interval, hit_at_k, interval, nearest_iou
from vidloci.models import Prompt
from vidloci.qa import question_text, timeline
from vidloci.search import Scorer, SearchResult
from vidloci.training.tstar._rewards import Reward
from vidloci.training.tstar._sharding import HeadSearches

Measures = dict[str, dict[str, float]]
"""By question and then by name. All but the reward are in percent."""


class Validation:
    """`posed` has each held-out question as the reader is asked it, if rewards teach the head."""

    def __init__(
        self, searches: HeadSearches, reward: Reward | None, posed: Mapping[str, Example], finds_bounds: bool
    ) -> None:
        self._searches = searches
        self._config = searches.config
        self._reward = reward
        self._posed = posed
        self._finds_bounds = finds_bounds

    def measure(self, examples: Sequence[Example], scorer: Scorer) -> Measures:
        found = {example: self._searches.search(example, scorer) for example in examples}
        measures = {example.id: self._against_spans(example, result) for example, result in found.items()}
        for name, values in {"accuracy": self._accuracies(found), "reward": self._rewards(found)}.items():
            for key, value in values.items():
                measures[key][name] = value
        return measures

    def _against_spans(self, example: Example, found: SearchResult) -> dict[str, float]:
        if not (spans := example.labels.spans):
            return {}
        times_s = [frame.time_s for frame in found.frames]
        measures = {f"hit@{k}": 100.0 * hit_at_k(times_s, spans, k) for k in (1, self._config.search.k)}
        if self._finds_bounds:
            measures["moment_iou"] = 100 * nearest_iou(
                (found.moments[0].start_s, found.moments[0].end_s), spans
            )
        return measures

    def _accuracies(self, found: Mapping[Example, SearchResult]) -> dict[str, float]:
        """Ask the questions that have no spans, since only the reader can judge their frames."""
        posed = {self._posed.get(each.id, each): result for each, result in found.items()}
        asked = [each for each in posed if each.request.options and not each.labels.spans]
        if not asked:
            return {}
        calls = [(self._prompt(each, posed[each]), each.request.options) for each in asked]
        accuracies = {}
        for example, reply in zip(asked, self._searches.models.reader.choose_many(calls), strict=True):
            if isinstance(reply, ModelCallError):
                log.warning("Validation question %s failed, and counts as a miss: %s", example.id, reply)
                accuracies[example.id] = 0.0
            else:
                accuracies[example.id] = 100.0 * (reply.choice == example.labels.answer)
        return accuracies

    def _rewards(self, found: Mapping[Example, SearchResult]) -> dict[str, float]:
        """Reward each search's first frames, as a draw is rewarded in training."""
        samples = []
        for example, result in found.items():
            if example.id in self._posed:
                times_s = np.array([frame.time_s for frame in result.frames[: self._config.train.picks]])
                query = Query(example.request.question, result.targets, result.cues)
                samples.append(self._searches.sample(self._posed[example.id], query, times_s, {}))
        if not (samples and self._reward):
            return {}
        earned = self._reward(samples, [np.arange(len(each.cells))[None] for each in samples])
        return {
            sample.id: float(each[0])
            for sample, each in zip(samples, earned, strict=True)
            if not np.isnan(each[0])
        }

    def _prompt(self, example: Example, found: SearchResult) -> Prompt:
        request = example.request
        reader = self._config.reader
        video = self._searches.recording(request).video
        frames = video.frames_at(sorted(frame.time_s for frame in found.frames), reader.max_side)
        return [*timeline(frames), question_text(request.question, request.options, reader.prompt)]


def summary(measures: Measures) -> dict[str, float]:
    """Give each measure's mean and the ends of its 95% interval, over the questions that have it."""
    metrics: dict[str, float] = {}
    for name in dict.fromkeys(name for each in measures.values() for name in each):
        values = np.array([each[name] for each in measures.values() if name in each])
        low, high = (
            bootstrap_interval(values) if name == "reward" else interval(name, (values / 100).tolist())
        )
        metrics |= {name: float(values.mean()), f"{name}_low": low, f"{name}_high": high}
    return metrics | {"questions": len(measures)}


def scores(measures: Measures) -> dict[str, float]:
    """Give each question's score: the mean of hit@1 and hit@K, or else whether it was answered rightly."""
    counted = {
        key: [value for name, value in each.items() if name.startswith(("hit@", "accuracy"))]
        for key, each in measures.items()
    }
    return {key: fmean(values) for key, values in counted.items() if values}
