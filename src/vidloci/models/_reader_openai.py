"""A reader behind any OpenAI-compatible server."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, TypeAlias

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
from vidloci.models._reader import SHRINK, Call, OnWords, Prompt, Reply, base64_jpeg
from vidloci.models._replies import CUT_OFF, LETTERS, parse_choice

Json: TypeAlias = dict[str, Any]

_LEAST_TOKENS_A_TURN = 2048  # for a model's thoughts, and several calls
_MOST_CHARACTERS_PER_TOKEN = 8
_LEAST_TOKENS_PER_PICTURE = 32
_OLLAMA_TOKENS_PER_PICTURE = 768  # what it reckons when it trims a prompt, whatever the model uses
_OLLAMA_DEFAULT_CONTEXT = 4096
_TOO_LARGE = "context|too (?:long|large|many)|(?:exceed|at most|maximum|limit).*(?:image|token|length)"
_NO_TOOLS = r"(?=.*\b(?:tools?|function.call\w*)\b).*(?:support|requires|unknown|unrecognized|unused)"
# The fields that a call can do without, by the words with which a server refuses them.
_REFUSALS = {
    "logprobs": "logprobs|log probabilities",
    "temperature": "temperature",
    "max_tokens": "support.*max_completion_tokens",
    "response_format": "response.format|json.schema|structured output",
}


class OpenAiReader:
    reuses_prompts = False

    def __init__(self, config: ReaderConfig) -> None:
        if config.base_url and not re.match(r"https?://", config.base_url):
            raise VidlociError(f"reader.base_url={config.base_url}: must start with http:// or https://")
        # The user's OpenAI key goes to another server only if they name its variable.
        variable = config.api_key_env or (None if config.base_url else "OPENAI_API_KEY")
        if variable and not os.environ.get(variable):
            raise VidlociError(
                f"reader.backend=openai: set {variable}, or reader.base_url for your own server"
            )
        self._config = config
        self.concurrency = config.concurrency
        # OpenAI has retired `max_tokens`, and some other servers know nothing else.
        self._refused = set() if config.base_url else {"max_tokens"}
        self._warn_once = cache(log.warning)
        self._client = openai.OpenAI(
            base_url=config.base_url,
            api_key=os.environ[variable] if variable else "unused",
            timeout=config.timeout_s,
            max_retries=config.retries,
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [_stop_hopeless_retries]}),
        )
        self._name = f"{config.model} at {self._client.base_url}"
        log.info("Frames and questions are sent to %s at %s", config.model, config.destination)

    def choose(self, prompt: Prompt, options: Sequence[str]) -> Reply:
        reply, first_token = self._call(prompt, self._config.max_tokens, self._config.logprobs)
        text = reply.text + CUT_OFF if reply.cut_off else reply.text
        reply = replace(reply, text=text, choice=parse_choice(text, options))
        if reply.choice is None and reply.cut_off:
            log.warning("A reply ran out of tokens before it chose; raise reader.max_tokens")
        # The first token says nothing of the choice in a reply such as "A cat is there, so C".
        if reply.choice is None or not first_token or first_token.token.strip() != LETTERS[reply.choice]:
            return reply
        masses = dict.fromkeys(LETTERS[: len(options)], 0.0)
        for candidate in first_token.top_logprobs or []:
            if (letter := candidate.token.strip()) in masses:
                masses[letter] += math.exp(candidate.logprob)
        if not masses[LETTERS[reply.choice]]:
            return reply
        probabilities = tuple(mass / sum(masses.values()) for mass in masses.values())
        return replace(reply, choice=probabilities.index(max(probabilities)), probabilities=probabilities)

    def choose_many(self, calls: Sequence[Call]) -> list[Reply | ModelCallError]:
        def attempt(call: Call) -> Reply | ModelCallError:
            try:
                return self.choose(*call)
            except ModelCallError as error:
                return error

        return list(map_ahead(attempt, calls, self.concurrency))

    def write(
        self,
        prompt: Prompt,
        max_tokens: int | None = None,
        opening: str = "",
        on_words: OnWords | None = None,
        schema: Json | None = None,
    ) -> Reply:
        prompt = [*prompt, f'\nWrite one short sentence that begins "{opening}".'] if opening else prompt
        # A reasoning model spends tokens before it writes, so a caller's short limit would leave no text.
        reply, _ = self._call(prompt, max(max_tokens or 0, self._config.max_tokens), False, schema)
        if reply.cut_off and not reply.said:
            log.warning("A reply ran out of tokens before any text; raise reader.max_tokens")
        return reply

    def caption(
        self, pictures: Sequence[Pixels], question: str, max_tokens: int, opening: str
    ) -> list[Reply]:
        prompts: list[Prompt] = [[picture, question] for picture in pictures]
        return list(map_ahead(lambda each: self.write(each, max_tokens, opening), prompts, self.concurrency))

    def converse(self, messages: list[Json], tools: list[Json]) -> tuple[Reply, Json]:
        """The next turn of a `Conversation`, and its message as the server sent it."""
        response = self._request(messages, max(self._config.max_tokens, _LEAST_TOKENS_A_TURN), False, tools)
        return self._reply(response), response.choices[0].message.to_dict(exclude_none=True, warnings=False)

    def content(self, prompt: Prompt) -> list[Json]:
        return [self._part(part) for part in prompt]

    def _call(
        self, prompt: Prompt, max_tokens: int, logprobs: bool, schema: Json | None = None
    ) -> tuple[Reply, Any]:
        """The reply, and the server's account of its first token, if it gave one."""
        messages = [{"role": "user", "content": self.content(prompt)}]
        response = self._request(messages, max_tokens, logprobs, schema=schema)
        reply = self._reply(response)
        self._warn_if_trimmed(prompt, reply.prompt_tokens, response.system_fingerprint == "fp_ollama")
        first = response.choices[0]
        tokens = (first.logprobs and first.logprobs.content) or [None]
        return reply, tokens[0]

    def _reply(self, response: Any) -> Reply:
        if not getattr(response, "choices", None) or response.choices[0].message is None:
            raise ModelCallError(f"{self._name}: the response is not a chat completion")
        first = response.choices[0]
        text = first.message.content or first.message.refusal or ""
        if isinstance(text, list):  # some servers send parts, with a model's thoughts among them
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        used = (response.usage and response.usage.prompt_tokens) or 0
        model = response.model or self._config.model
        return Reply(text.strip(), model, used, cut_off=first.finish_reason == "length")

    def _request(
        self,
        messages: list[Json],
        max_tokens: int,
        logprobs: bool,
        tools: Sequence[Json] = (),
        schema: Json | None = None,
    ) -> Any:
        """Leaves out a field that the server has refused, as it may for a reasoning model."""
        limit_field = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        fields: dict[str, Any] = {limit_field: max_tokens}
        if tools:
            fields["tools"] = tools
        if logprobs and "logprobs" not in self._refused:
            fields |= {"logprobs": True, "top_logprobs": 20}
        if self._config.temperature is not None and "temperature" not in self._refused:
            fields["temperature"] = self._config.temperature
        if schema and "response_format" not in self._refused:
            described = {"name": "reply", "strict": True, "schema": schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": described}
        try:
            return self._client.chat.completions.create(
                model=self._config.model,
                messages=messages,
                extra_body=self._config.extra_body or None,
                **fields,
            )
        except openai.APIStatusError as error:
            body = error.body if isinstance(error.body, dict) else {}
            cause = " ".join(str(body.get("message") or body.get("detail") or error.body).split())
            if self._client.api_key != "unused":  # some servers quote the key that they refuse
                cause = cause.replace(self._client.api_key, "***")
            if tools and re.search(_NO_TOOLS, cause, re.I):
                need = "qa.method=agent needs a model and a server that can call tools"
                raise ModelRefused(f"{self._name}: {cause[:300]}; {need}") from error
            refused = {name for name in fields.keys() & _REFUSALS if re.search(_REFUSALS[name], cause, re.I)}
            if not refused or error.status_code not in (400, 403, 422):
                raise self._failure(error.status_code, error.code, cause) from error
        except openai.APITimeoutError as error:
            raise ModelCallError(f"{self._name}: no reply in time; raise reader.timeout_s") from error
        except openai.APIConnectionError as error:
            raise ModelCallError(f"{self._name}: cannot connect; check reader.base_url") from error
        except (openai.OpenAIError, ValueError) as error:
            raise ModelCallError(f"{self._name}: {first_line(error)}") from error
        for name in refused - {"max_tokens", "response_format"}:
            self._warn_once(f"{self._name} refuses reader.{name}, so it is asked without")
        self._refused |= refused
        return self._request(messages, max_tokens, logprobs, tools, schema)

    def _failure(self, status: int, code: str | None, cause: str) -> VidlociError:
        message = f"{self._name}: HTTP {status}: {cause[:300]}"
        size_words = {400: _TOO_LARGE, 413: "", 422: _TOO_LARGE, 429: "too large"}
        if status in size_words and re.search(size_words[status], cause, re.I):
            return PromptTooLarge(f"{message}; {SHRINK}")
        is_moderated = status == 403 and re.search("flagged|moderation", cause)
        is_lasting = code == "insufficient_quota" or (status in (401, 402, 403, 404) and not is_moderated)
        return ModelRefused(message) if is_lasting else ModelCallError(message)

    def _warn_if_trimmed(self, prompt: Prompt, used: int, is_ollama: bool) -> None:
        """Some servers drop the start of a long prompt without a word."""
        texts = [part for part in prompt if isinstance(part, str)]
        pictures = len(prompt) - len(texts)
        text_tokens = sum(map(len, texts)) / _MOST_CHARACTERS_PER_TOKEN
        if is_ollama and 2 * text_tokens + pictures * _OLLAMA_TOKENS_PER_PICTURE > self._ollama_context:
            cure = f"start Ollama with OLLAMA_CONTEXT_LENGTH above its {self._ollama_context} tokens"
        elif 0 < used < text_tokens + pictures * _LEAST_TOKENS_PER_PICTURE:
            cure = "give the server a longer context"
        else:
            return
        self._warn_once(
            f"{self._name} may have cut the prompt short, losing early frames; {cure}, or {SHRINK}"
        )

    @cached_property
    def _ollama_context(self) -> int:
        """Its OpenAI interface does not tell, but its list of running models does."""
        with suppress(openai.OpenAIError, LookupError, TypeError):
            running = self._client.get(str(self._client.base_url.join("../api/ps")), cast_to=object)
            lengths = {
                each["name"].removesuffix(":latest"): each["context_length"] for each in running["models"]
            }
            return lengths[self._config.model.removesuffix(":latest")]
        return _OLLAMA_DEFAULT_CONTEXT

    def _part(self, part: str | Pixels) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        url = f"data:image/jpeg;base64,{base64_jpeg(part, self._config.max_side)}"
        return {"type": "image_url", "image_url": {"url": url}}


def _stop_hopeless_retries(response: Any) -> None:
    """The client tries every 429 again, but waiting neither shrinks a request nor adds credit."""
    if response.status_code == 429 and re.search(b"too large|insufficient_quota", response.read(), re.I):
        response.headers["x-should-retry"] = "false"
