"""The sentence encoder, converted once to run on a CPU without torch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from vidloci.core import Floats, usable_cores
from vidloci.models._ctranslate import open_in_ctranslate

_MOST_TOKENS = 128
_BATCH = 16


class SentenceEncoder:
    """A sentence-transformers model of the BERT kind, pooled by the mean."""

    def __init__(self, name: str, device: str) -> None:
        import ctranslate2

        def load(folder: Path) -> Any:
            network = ctranslate2.Encoder(str(folder), compute_type="int8", intra_threads=usable_cores())
            return network, Splitter(json.loads((folder / "tokenizer.json").read_bytes()))

        self._network, self._splitter = open_in_ctranslate(name, ["tokenizer.json"], load)

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return a unit vector for each text."""
        rows = self._splitter.split(texts)
        means = []
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            states = np.array(self._network.forward_batch(batch).last_hidden_state)
            means += [state[: len(tokens)].mean(0) for state, tokens in zip(states, batch, strict=True)]
        return np.array(means) / np.linalg.norm(means, axis=1, keepdims=True)


class Splitter:
    """Splits texts into tokens, given the content of a tokenizer.json.

    A multilingual Unigram tokenizer takes a second to build, so it gets only the pieces that can occur.
    """

    def __init__(self, described: dict[str, Any]) -> None:
        model = described["model"]
        self._pieces = model["vocab"] if model.get("type") == "Unigram" else []
        if self._pieces:
            described = described | {"model": model | {"vocab": [self._pieces[model["unk_id"]]], "unk_id": 0}}
        self._tokenizer = Tokenizer.from_str(json.dumps(described))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        tokenizer = self._tokenizer
        if self._pieces:
            letters = {"▁", *"".join(map(tokenizer.normalizer.normalize_str, texts))}
            described = json.loads(tokenizer.to_str())
            described["model"]["vocab"] += [piece for piece in self._pieces if letters.issuperset(piece[0])]
            tokenizer = Tokenizer.from_str(json.dumps(described))
        return [tokenizer.encode(text).tokens for text in texts]
