"""What every reader does: look at pictures and text, then choose an option or write."""

import base64
import io
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from PIL import Image

from vidloci.core import Floats, ModelCallError, Pixels
from vidloci.models._replies import without_thoughts

SHRINK = "lower search.k, reader.max_side or qa.context_tokens"
LONGER_CONTEXT = "give the model a longer context"
USUAL_CONTEXT_TOKENS = 16_384  # what the agent keeps to where none is known
USUAL_PICTURE_TOKENS = 1100  # a little above the most that was found documented, which is Qwen's in Ollama
LEAST_TOKENS_A_TURN = 2048  # for a model's thoughts, and several calls
ANSWER_OPENING = "Answer:"
_LEAST_LOOP = 12  # tokens. A shorter repeat may be meant, as in "very, very"
OnWords: TypeAlias = Callable[[str], None]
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
    chances: tuple[float, ...] = field(default=(), compare=False)
    """The probability of each token that a local model wrote."""

    @property
    def said(self) -> str:
        """Return the text without a reasoning model's thoughts."""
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

    def write(
        self,
        prompt: Prompt,
        max_tokens: int | None = None,
        opening: str = "",
        on_words: OnWords | None = None,
        schema: dict[str, Any] | None = None,
    ) -> Reply:
        """`opening` is how the reply should begin. A local model is made to, and a server is asked to.

        A local model gives `on_words` each piece as it comes. A server that can is held to the `schema`.
        """

    def caption(
        self, pictures: Sequence[Pixels], question: str, max_tokens: int, opening: str
    ) -> list[Reply]:
        """`write` about each picture alone, as many at once as is fastest."""

    def likelihoods(self, prompt: Prompt, answers: Sequence[str]) -> list[float]:
        """Return each answer's mean log-probability for a token, if it were the reply to the prompt."""


class Draft:
    """A reply as a local model writes it, token by token. It ends where it starts to go round in a loop."""

    def __init__(
        self, decode: Callable[[list[int]], str], end_ids: Collection[int], on_words: OnWords | None = None
    ) -> None:
        self._decode = decode
        self._end_ids = end_ids
        self._on_words = on_words
        self._tokens: list[int] = []
        self._chances: list[float] = []
        self._passed_on = ""
        self.has_ended = False

    def goes_on_after(self, chances: Floats) -> bool:
        """Given the probability of each token of the vocabulary, it takes the likeliest."""
        token = int(chances.argmax())
        self.has_ended = self.has_ended or token in self._end_ids
        if self.has_ended:
            return False
        self._tokens.append(token)
        self._chances.append(float(chances[token]))
        if repeated := _repeated(self._tokens):
            del self._tokens[-repeated:], self._chances[-repeated:]
            self.has_ended = True
        elif self._on_words:
            text = self._decode(self._tokens).lstrip().rstrip("\ufffd")  # a character may take two tokens
            self._on_words(text[len(self._passed_on) :])
            self._passed_on = text
        return not self.has_ended

    def reply(self, model: str, prompt_tokens: int) -> Reply:
        text = self._decode(self._tokens).strip()
        return Reply(text, model, prompt_tokens, cut_off=not self.has_ended, chances=tuple(self._chances))


def _repeated(tokens: list[int]) -> int:
    """Return how many of the last tokens only repeat those before them, if they are enough to be a loop."""
    for period in range(1, len(tokens) // 2 + 1):
        count = -(-_LEAST_LOOP // period) * period
        if tokens[-count:] == tokens[-count - period : -period] and len(tokens) >= count + period:
            return count
    return 0


def escape_special_tokens(text: str, control_tokens: Iterable[str]) -> str:
    """Break up control tokens, so that a question about "<image>" stays text."""
    for token in control_tokens:
        if len(token) > 1:
            text = text.replace(token, f"{token[0]} {token[1:]}")
    return text


def object_schema(**fields: dict[str, Any]) -> dict[str, Any]:
    """Make a schema in OpenAI's strict form: every field is required, and no other is allowed."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def with_opening(chat: str, opening: str) -> str:
    return chat + opening if chat[-1].isspace() or not opening else f"{chat} {opening}"


def shrink(pixels: Pixels, max_side: int) -> Image.Image:
    image = Image.fromarray(pixels)
    image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    return image


def base64_jpeg(pixels: Pixels, max_side: int) -> str:
    jpeg = io.BytesIO()
    shrink(pixels, max_side).save(jpeg, "JPEG", quality=90)
    return base64.b64encode(jpeg.getvalue()).decode()
