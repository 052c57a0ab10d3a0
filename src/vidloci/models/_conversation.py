"""A conversation in which a reader calls tools, kept within the reader's context."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Protocol, runtime_checkable

from vidloci.core import ModelRefused, PromptTooLarge
from vidloci.models._reader import LONGER_CONTEXT, Prompt, Reader, Reply

_CHARACTERS_PER_TOKEN = 3
_TOKENS_A_MESSAGE = 10  # for its role and its markers
_TOKENS_A_RESULT = 600  # about those of a search, beside its picture
_REPLY_SHARE = 1 / 8  # of the context
_PICTURE_REMOVED = "[A picture was removed to make room.]"
_RESULT_REMOVED = "[This was removed to make room.]"
_MOST_UNDERCOUNT = 3.0  # Any more is a template's fixed preamble, which does not grow with the prompt.
_AFTER_REFUSAL = 0.7  # the share of a refused prompt that is tried next


class NoTools(ModelRefused):
    """The model or its server cannot call tools."""


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""

    def to_json(self) -> dict[str, Any]:
        return {"type": "function", "function": asdict(self)}


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, so they may not be JSON."""
    extras: dict[str, Any] = field(default_factory=dict)
    """A server's own fields, which it wants back, such as a signature of the model's thoughts."""

    @property
    def parsed(self) -> dict[str, Any]:
        """Give the arguments, or none if they are broken. Servers refuse to be sent broken ones again."""
        try:
            parsed = json.loads(self.arguments)
        except ValueError:
            return {}
        return parsed if isinstance(parsed, dict) else {}


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    parts: Prompt
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    """For a tool's result, the call that it answers."""
    extras: dict[str, Any] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def pictures(self) -> int:
        return sum(not isinstance(part, str) for part in self.parts)


@runtime_checkable
class ToolCaller(Protocol):
    """A reader that can call tools."""

    @property
    def context_tokens(self) -> int: ...

    @property
    def picture_tokens(self) -> int: ...

    def converse(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> tuple[Reply, Message]:
        """Give the next turn, as a reply and as a message."""


class Conversation:
    """When the context is full, the oldest pictures go, and then the oldest words. The question stays."""

    def __init__(self, reader: Reader, instructions: str, question: Prompt) -> None:
        if not isinstance(reader, ToolCaller):
            raise NoTools("the small reader cannot call tools; `vidloci reader` chooses one that can")
        self._reader = reader
        self._opening = [Message("system", [instructions]), Message("user", question)]
        self._earlier: list[Message] = []
        self._newest: list[Message] = []
        """The reader's last turn, and the results that it has not yet seen."""
        self.has_forgotten = False
        self._tool_tokens = 0.0
        self._scale = 1.0
        """By how much the reader's own count of tokens exceeds our estimate."""

    def turn(self, tools: Sequence[ToolSpec]) -> tuple[Reply, tuple[ToolCall, ...]]:
        self._tool_tokens = len(json.dumps([tool.to_json() for tool in tools])) / _CHARACTERS_PER_TOKEN
        reply, message = self._converse(tools)
        undercount = reply.prompt_tokens / self._estimate(self._messages)
        self._scale = max(self._scale, min(undercount, _MOST_UNDERCOUNT))
        self._earlier += self._newest
        self._newest = [message]
        return reply, message.calls

    def has_room_for(self, results: Sequence[Prompt]) -> bool:
        """Tell whether these would fit, once all that is older has made way."""
        added = [Message("tool", parts) for parts in results]
        return self._fits([*self._opening, *map(_emptied, self._earlier), *self._newest, *added])

    def give_results(self, results: Sequence[tuple[ToolCall, Prompt]], reminder: str) -> None:
        # Few servers take pictures in a tool's message, so they follow in one from the user.
        pictured: list[Any] = []
        for call, parts in results:
            message = Message("tool", parts, call_id=call.id)
            if message.pictures:
                pictured += parts
                message = replace(message, parts=["The result follows, with its pictures."])
            self._newest.append(message)
        self._newest.append(Message("user", [*pictured, reminder]))

    @property
    def _messages(self) -> list[Message]:
        return [*self._opening, *self._earlier, *self._newest]

    def _converse(self, tools: Sequence[ToolSpec]) -> tuple[Reply, Message]:
        while True:
            self._make_room()
            try:
                return self._reader.converse(self._messages, tools)
            except PromptTooLarge:
                if all(_is_empty(message) for message in self._earlier):
                    raise
                # The context is shorter than was known.
                self._scale = self._room / (_AFTER_REFUSAL * self._estimate(self._messages))

    def _make_room(self) -> None:
        for shorten in (_without_pictures, _emptied):
            for place, message in enumerate(self._earlier):
                if not self._fits(self._messages):
                    self._earlier[place] = shorten(message)
                    self.has_forgotten = True
        one_result = self._reader.picture_tokens + _TOKENS_A_RESULT
        if self._scale * (self._estimate(self._opening) + one_result) > self._room:
            raise PromptTooLarge(
                f"the reader's context of {self._reader.context_tokens} tokens cannot hold the question, the "
                f"tools and one result; {LONGER_CONTEXT}, which in Ollama is OLLAMA_CONTEXT_LENGTH"
            )

    @property
    def _room(self) -> float:
        return (1 - _REPLY_SHARE) * self._reader.context_tokens

    def _fits(self, messages: Sequence[Message]) -> bool:
        return self._scale * self._estimate(messages) <= self._room

    def _estimate(self, messages: Sequence[Message]) -> float:
        texts = "".join(each.text + "".join(call.arguments for call in each.calls) for each in messages)
        # Outside ASCII a character is often a whole token, and it takes about three bytes.
        words = len(texts.encode(errors="replace")) / _CHARACTERS_PER_TOKEN
        pictures = sum(each.pictures for each in messages) * self._reader.picture_tokens
        return self._tool_tokens + words + pictures + _TOKENS_A_MESSAGE * len(messages)


def _without_pictures(message: Message) -> Message:
    return replace(
        message, parts=[part if isinstance(part, str) else _PICTURE_REMOVED for part in message.parts]
    )


def _emptied(message: Message) -> Message:
    return message if _is_empty(message) else replace(message, parts=[_RESULT_REMOVED])


def _is_empty(message: Message) -> bool:
    """The reader's own words are its notes of what it saw, so they are kept."""
    return message.role == "assistant" or (not message.pictures and len(message.text) <= len(_RESULT_REMOVED))
