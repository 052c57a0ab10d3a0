"""Prepare an encoder's inputs without importing transformers, which takes seconds."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from PIL import Image, ImageOps
from tokenizers import Tokenizer

from vidloci.core import Pixels

Tower = Literal["text", "vision", "merged"]


@dataclass(frozen=True)
class EncoderInputs:
    side: int
    crop: bool
    mean: list[float]
    std: list[float]
    can_merge: bool
    text_length: int
    pad_token: str
    logit_scale: float
    logit_bias: float
    """With the scale, turns a cosine into the log-odds that a text describes a picture."""
    tokenizer_json: str = field(repr=False)

    def picture(self, pixels: Pixels) -> np.ndarray:
        image, size, method = Image.fromarray(pixels), (self.side, self.side), Image.Resampling.BICUBIC
        image = ImageOps.fit(image, size, method) if self.crop else image.resize(size, method)
        scaled = (np.asarray(image, np.float32) / 255 - np.array(self.mean, "f")) / np.array(self.std, "f")
        return np.ascontiguousarray(scaled.transpose(2, 0, 1))

    def text(self, text: str) -> np.ndarray:
        # SigLIP 2 was trained on lower case, and its tokenizer does not see to that as the others do.
        text = text.lower().encode(errors="replace").decode()
        return np.array(self._tokenizer.encode(text).ids, np.int64)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self.tokenizer_json)
        # SigLIP pools the last position, so every text must be padded to the full length.
        tokenizer.enable_padding(pad_id=tokenizer.token_to_id(self.pad_token), length=self.text_length)
        tokenizer.enable_truncation(self.text_length)
        return tokenizer
