"""Put a chat completion's request to OpenAI's Responses API, through which alone some models take tools."""

from typing import Any, TypeAlias

from pydantic import BaseModel

from vidloci.models._completion import Completion, ContentPart

Json: TypeAlias = dict[str, Any]


class _Output(BaseModel):
    type: str
    content: list[ContentPart] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None


class _Usage(BaseModel):
    input_tokens: int | None = None


class _Response(BaseModel):
    output: list[_Output]
    model: str | None = None
    status: str | None = None
    usage: _Usage | None = None


def as_responses_request(model: str, messages: list[Json], tools: list[Json], max_tokens: int) -> Json:
    return {
        "model": model,
        "input": [item for message in messages for item in _items(message)],
        "tools": [{"type": "function", "strict": False} | tool["function"] for tool in tools],
        "max_output_tokens": max_tokens,
        "store": False,  # OpenAI would otherwise keep the frames
    }


def as_completion(content: bytes) -> Completion:
    response = _Response.model_validate_json(content)
    said = (
        part.text or "" for each in response.output if each.type == "message" for part in each.content or ()
    )
    calls = [
        {"id": each.call_id, "function": {"name": each.name, "arguments": each.arguments}}
        for each in response.output
        if each.type == "function_call"
    ]
    message = {"content": "".join(said), "tool_calls": calls}
    choice = {"message": message, "finish_reason": "length" if response.status == "incomplete" else "stop"}
    usage = {"prompt_tokens": response.usage and response.usage.input_tokens}
    return Completion.model_validate({"choices": [choice], "model": response.model, "usage": usage})


def _items(message: Json) -> list[Json]:
    content = message["content"]
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}]
    said = {
        "role": message["role"],
        "content": content if isinstance(content, str) else list(map(_part, content)),
    }
    calls = [
        {"type": "function_call", "call_id": call["id"]} | call["function"]
        for call in message.get("tool_calls", ())
    ]
    return [said, *calls] if content else calls


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
