"""Messages in the form of OpenAI's chat completions."""

import json
import uuid
from collections.abc import Sequence
from typing import Any, TypeAlias

from vidloci.core import Pixels
from vidloci.models import _completion
from vidloci.models._conversation import Message, ToolCall
from vidloci.models._reader import base64_jpeg

Json: TypeAlias = dict[str, Any]


def to_chat(messages: Sequence[Message], max_side: int, alternates_roles: bool) -> list[Json]:
    """With `alternates_roles`, the user never speaks straight after a tool, which Mistral's models refuse."""
    chat: list[Json] = []
    for message in messages:
        if alternates_roles and message.role == "user" and chat and chat[-1]["role"] == "tool":
            chat.append({"role": "assistant", "content": "I have the results."})
        chat.append(_written(message, max_side))
    return chat


def from_chat(message: _completion.Message) -> Message:
    calls = tuple(map(_call, message.tool_calls or ()))
    return Message("assistant", [message.text.strip()], calls, extras=_extras(message))


def _written(message: Message, max_side: int) -> Json:
    if message.role == "user":
        return {"role": "user", "content": [_part(part, max_side) for part in message.parts]}
    written = message.extras | {"role": message.role, "content": message.text}
    if message.call_id:
        written["tool_call_id"] = message.call_id
    if message.calls:
        written["tool_calls"] = list(map(_echo, message.calls))
    return written


def _part(part: str | Pixels, max_side: int) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/jpeg;base64,{base64_jpeg(part, max_side)}"},
    }


def _echo(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.parsed)}
    return call.extras | {"id": call.id, "type": "function", "function": function}


def _call(call: _completion.ToolCall) -> ToolCall:
    function = call.function or {}
    arguments = function.get("arguments") or ""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    spare_id = uuid.uuid4().hex[:9]  # the one length that Mistral takes
    return ToolCall(call.id or spare_id, str(function.get("name")), text, _extras(call))


def _extras(parsed: _completion.Message | _completion.ToolCall) -> Json:
    return {name: value for name, value in (parsed.model_extra or {}).items() if value is not None}
