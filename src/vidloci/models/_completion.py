"""The parts of a server's chat completion that vidloci reads. A reply of any other shape is refused."""

from typing import Any

from pydantic import BaseModel, Field


class Candidate(BaseModel):
    token: str
    logprob: float | None = Field(None, lt=1)
    """JSON has no minus infinity, so some servers send null for a token that has no chance."""


class Token(BaseModel):
    token: str
    top_logprobs: list[Candidate] | None = None


class Logprobs(BaseModel):
    content: list[Token] | None = None


class ContentPart(BaseModel, extra="allow"):
    type: str = ""
    text: str | None = None


class ToolCall(BaseModel, extra="allow", coerce_numbers_to_str=True):
    id: str | None = None
    function: dict[str, Any] | None = None


class Message(BaseModel, extra="allow"):
    content: str | list[ContentPart] | None = None
    refusal: str | None = None
    tool_calls: list[ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):  # some servers send parts, with a model's thoughts among them
            return "".join(part.text or "" for part in self.content if part.type == "text")
        return self.content or self.refusal or ""


class Choice(BaseModel):
    message: Message
    finish_reason: str | None = None
    logprobs: Logprobs | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None


class Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    model: str | None = None
    usage: Usage | None = None
    system_fingerprint: str | None = None
