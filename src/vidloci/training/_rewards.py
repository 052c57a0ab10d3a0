"""Ask the reader how well chosen frames answer a question. Every answer is kept for later runs."""

import json
import math
from collections.abc import Callable, Sequence

import numpy as np
import xxhash

from vidloci.core import (
    Floats,
    Indices,
    ModelCallError,
    ReaderConfig,
    Store,
    TrainConfig,
    VidlociError,
    digest,
    log,
    map_unordered,
)
from vidloci.data import Sample, from_jpegs
from vidloci.models import Prompt, Reader, model_identity
from vidloci.qa import question_text

_Call = tuple[Sample, tuple[bytes, ...]]
_MOST_FAILURES_IN_A_ROW = 32


class Rewards:
    def __init__(self, open_reader: Callable[[], Reader], reader: ReaderConfig, train: TrainConfig) -> None:
        self._open_reader, self._template, self._train = open_reader, reader.prompt, train
        identity = model_identity(reader.model), reader.backend, reader.max_side, reader.logprobs
        name = digest("answers", identity, reader.temperature, reader.max_tokens, reader.extra_body)
        self._store = Store("reader", name, label=f"answers, {reader.model}")
        self.calls = self.failures = self._failures_in_a_row = 0

    def __call__(self, samples: Sequence[Sample], picks: Sequence[Indices]) -> list[Floats]:
        """For each row of cells picked from each sample: the reader's score less its score on uniform frames.

        A reward that rests on a failed call is NaN.
        """
        sets = [
            [self._calls(sample, frames) for frames in (sample.uniform, *_in_time_order(sample, rows))]
            for sample, rows in zip(samples, picks, strict=True)
        ]
        values = self._values({key: call for each in sets for calls in each for key, call in calls.items()})
        scores = [np.array([np.mean([values[key] for key in calls]) for calls in each]) for each in sets]
        return [each[1:] - each[0] for each in scores]

    def _calls(self, sample: Sample, frames: tuple[bytes, ...]) -> dict[str, _Call]:
        """The calls whose mean scores a set of frames, by cache key."""
        text = question_text(sample.question, sample.options, self._template)
        shown = [frames] if self._train.reward == "set" else [(frame,) for frame in frames]
        return {digest(text, list(map(xxhash.xxh3_128_hexdigest, each))): (sample, each) for each in shown}

    def _values(self, calls: dict[str, _Call]) -> dict[str, float]:
        saved = self._store.get_many(list(calls))
        # Calls about the same frames go together, since a reader can reuse that start of the prompt.
        if missing := sorted((key for key in calls if key not in saved), key=lambda key: calls[key][1]):
            reader = self._open_reader()
            replies = map_unordered(
                lambda key: (key, self._ask(reader, *calls[key])), missing, reader.concurrency
            )
            for key, reply in replies:
                self.calls += 1
                if isinstance(reply, ModelCallError):
                    self._count_failure(reply)
                else:
                    saved[key], self._failures_in_a_row = reply, 0
                    self._store.put({key: reply})
        return {key: self._value(saved[key], calls[key][0]) if key in saved else math.nan for key in calls}

    def _ask(self, reader: Reader, sample: Sample, frames: tuple[bytes, ...]) -> bytes | ModelCallError:
        prompt: Prompt = [*from_jpegs(frames), question_text(sample.question, sample.options, self._template)]
        try:
            reply = reader.choose(prompt, sample.options)
        except ModelCallError as error:
            return error
        if not reply.text:
            return ModelCallError(f"{reply.model} sent an empty reply")
        return json.dumps({"choice": reply.choice, "probabilities": reply.probabilities}).encode()

    def _value(self, saved: bytes, sample: Sample) -> float:
        reply = json.loads(saved)
        if self._train.signal == "probability" and reply["probabilities"]:
            return reply["probabilities"][sample.answer]
        return float(reply["choice"] == sample.answer)

    def _count_failure(self, error: ModelCallError) -> None:
        self.failures += 1
        self._failures_in_a_row += 1
        if self._failures_in_a_row == 1:
            log.warning("A reader call failed, so its sample is left out: %s", error)
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            raise VidlociError(f"the reader keeps failing ({error}); the same command resumes") from error


def _in_time_order(sample: Sample, rows: Indices) -> list[tuple[bytes, ...]]:
    return [tuple(sample.cells[cell] for cell in sorted(row, key=sample.times_s.__getitem__)) for row in rows]
