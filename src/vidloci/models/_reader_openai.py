"""A reader behind any OpenAI-compatible server."""

import base64
import io
import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import openai

from vidloci.core import (
    ModelCallError,
    ModelRefused,
    Pixels,
    PromptTooLarge,
    ReaderConfig,
    VidlociError,
    first_line,
    log,
    map_ahead,
)
from vidloci.models._reader import Prompt, Reply, shrink
from vidloci.models._replies import CUT_OFF, LETTERS, parse_choice

_MOST_CHARACTERS_PER_TOKEN = 8
_NEW_LIMIT_KEY = "max_completion_tokens"
_SHRINK = "lower search.k, reader.max_side or qa.context_tokens"
_ADVICE = {
    "logprobs": "set reader.logprobs=false",
    "temperature": "set reader.temperature=null",
    "context|too (?:long|large|many)|(?:exceed|at most|maximum|limit).*(?:image|token|length)": _SHRINK,
}


class OpenAiReader:
    reuses_prompts = False

    def __init__(self, config: ReaderConfig) -> None:
        self._config, self.concurrency = config, config.concurrency
        if config.base_url and not re.match(r"https?://", config.base_url):
            raise VidlociError(f"reader.base_url={config.base_url}: must start with http:// or https://")
        # The user's OpenAI key goes to another server only if they name its variable.
        variable = config.api_key_env or (None if config.base_url else "OPENAI_API_KEY")
        if variable and not os.environ.get(variable):
            raise VidlociError(
                f"reader.backend=openai: set {variable}, or reader.base_url for a server of your own"
            )
        # OpenAI has retired `max_tokens`, and some other servers know nothing else.
        self._limit_key = "max_tokens" if config.base_url else _NEW_LIMIT_KEY
        self._client = openai.OpenAI(
            base_url=config.base_url,
            api_key=os.environ[variable] if variable else "unused",
            timeout=config.timeout_s,
            max_retries=config.retries,
        )

    def choose(self, prompt: Prompt, options: Sequence[str]) -> Reply:
        asked = {"logprobs": True, "top_logprobs": 20} if self._config.logprobs else {}
        reply, served = self._call(prompt, self._config.max_tokens, asked)
        if served.finish_reason == "length":
            reply = replace(reply, text=reply.text + CUT_OFF)
        if (choice := parse_choice(reply.text, options)) is None and served.finish_reason == "length":
            log.warning("A reply ran out of tokens before it chose; raise reader.max_tokens")
        first_token: Any = next(iter((served.logprobs and served.logprobs.content) or []), None)
        probabilities = _letter_probabilities(first_token, len(options))
        # The first token says nothing of the choice in a reply such as "A cat is there, so C".
        if (
            probabilities
            and choice is not None
            and probabilities[choice] > 0
            and first_token.token.strip() == LETTERS[choice]
        ):
            return replace(reply, choice=probabilities.index(max(probabilities)), probabilities=probabilities)
        return replace(reply, choice=choice)

    def write(self, prompt: Prompt, max_tokens: int | None = None, opening: str = "") -> Reply:
        prompt = [*prompt, f'\nWrite one short sentence that begins "{opening}".'] if opening else prompt
        # A reasoning model spends tokens before it writes, so a caller's short limit would leave no text.
        reply, served = self._call(prompt, max(max_tokens or 0, self._config.max_tokens), {})
        if not reply.said and served.finish_reason == "length":
            log.warning("A reply ran out of tokens before any text; raise reader.max_tokens")
        return reply

    def caption(
        self, pictures: Sequence[Pixels], question: str, max_tokens: int, opening: str
    ) -> list[Reply]:
        return list(
            map_ahead(lambda p: self.write([p, question], max_tokens, opening), pictures, self.concurrency)
        )

    def _call(self, prompt: Prompt, max_tokens: int, asked: dict[str, Any]) -> tuple[Reply, Any]:
        """The reply, and the server's own account of it."""
        config, limit_key = self._config, self._limit_key
        sent = asked | {limit_key: max_tokens}
        if config.temperature is not None:
            sent["temperature"] = config.temperature
        try:
            response = self._client.chat.completions.create(
                model=config.model,
                messages=[{"role": "user", "content": [self._part(part) for part in prompt]}],
                extra_body=config.extra_body or None,
                **sent,
            )
        except (openai.OpenAIError, ValueError) as error:
            cause = _explain(error)
            if limit_key != _NEW_LIMIT_KEY and re.search(rf"support.*{_NEW_LIMIT_KEY}", cause, re.I):
                self._limit_key = _NEW_LIMIT_KEY  # OpenAI's models behind a gateway
                return self._call(prompt, max_tokens, asked)
            if isinstance(error, openai.AuthenticationError):
                raise ModelRefused(f"{config.model} at {self._client.base_url}: {cause}") from error
            kind = PromptTooLarge if cause.endswith(_SHRINK) else ModelCallError
            raise kind(f"{config.model} at {self._client.base_url}: {cause}") from error
        if not getattr(response, "choices", None) or response.choices[0].message is None:
            raise ModelCallError(
                f"{config.model} at {self._client.base_url}: the response is not a chat completion"
            )

        first = response.choices[0]
        used = (response.usage and response.usage.prompt_tokens) or 0
        if 0 < used < sum(len(part) for part in prompt if isinstance(part, str)) / _MOST_CHARACTERS_PER_TOKEN:
            log.warning("The server counted only %d prompt tokens; it may have cut the prompt short", used)
        text = first.message.content or first.message.refusal or ""
        if isinstance(text, list):  # some servers send parts, with a model's thoughts among them
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        return Reply(
            text.strip(), response.model or config.model, used, cut_off=first.finish_reason == "length"
        ), first

    def _part(self, part: str | Pixels) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        shrink(part, self._config.max_side).save(jpeg := io.BytesIO(), "JPEG", quality=90)
        url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
        return {"type": "image_url", "image_url": {"url": url}}


def _letter_probabilities(token: Any, count: int) -> tuple[float, ...] | None:
    masses = dict.fromkeys(LETTERS[:count], 0.0)
    for candidate in (token and token.top_logprobs) or []:
        if (letter := candidate.token.strip()) in masses:
            masses[letter] += math.exp(candidate.logprob)
    total = sum(masses.values())
    return tuple(mass / total for mass in masses.values()) if total else None


def _explain(error: Exception) -> str:
    if isinstance(error, openai.APITimeoutError):
        return "no reply in time; raise reader.timeout_s"
    if isinstance(error, openai.APIConnectionError):
        return "cannot connect; check reader.base_url"
    if not isinstance(error, openai.APIStatusError):
        return first_line(error)
    body = error.body
    cause = " ".join(
        str(body.get("message") or body.get("detail") or body if isinstance(body, dict) else body).split()
    )
    advice = [hint for words, hint in _ADVICE.items() if re.search(words, cause, re.I)]
    advice += [_SHRINK] * (error.status_code == 413)
    rejected = error.status_code in (400, 413, 422)
    return f"HTTP {error.status_code}: {cause[:300]}" + (f"; {advice[0]}" if advice and rejected else "")
