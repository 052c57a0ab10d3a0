"""What every reader does: look at pictures and text, then choose an option or write."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from PIL import Image

from vidloci.core import ModelCallError, Pixels
from vidloci.models._replies import without_thoughts

SHRINK = "lower search.k, reader.max_side or qa.context_tokens"
Prompt: TypeAlias = Sequence[str | Pixels]
Call: TypeAlias = tuple[Prompt, Sequence[str]]
"""The arguments of `choose`: a prompt and its options."""


@dataclass(frozen=True)
class Reply:
    text: str
    model: str
    """The model that really answered, as a server names it."""
    prompt_tokens: int
    choice: int | None = None
    """None when text was asked for, or when the reply names no single option."""
    probabilities: tuple[float, ...] | None = None
    cut_off: bool = False
    """Whether the limit on tokens ended the reply, and not the model."""

    @property
    def said(self) -> str:
        """The text without a reasoning model's thoughts."""
        return without_thoughts(self.text)


class Reader(Protocol):
    concurrency: int
    """How many calls are worth making at once."""
    reuses_prompts: bool
    """Whether a prompt that begins as the last one did costs little more."""

    def choose(self, prompt: Prompt, options: Sequence[str]) -> Reply:
        """Pick among options that the prompt has listed by letter."""

    def choose_many(self, calls: Sequence[Call]) -> list[Reply | ModelCallError]:
        """`choose` for each call, in order. A call that fails gives its error, and the others are kept."""

    def write(self, prompt: Prompt, max_tokens: int | None = None, opening: str = "") -> Reply:
        """`opening` is how the reply should begin. A local model is made to, and a server is asked to."""

    def caption(
        self, pictures: Sequence[Pixels], question: str, max_tokens: int, opening: str
    ) -> list[Reply]:
        """`write` about each picture alone, as many at once as is fastest."""


def shrink(pixels: Pixels, max_side: int) -> Image.Image:
    image = Image.fromarray(pixels)
    image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    return image


def base64_jpeg(pixels: Pixels, max_side: int) -> str:
    jpeg = io.BytesIO()
    shrink(pixels, max_side).save(jpeg, "JPEG", quality=90)
    return base64.b64encode(jpeg.getvalue()).decode()
