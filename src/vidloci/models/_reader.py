"""What every reader does: look at pictures and text, then choose an option or write."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from PIL import Image

from vidloci.core import Pixels, ReaderConfig
from vidloci.models._hub import load_pretrained
from vidloci.models._replies import without_thoughts

Prompt: TypeAlias = Sequence[str | Pixels]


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

    def write(self, prompt: Prompt, max_tokens: int | None = None, opening: str = "") -> Reply:
        """`opening` is how the reply should begin. A local model is made to, and a server is asked to."""

    def caption(
        self, pictures: Sequence[Pixels], question: str, max_tokens: int, opening: str
    ) -> list[Reply]:
        """`write` about each picture alone, as many at once as is fastest."""


def open_reader(config: ReaderConfig, device: str) -> Reader:
    if config.backend == "openai":
        from vidloci.models._reader_openai import OpenAiReader

        return OpenAiReader(config)
    from transformers import AutoConfig

    from vidloci.models._reader_local import LocalReader
    from vidloci.models._reader_text import Blip2Reader, TextReader, sees_pictures

    described = load_pretrained(AutoConfig.from_pretrained, config.model)
    if described.model_type == "blip-2":
        return Blip2Reader(config, device)
    return (LocalReader if sees_pictures(described) else TextReader)(config, device)


def shrink(pixels: Pixels, max_side: int) -> Image.Image:
    image = Image.fromarray(pixels)
    image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    return image
