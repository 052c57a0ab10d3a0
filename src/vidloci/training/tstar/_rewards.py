"""Ask the reader how well chosen frames answer a question. Every answer is kept for later runs."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeAlias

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
    track,
)
from vidloci.data import from_jpegs
from vidloci.models import Prompt, Reader, Reply, model_identity
from vidloci.qa import question_text
from vidloci.training.tstar._samples import Sample

Reward: TypeAlias = Callable[[Sequence[Sample], Sequence[Indices]], Sequence[Floats]]
"""Given a batch of samples and, for each, draws x picked cells: what each draw earns."""
_Call = tuple[Sample, tuple[bytes, ...]]
_DESCRIBE = "Describe the video."
_LEAST_BATCH = 64  # of calls, whose answers are saved together
_MOST_FAILURES_IN_A_ROW = 32


class ReaderReward:
    """The reader's score on the picked frames, less its score on uniform ones (T*, eq. 15)."""

    def __init__(self, open_reader: Callable[[], Reader], reader: ReaderConfig, train: TrainConfig) -> None:
        self._open_reader = open_reader
        self._template = reader.prompt
        self._train = train
        identity = model_identity(reader.model), reader.backend, reader.max_side, reader.logprobs
        name = digest("answers", identity, reader.temperature, reader.max_tokens, reader.extra_body)
        self._store = Store("reader", name, label=f"answers, {reader.model}")
        self.calls = 0
        self.failures = 0
        self._failures_in_a_row = 0

    def __call__(self, samples: Sequence[Sample], picks: Sequence[Indices]) -> list[Floats]:
        """Give each draw's reward. One that rests on a failed call is NaN."""
        sets = [
            [self._calls(sample, frames) for frames in (sample.uniform, *_in_time_order(sample, draws))]
            for sample, draws in zip(samples, picks, strict=True)
        ]
        values = self._values({key: call for each in sets for calls in each for key, call in calls.items()})
        scores = [np.array([np.mean([values[key] for key in calls]) for calls in each]) for each in sets]
        return [each[1:] - each[0] for each in scores]

    def prompt(self, sample: Sample, frames: tuple[bytes, ...]) -> Prompt:
        return [*from_jpegs(frames), question_text(sample.question, sample.options, self._template)]

    def _calls(self, sample: Sample, frames: tuple[bytes, ...]) -> dict[str, _Call]:
        """Give the calls whose mean scores a set of frames, by cache key."""
        text = (
            _question_and_answer(sample)
            if self._train.signal == "likelihood"
            else question_text(sample.question, sample.options, self._template)
        )
        shown = [frames] if self._train.reward == "set" else [(frame,) for frame in frames]
        return {digest(text, list(map(xxhash.xxh3_128_hexdigest, each))): (sample, each) for each in shown}

    def _values(self, calls: dict[str, _Call]) -> dict[str, float]:
        saved = self._store.get_many(list(calls))
        # Calls about the same frames go together, since a reader can reuse that start of the prompt.
        missing = sorted((key for key in calls if key not in saved), key=lambda key: calls[key][1])
        if missing:
            reader = self._open_reader()
            size = max(_LEAST_BATCH, 4 * reader.concurrency)
            starts = range(0, len(missing), size)
            for start in track(starts, "Asking the reader", len(starts)):
                saved |= self._ask(reader, {key: calls[key] for key in missing[start : start + size]})
        return {key: self._value(saved[key], calls[key][0]) if key in saved else math.nan for key in calls}

    def _ask(self, reader: Reader, calls: dict[str, _Call]) -> dict[str, bytes]:
        if self._train.signal == "likelihood":
            return self._ask_likelihoods(reader, calls)
        replies = reader.choose_many([(self.prompt(*call), call[0].options) for call in calls.values()])
        answers = {
            key: json.dumps({"choice": reply.choice, "probabilities": reply.probabilities}).encode()
            for key, reply in zip(calls, replies, strict=True)
            if isinstance(reply, Reply) and reply.text
        }
        self._store.put(answers)
        self.calls += len(calls)
        for key, reply in zip(calls, replies, strict=True):
            if key in answers:
                self._failures_in_a_row = 0
            else:
                self._count_failure(reply if isinstance(reply, ModelCallError) else "an empty reply")
        return answers

    def _ask_likelihoods(self, reader: Reader, calls: dict[str, _Call]) -> dict[str, bytes]:
        """Score the answers that follow the same prompt together, which costs far less than one by one."""
        by_prompt: dict[tuple, dict[str, str]] = defaultdict(dict)
        for key, (sample, frames) in calls.items():
            question, answer = _question_and_answer(sample)
            by_prompt[frames, question][key] = answer
        answers: dict[str, bytes] = {}
        for (frames, question), of_key in by_prompt.items():
            found = reader.likelihoods([*from_jpegs(frames), question], list(of_key.values()))
            answers |= {
                key: json.dumps({"likelihood": each}).encode()
                for key, each in zip(of_key, found, strict=True)
            }
        self._store.put(answers)
        self.calls += len(calls)
        return answers

    def _value(self, saved: bytes, sample: Sample) -> float:
        reply = json.loads(saved)
        if self._train.signal == "likelihood":
            return reply["likelihood"]
        if self._train.signal == "probability" and reply["probabilities"]:
            return reply["probabilities"][sample.answer]
        return float(reply["choice"] == sample.answer)

    def _count_failure(self, cause: object) -> None:
        self.failures += 1
        self._failures_in_a_row += 1
        if self._failures_in_a_row == 1:
            log.warning("A reader call failed, so its sample is left out: %s", cause)
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            raise VidlociError(f"the reader keeps failing ({cause}); the same command resumes")


def _question_and_answer(sample: Sample) -> tuple[str, str]:
    """Give the words whose likelihood is the signal. A caption answers a request to describe the video."""
    return (
        (_DESCRIBE, sample.question)
        if sample.answer is None
        else (sample.question, sample.options[sample.answer])
    )


def _in_time_order(sample: Sample, draws: Indices) -> list[tuple[bytes, ...]]:
    return [
        tuple(sample.cells[cell] for cell in sorted(each, key=sample.times_s.__getitem__)) for each in draws
    ]
