"""Everyday words for things, places and rooms, and how well a picture's embedding matches each."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

import numpy as np

from vidloci.core import Floats, Store, VidlociError, digest, read_text, track
from vidloci.models import Encoder


@cache
def shipped_words(kind: Literal["things", "places", "rooms"]) -> tuple[str, ...]:
    return tuple(files("vidloci.palace").joinpath(f"words/{kind}.txt").read_text("utf-8").splitlines())


def thing_words(own_file: str | None) -> tuple[str, ...]:
    if own_file is None:
        return shipped_words("things")
    lines = (" ".join(line.lower().split()) for line in read_text(Path(own_file)).split("\n"))
    if len(words := tuple(dict.fromkeys(filter(None, lines)))) < 2:
        raise VidlociError(f"palace.vocabulary={own_file}: list at least two things, one on each line")
    return words


class Matcher:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def logits(self, embeddings: Floats, template: str, words: Sequence[str]) -> Floats:
        """Pictures x words, with each word put in the template's braces."""
        texts = [template.replace("{}", word) for word in words]
        store = Store("models", digest("words", self._encoder.identity), f"words, {self._encoder.model}")
        known = store.get_many(texts)
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            vectors = list(track(self._encoder.embed_texts(missing), "Embedding words", len(missing)))
            store.put(
                fresh := {text: vector.tobytes() for text, vector in zip(missing, vectors, strict=True)}
            )
            known |= fresh
        matrix = np.stack([np.frombuffer(known[text], np.float32) for text in texts])
        return embeddings.astype(np.float32) @ matrix.T * self._encoder.inputs.logit_scale
