"""A conversation in which a model on an OpenAI-compatible server calls tools."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from vidloci.models._reader import Prompt, Reply

if TYPE_CHECKING:
    from vidloci.models._reader_openai import OpenAiReader


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, so they may not be JSON."""


class Conversation:
    def __init__(self, reader: "OpenAiReader") -> None:
        self._reader = reader
        self._messages: list[dict[str, Any]] = []

    def instruct(self, instructions: str) -> None:
        self._messages.append({"role": "system", "content": instructions})

    def tell(self, prompt: Prompt) -> None:
        self._messages.append({"role": "user", "content": self._reader.content(prompt)})

    def turn(self, tools: Sequence[ToolSpec]) -> tuple[Reply, list[ToolCall]]:
        offered = [{"type": "function", "function": asdict(tool)} for tool in tools]
        reply, message = self._reader.converse(self._messages, offered)
        written = message.get("tool_calls") or []
        calls = [_read(each, f"call_{len(self._messages)}_{place}") for place, each in enumerate(written)]
        # Some servers want their own fields back, such as a signature of the model's thoughts.
        kept = {"role": "assistant", "content": reply.text, **message}
        if calls:
            kept["tool_calls"] = [each | _echo(call) for each, call in zip(written, calls, strict=True)]
        self._messages.append(kept)
        return reply, calls

    def give_results(self, results: Sequence[tuple[ToolCall, Prompt]], reminder: str) -> None:
        # A tool's message cannot hold pictures, so they follow in one from the user.
        with_pictures: list[Any] = []
        for call, parts in results:
            texts = [part for part in parts if isinstance(part, str)]
            if len(texts) < len(parts):
                with_pictures += parts
                texts = ["The frames follow."]
            self._messages.append({"role": "tool", "tool_call_id": call.id, "content": "\n".join(texts)})
        self.tell([*with_pictures, reminder])


def _read(call: dict[str, Any], spare_id: str) -> ToolCall:
    function = call.get("function") or {}
    arguments = function.get("arguments") or ""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(call.get("id") or spare_id, str(function.get("name")), text)


def _echo(call: ToolCall) -> dict[str, Any]:
    """Servers refuse a conversation that holds arguments which are not JSON, even their own model's."""
    try:
        is_object = isinstance(json.loads(call.arguments), dict)
    except ValueError:
        is_object = False
    function = {"name": call.name, "arguments": call.arguments if is_object else "{}"}
    return {"id": call.id, "type": "function", "function": function}
