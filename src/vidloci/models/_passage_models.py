"""Two small models of English text: one ranks passages for a question, and one finds the answer in one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from vidloci.core import Floats, usable_cores
from vidloci.models._ctranslate import HEADS, open_in_ctranslate

_MOST_TOKENS = 256
_MOST_ANSWER_TOKENS = 15
_BATCH = 16


class _PairModel:
    """A model of the BERT kind that reads a question and a passage together, under one linear layer."""

    def __init__(self, name: str, device: str) -> None:
        self._network, self._tokenizer, self._heads = open_in_ctranslate(name, ["tokenizer.json"], _load)

    def _linear(self, layer: str, inputs: Floats) -> Floats:
        return inputs @ self._heads[f"{layer}.weight"].T + self._heads[f"{layer}.bias"]


class CrossEncoder(_PairModel):
    def relevance(self, question: str, passages: Sequence[str]) -> Floats:
        """Give each passage's log-odds of bearing on the question."""
        pairs = self._tokenizer.encode_batch([(question, passage) for passage in passages])
        logits: list[float] = []
        for start in range(0, len(pairs), _BATCH):
            batch = pairs[start : start + _BATCH]
            types = [pair.type_ids for pair in batch]
            output = self._network.forward_batch([pair.tokens for pair in batch], token_type_ids=types)
            logits += self._linear("classifier", np.array(output.pooler_output))[:, 0].tolist()
        return np.array(logits)


@dataclass(frozen=True)
class Extract:
    """Characters of a passage."""

    start: int
    end: int
    logit: float


class Extractor(_PairModel):
    def extract(self, question: str, passage: str) -> Extract:
        """Give the likeliest answer. There always is one, so only its logit says whether it is any good."""
        pair = self._tokenizer.encode(question, passage)
        states = np.array(self._network.forward_batch([pair.tokens]).last_hidden_state)[0]
        places = np.flatnonzero([sequence == 1 for sequence in pair.sequence_ids])
        starts, ends = self._linear("qa_outputs", states[places]).T
        lengths = places - places[:, None]
        logits = np.where(
            (lengths >= 0) & (lengths < _MOST_ANSWER_TOKENS), (starts[:, None] + ends) / 2, -np.inf
        )
        first, last = np.unravel_index(logits.argmax(), logits.shape)
        start, _ = pair.word_to_chars(pair.word_ids[places[first]], 1)
        _, end = pair.word_to_chars(pair.word_ids[places[last]], 1)
        return Extract(start, end, float(logits.max()))


def _load(folder: Path) -> tuple[Any, Tokenizer, dict[str, Floats]]:
    import ctranslate2

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    network = ctranslate2.Encoder(str(folder), compute_type="int8", intra_threads=usable_cores())
    return network, tokenizer, load_file(folder / HEADS)
