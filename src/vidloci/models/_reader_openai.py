"""A reader behind any OpenAI-compatible server."""

import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, TypeAlias, TypeVar

import openai
from pydantic import ValidationError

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
from vidloci.models._completion import Completion, Token
from vidloci.models._reader import SHRINK, Call, OnWords, Prompt, Reply, base64_jpeg
from vidloci.models._replies import CUT_OFF, LETTERS, parse_choice
from vidloci.models._transport import Transport

Json: TypeAlias = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")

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

    def __init__(self, config: ReaderConfig, check_wanted: Callable[[], None]) -> None:
        self._transport = Transport(config, check_wanted)
        self._config = config
        self.concurrency = config.concurrency
        # OpenAI has retired `max_tokens`, and some other servers know nothing else.
        self._refused = set() if config.base_url else {"max_tokens"}
        self._warn_once = cache(log.warning)
        self._name = f"{config.model} at {self._transport.base_url.copy_with(userinfo=b'')}"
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
            if (letter := candidate.token.strip()) in masses and candidate.logprob is not None:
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

        return self._map(attempt, calls)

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

    def likelihoods(self, prompt: Prompt, answers: Sequence[str]) -> list[float]:
        raise VidlociError(
            "train.signal=likelihood needs reader.backend=local, since a server scores no given answer"
        )

    def caption(
        self, pictures: Sequence[Pixels], question: str, max_tokens: int, opening: str
    ) -> list[Reply]:
        prompts: list[Prompt] = [[picture, question] for picture in pictures]
        return self._map(lambda prompt: self.write(prompt, max_tokens, opening), prompts)

    def converse(self, messages: list[Json], tools: list[Json]) -> tuple[Reply, Json]:
        """Return the next turn of a `Conversation`, and its message as the server sent it."""
        response = self._request(messages, max(self._config.max_tokens, _LEAST_TOKENS_A_TURN), False, tools)
        return self._reply(response), response.choices[0].message.model_dump(
            exclude_none=True, exclude_unset=True
        )

    def content(self, prompt: Prompt) -> list[Json]:
        return [self._part(part) for part in prompt]

    def _map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        # Each thread gets the caller's context, so that it notices when the caller leaves.
        context = copy_context()
        return list(map_ahead(lambda item: context.copy().run(function, item), items, self.concurrency))

    def _call(
        self, prompt: Prompt, max_tokens: int, logprobs: bool, schema: Json | None = None
    ) -> tuple[Reply, Token | None]:
        """Return the reply, and the server's account of its first token, if it gave one."""
        messages = [{"role": "user", "content": self.content(prompt)}]
        response = self._request(messages, max_tokens, logprobs, schema=schema)
        reply = self._reply(response)
        self._warn_if_trimmed(prompt, reply.prompt_tokens, response.system_fingerprint == "fp_ollama")
        scored = response.choices[0].logprobs
        return reply, scored.content[0] if scored and scored.content else None

    def _reply(self, response: Completion) -> Reply:
        first = response.choices[0]
        used = (response.usage.prompt_tokens or 0) if response.usage else 0
        model = response.model or self._config.model
        return Reply(first.message.text.strip(), model, used, cut_off=first.finish_reason == "length")

    def _request(
        self,
        messages: list[Json],
        max_tokens: int,
        logprobs: bool,
        tools: Sequence[Json] = (),
        schema: Json | None = None,
    ) -> Completion:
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
            request = {"model": self._config.model, "messages": messages} | fields | self._config.extra_body
            content = self._transport.send("post", "/chat/completions", body=request)
            return Completion.model_validate_json(content)
        except openai.APIStatusError as error:
            body = error.body if isinstance(error.body, dict) else {}
            cause = " ".join(str(body.get("message") or body.get("detail") or error.body).split())
            if self._transport.key:  # some servers quote the key that they refuse
                cause = cause.replace(self._transport.key, "***")
            if tools and re.search(_NO_TOOLS, cause, re.I):
                need = "qa.method=agent needs a model and a server that can call tools"
                raise ModelRefused(f"{self._name}: {cause[:300]}; {need}") from error
            refused = {name for name in fields.keys() & _REFUSALS if re.search(_REFUSALS[name], cause, re.I)}
            if not refused or error.status_code not in (400, 403, 422):
                raise self._failure(error.status_code, error.code, cause) from error
        except TimeoutError as error:
            late = f"no whole reply within {self._config.timeout_s:g} s"
            raise ModelCallError(f"{self._name}: {late}; raise reader.timeout_s") from error
        except openai.APIConnectionError as error:
            raise ModelCallError(f"{self._name}: cannot connect; check reader.base_url") from error
        except ValidationError as error:
            fault = error.errors()[0]
            cause = (
                f"{'.'.join(map(str, fault['loc']))} is missing or wrong" if fault["loc"] else fault["msg"]
            )
            raise ModelCallError(f"{self._name}: the response is not a chat completion: {cause}") from error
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
        """Read Ollama's context length from its list of running models."""
        with suppress(openai.OpenAIError, LookupError, TypeError, ValueError, AttributeError, TimeoutError):
            running = json.loads(self._transport.send("get", str(self._transport.base_url.join("../api/ps"))))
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
