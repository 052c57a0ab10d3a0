"""Read a server's refusal: what to do differently, or else what to tell the user."""

import re
from dataclasses import dataclass
from typing import Any, Self

import openai

from vidloci.core import ModelCallError, ModelRefused, PromptTooLarge, VidlociError
from vidloci.models._conversation import NoTools
from vidloci.models._reader import LONGER_CONTEXT, SHRINK

_TOO_LARGE = (
    "context|too (?:long|large|many)|(?:exceed|at most|maximum|limit).*(?:image|token|length)|at most \\d"
)
_NO_TOOLS = r"(?=.*\b(?:tools?|function.call\w*)\b).*(?:support|requires|unknown|unrecognized|unused)"
_BAD_KEY = r"api.key.*(?:not valid|invalid|expired)|(?:valid|invalid|incorrect) api.key"
_MOST_QUOTED = 300
# Each way of asking differently, with the words in which a server calls for it. The first that matches wins.
_WORKAROUNDS = {
    "no_reasoning": "reasoning_effort to .none",
    "responses_api": "v1/responses",
    "no_effort": "reasoning.(?:effort|value)",
    "alternate_roles": "role .user. after role .tool|roles must alternate",
    "no_logprobs": "logprobs|log probabilities",
    "no_temperature": "temperature",
    "max_completion_tokens": "support.*max_completion_tokens",
    "no_schema": "response.format|json.schema|structured output",
}


@dataclass(frozen=True)
class Refusal:
    status: int
    code: str | None
    cause: str

    @classmethod
    def of(cls, error: openai.APIStatusError, key: str | None) -> Self:
        cause = " ".join(_message_in(error.body).split())
        return cls(error.status_code, error.code, cause.replace(key, "***") if key else cause)

    def workaround(self, tried: frozenset[str]) -> str | None:
        if self.status not in (400, 403, 404, 422, 500):
            return None
        asked_for = (name for name, words in _WORKAROUNDS.items() if re.search(words, self.cause, re.I))
        return next((name for name in asked_for if name not in tried), None)

    def error(self, server: str, has_tools: bool = False) -> VidlociError:
        """Give the error to raise. It is a `ModelRefused` if every later call would fail too."""
        if self.cause.startswith("<") and self.status < 500:
            return ModelRefused(f"{server}: it sent a web page; such a server's address usually ends in /v1")
        message = f"{server}: HTTP {self.status}: {re.sub('^<.*', 'a web page', self.cause)[:_MOST_QUOTED]}"
        if has_tools and self._says(_NO_TOOLS):
            need = "the agent needs a model and a server that can call tools, which `vidloci reader` tests"
            return NoTools(f"{message}; {need}")
        size_words = {400: _TOO_LARGE, 413: "", 422: _TOO_LARGE, 429: "too large"}
        if self.status in size_words and self._says(size_words[self.status]):
            return PromptTooLarge(f"{message}; {LONGER_CONTEXT}, or {SHRINK}")
        if self.status == 401 or self._says(_BAD_KEY):
            return ModelRefused(f"{message}; check the key, and the variable that reader.api_key_env names")
        if self.status == 404:
            cure = "check that the address ends in /v1, or choose another model with `vidloci reader`"
            return ModelRefused(f"{message}; {cure}")
        is_barred = self.status in (402, 403) and not self._says("flagged|moderation")
        is_lasting = is_barred or self.code == "insufficient_quota"
        return ModelRefused(message) if is_lasting else ModelCallError(message)

    def _says(self, words: str) -> bool:
        return bool(re.search(words, self.cause, re.I))


def _message_in(body: Any) -> str:
    """Find the words in an error's body. Gemini wraps it in a list."""
    if isinstance(body, list) and body:
        return _message_in(body[0])
    if isinstance(body, dict) and (inner := body.get("message") or body.get("detail") or body.get("error")):
        return _message_in(inner)
    return str(body)
