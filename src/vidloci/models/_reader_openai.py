"""A reader behind any OpenAI-compatible server."""

import math
from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from pydantic import ValidationError

from vidloci.core import ModelCallError, Pixels, ReaderConfig, VidlociError, log, map_ahead
from vidloci.models._chat_messages import Json, from_chat, to_chat
from vidloci.models._completion import Completion, Token
from vidloci.models._conversation import Message, ToolSpec
from vidloci.models._reader import (
    LEAST_TOKENS_A_TURN,
    LONGER_CONTEXT,
    SHRINK,
    USUAL_CONTEXT_TOKENS,
    USUAL_PICTURE_TOKENS,
    Call,
    OnWords,
    Prompt,
    Reply,
)
from vidloci.models._refusals import Refusal
from vidloci.models._replies import CUT_OFF, LETTERS, parse_choice
from vidloci.models._responses_api import as_completion, as_responses_request
from vidloci.models._served_models import ServedModels
from vidloci.models._transport import Transport

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_CHARACTERS_PER_TOKEN = 8
_LEAST_TOKENS_PER_PICTURE = 32
_OLLAMA_TOKENS_PER_PICTURE = 768  # what it reckons when it trims a prompt, whatever the model uses


class OpenAiReader:
    reuses_prompts = False

    def __init__(self, config: ReaderConfig, check_wanted: Callable[[], None]) -> None:
        self._transport = Transport(config, check_wanted)
        if not config.model:
            raise VidlociError(f"add reader.model=NAME, with one of the models at {config.destination}")
        self._config = config
        self.concurrency = config.concurrency
        # OpenAI has retired `max_tokens`, and some other servers know nothing else.
        self._workarounds = frozenset([] if config.base_url else ["max_completion_tokens"])
        self._warn_once = cache(log.warning)
        self._name = self._transport.name
        self._ollama_context: int | None = None
        log.info("Frames and questions are sent to %s at %s", config.model, config.destination)

    @property
    def context_tokens(self) -> int:
        """Believe Ollama over the settings. It may have been restarted, and it trims without a word."""
        return self._ollama_context or self._config.context_tokens or USUAL_CONTEXT_TOKENS

    @property
    def picture_tokens(self) -> int:
        return self.counted(self._config.picture_tokens or USUAL_PICTURE_TOKENS)

    def counted(self, picture_tokens: int) -> int:
        """Give what a picture counts for when the server decides whether a prompt fits."""
        return max(picture_tokens, _OLLAMA_TOKENS_PER_PICTURE) if self._ollama_context else picture_tokens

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

    def converse(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> tuple[Reply, Message]:
        response = self._request(messages, max(self._config.max_tokens, LEAST_TOKENS_A_TURN), tools=tools)
        return self._reply(response), from_chat(response.choices[0].message)

    def _map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        # Each thread gets the caller's context, so that it notices when the caller leaves.
        context = copy_context()
        return list(map_ahead(lambda item: context.copy().run(function, item), items, self.concurrency))

    def _call(
        self, prompt: Prompt, max_tokens: int, logprobs: bool, schema: Json | None = None
    ) -> tuple[Reply, Token | None]:
        """Return the reply, and the server's account of its first token, if it gave one."""
        response = self._request([Message("user", prompt)], max_tokens, logprobs, schema=schema)
        reply = self._reply(response)
        self._warn_if_trimmed(prompt, reply.prompt_tokens)
        scored = response.choices[0].logprobs
        return reply, scored.content[0] if scored and scored.content else None

    def _reply(self, response: Completion) -> Reply:
        first = response.choices[0]
        used = (response.usage.prompt_tokens or 0) if response.usage else 0
        model = response.model or self._config.model
        return Reply(first.message.text.strip(), model, used, cut_off=first.finish_reason == "length")

    def _request(
        self,
        messages: Sequence[Message],
        max_tokens: int,
        logprobs: bool = False,
        tools: Sequence[ToolSpec] = (),
        schema: Json | None = None,
    ) -> Completion:
        """Ask again in another way for as long as the server's refusals name one."""
        config = self._config
        offered = [tool.to_json() for tool in tools]
        while True:
            tried = self._workarounds
            chat = to_chat(messages, config.max_side, "alternate_roles" in tried)
            if by_responses := "responses_api" in tried:
                request = as_responses_request(config.model, chat, offered, max_tokens)
            else:
                request = self._chat_request(chat, max_tokens, logprobs, offered, schema)
            extras = dict(config.extra_body)
            if by_responses or "no_effort" in tried:
                extras.pop("reasoning_effort", None)
            path = "/responses" if by_responses else "/chat/completions"
            content = self._transport.send("post", path, request | extras)
            if not isinstance(content, Refusal):
                return self._parsed(content, by_responses)
            workaround = content.workaround(tried)
            if workaround is None:
                raise content.error(self._name, has_tools=bool(tools))
            if workaround in ("no_logprobs", "no_temperature"):
                setting = workaround.replace("no_", "reader.")
                self._warn_once(f"{self._name} refuses {setting}, so it is asked without")
            self._workarounds |= {workaround}

    def _chat_request(
        self, chat: list[Json], max_tokens: int, logprobs: bool, tools: list[Json], schema: Json | None
    ) -> Json:
        tried = self._workarounds
        limit = "max_completion_tokens" if "max_completion_tokens" in tried else "max_tokens"
        request: dict[str, Any] = {"model": self._config.model, "messages": chat, limit: max_tokens}
        if tools:
            request["tools"] = tools
        if tools and "no_reasoning" in tried:
            request["reasoning_effort"] = "none"
        if logprobs and "no_logprobs" not in tried:
            request |= {"logprobs": True, "top_logprobs": 20}
        if self._config.temperature is not None and "no_temperature" not in tried:
            request["temperature"] = self._config.temperature
        if schema and "no_schema" not in tried:
            described = {"name": "reply", "strict": True, "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": described}
        return request

    def _parsed(self, content: bytes, by_responses: bool) -> Completion:
        try:
            response = as_completion(content) if by_responses else Completion.model_validate_json(content)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = (
                f"{'.'.join(map(str, fault['loc']))} is missing or wrong" if fault["loc"] else fault["msg"]
            )
            raise ModelCallError(f"{self._name}: the response is not a chat completion: {cause}") from error
        if response.system_fingerprint == "fp_ollama" and not self._ollama_context:
            self._ollama_context = ServedModels(self._transport).ollama_context(self._config.model)
        return response

    def _warn_if_trimmed(self, prompt: Prompt, used: int) -> None:
        """Some servers drop the start of a long prompt without a word."""
        texts = [part for part in prompt if isinstance(part, str)]
        pictures = len(prompt) - len(texts)
        text_tokens = sum(map(len, texts)) / _MOST_CHARACTERS_PER_TOKEN
        in_ollama = 2 * text_tokens + pictures * _OLLAMA_TOKENS_PER_PICTURE
        if self._ollama_context and in_ollama > self._ollama_context:
            cure = f"start Ollama with OLLAMA_CONTEXT_LENGTH above its {self._ollama_context} tokens"
        elif 0 < used < text_tokens + pictures * _LEAST_TOKENS_PER_PICTURE:
            cure = LONGER_CONTEXT
        else:
            return
        self._warn_once(
            f"{self._name} may have cut the prompt short, losing early frames; {cure}, or {SHRINK}"
        )
