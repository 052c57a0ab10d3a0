"""A vision-language model that transformers runs in this process."""

import queue
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
import transformers
from torch.nn import functional

from vidloci.core import (
    Floats,
    ModelCallError,
    Pixels,
    PromptTooLarge,
    ReaderConfig,
    VidlociError,
    check_cancelled,
)
from vidloci.models._conversation import Message, NoTools, ToolCall, ToolSpec
from vidloci.models._loading import device_lock, load_network, load_pretrained
from vidloci.models._reader import (
    ANSWER_OPENING,
    LEAST_TOKENS_A_TURN,
    SHRINK,
    USUAL_CONTEXT_TOKENS,
    USUAL_PICTURE_TOKENS,
    Call,
    Draft,
    OnWords,
    Prompt,
    Reply,
    escape_special_tokens,
    shrink,
    with_opening,
)
from vidloci.models._replies import LETTERS, parse_choice

_OPEN_THOUGHT = re.compile(r"<think>\s*$")
# Apple's GPU and the CPU raise a plain RuntimeError.
_OUT_OF_MEMORY = re.compile(r"out of memory|Invalid buffer size|DefaultCPUAllocator")
# Roles that differ only in their settings share the weights, and take turns with them.
_LOADED: WeakValueDictionary[tuple[str, str, str], Any] = WeakValueDictionary()
_LOCKS: dict[tuple[str, str, str], Any] = {}


class LocalReader:
    """Any vision-language model that has a chat template."""

    reuses_prompts = False
    _architecture: Any = transformers.AutoModelForImageTextToText

    def __init__(self, config: ReaderConfig, device: str) -> None:
        self._config = config
        self.concurrency = 1 if device == "cpu" else config.concurrency
        key = config.model, device, config.precision
        self._model = _LOADED[key] = _LOADED.get(key) or load_network(self._architecture, *key)
        self._lock = _LOCKS.setdefault(key, threading.RLock())
        self._preparing = threading.Lock()  # a call to a tokenizer changes its settings
        self._batcher = ThreadPoolExecutor(1)
        self._waiting: queue.SimpleQueue[tuple[Call, Future[Reply | ModelCallError]]] = queue.SimpleQueue()
        self._processor = load_pretrained(transformers.AutoProcessor.from_pretrained, config.model)
        self._tokenizer = getattr(self._processor, "tokenizer", self._processor)
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        # Qwen3.5's own settings end a document, and only its tokenizer's token ends a turn.
        ends = [
            *np.atleast_1d(self._model.generation_config.eos_token_id).tolist(),
            self._tokenizer.eos_token_id,
        ]
        self._end_ids = [end for end in ends if end is not None]
        self._picture_options: dict[str, Any] = {}
        self._chat_options = {"enable_thinking": False} | config.extra_body.get("chat_template_kwargs", {})
        self._chooses_in_words = self._chat_options["enable_thinking"]

    def choose(self, prompt: Prompt, options: Sequence[str]) -> Reply:
        """Choose an option.

        On a GPU, the calls that arrive while the model is busy are answered as one batch.
        """
        answer: Future[Reply | ModelCallError] = Future()
        if self.concurrency == 1:  # in this thread, where Ctrl-C stops it
            answer.set_result(*self.choose_many([(prompt, options)]))
        else:
            self._waiting.put(((prompt, options), answer))
            self._batcher.submit(self._answer_waiting)
        reply = answer.result()
        if isinstance(reply, ModelCallError):
            raise reply
        return reply

    def choose_many(self, calls: Sequence[Call]) -> list[Reply | ModelCallError]:
        if len(calls) <= self.concurrency and len({not self._pictures(prompt) for prompt, _ in calls}) == 1:
            try:
                return [*self._choose_together(calls)]
            except ModelCallError as error:
                if len(calls) == 1:
                    return [error]
        # Too many, a mix of prompts with and without pictures, or a batch that failed: take smaller ones.
        size = self.concurrency if len(calls) > self.concurrency else (len(calls) + 1) // 2 or 1
        return [reply for n in range(0, len(calls), size) for reply in self.choose_many(calls[n : n + size])]

    def write(
        self,
        prompt: Prompt,
        max_tokens: int | None = None,
        opening: str = "",
        on_words: OnWords | None = None,
        schema: dict[str, Any] | None = None,
    ) -> Reply:
        return self._write_together([prompt], max_tokens or self._config.max_tokens, opening, on_words)[0]

    def caption(
        self, pictures: Sequence[Pixels], question: str, max_tokens: int, opening: str
    ) -> list[Reply]:
        return self._write_together([[picture, question] for picture in pictures], max_tokens, opening)

    def likelihoods(self, prompt: Prompt, answers: Sequence[str]) -> list[float]:
        with self._running([prompt], "", "right") as inputs:
            start = inputs["input_ids"].shape[1]
        found = []
        for answer in answers:
            with self._running([prompt], self._escaped(answer), "right") as inputs:
                ids = inputs["input_ids"][0, start:]
                logits = self._model(**inputs, logits_to_keep=len(ids) + 1, use_cache=False).logits[0, :-1]
                found.append(self._mean_log_probability(logits, ids))
        return found

    @property
    def context_tokens(self) -> int:
        return self._config.context_tokens or USUAL_CONTEXT_TOKENS

    @property
    def picture_tokens(self) -> int:
        return self._config.picture_tokens or USUAL_PICTURE_TOKENS

    def converse(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> tuple[Reply, Message]:
        """The chat template writes the tools, and transformers knows how each family writes its calls."""
        from transformers.cli.serving.utils import get_response_template, parse_assistant_message

        name = self._config.model
        if get_response_template(self._processor, self._model.config) is None:
            raise NoTools(f"{name} cannot call tools; `vidloci reader local` chooses a model that can")
        offered = [tool.to_json() for tool in tools]
        parts = [part for message in messages for part in message.parts]
        with self._preparing:
            chat = self._apply_template(list(map(self._turn, messages)), tools=offered)
            prepared = self._inputs([chat], [parts], "left")
        most = max(self._config.max_tokens, LEAST_TOKENS_A_TURN)
        with self._holding(prepared) as inputs:
            asked = inputs["input_ids"][0].tolist()
            watching = {"logits_processor": [self._refuse_nan], "stopping_criteria": [_stop_if_cancelled]}
            output = self._model.generate(
                **inputs, max_new_tokens=most, do_sample=False, eos_token_id=self._end_ids, **watching
            )
            written = output[0, len(asked) :].tolist()
        try:
            with self._preparing:
                text, _, found = parse_assistant_message(
                    self._processor, self._model.config, written, asked, tools=offered
                )
        except ValueError:  # a broken call is only words, and the reader is reminded to make a sound one
            text, found = self._decode(written), None
        calls = tuple(
            ToolCall(f"call_{len(messages)}_{place}", call.name, call.arguments)
            for place, call in enumerate(found or ())
        )
        return Reply(text, name, len(asked), cut_off=len(written) == most), Message(
            "assistant", [text], calls
        )

    def _turn(self, message: Message) -> dict[str, Any]:
        parts = [self._escaped(part) if isinstance(part, str) else part for part in message.parts]
        turn: dict[str, Any] = {"role": message.role, "content": _content(parts)}
        if message.calls:
            functions = ({"name": call.name, "arguments": call.parsed} for call in message.calls)
            turn["tool_calls"] = [{"type": "function", "function": each} for each in functions]
        return turn

    def attention_map(self, picture: Pixels, text: str, layer: int) -> Floats:
        """Return how much the text's tokens attend to each part of the picture, as a square of sums."""
        name = self._config.model
        language = self._model.config.get_text_config()
        if not -(depth := language.num_hidden_layers) <= layer < depth:
            raise VidlociError(f"search.attention_layer={layer}: {name} has layers 0 to {depth - 1}")
        with self._preparing:
            text_tokens = len(self._tokenizer.tokenize(text))
        with self._running([[picture, text]], "", "right") as inputs:
            places = (inputs["input_ids"][0] == self._model.config.image_token_id).nonzero()[:, 0]
            side = round(len(places) ** 0.5)
            if side * side != len(places):
                raise VidlociError(f"search.scorer=attention: {name} does not see a picture as one square")
            previous = language._attn_implementation
            self._model.set_attn_implementation({"text_config": "eager"})  # fast kernels return no weights
            try:
                weights = self._model(**inputs, output_attentions=True, logits_to_keep=1).attentions[layer][0]
            finally:
                self._model.set_attn_implementation({"text_config": previous})
            after_picture = weights[:, int(places[-1]) + 1 :, places]
            attention = after_picture[:, : text_tokens + 1].float().mean((0, 1))
            return attention.reshape(side, side).cpu().numpy()

    def _answer_waiting(self) -> None:
        """Answer in a thread of its own, so that a caller with its answer never waits for the next batch."""
        waiting = [self._waiting.get() for _ in range(self._waiting.qsize())]
        try:
            outcomes = self.choose_many([call for call, _ in waiting])
        except Exception as error:  # or the callers would wait for ever
            for _, answer in waiting:
                answer.set_exception(error)
            return
        for (_, answer), outcome in zip(waiting, outcomes, strict=True):
            answer.set_result(outcome)

    def _choose_together(self, calls: Sequence[Call]) -> Iterator[Reply]:
        prompts = [prompt for prompt, _ in calls]
        if self._chooses_in_words:
            replies = self._write_together(prompts, self._config.max_tokens, "")
            for reply, (_, options) in zip(replies, calls, strict=True):
                yield replace(reply, choice=parse_choice(reply.text, options))
            return
        # Padding on the right cannot change a causal model's logits, however it counts positions.
        with self._running(prompts, ANSWER_OPENING, "right") as inputs:
            lengths = inputs["attention_mask"].sum(1).tolist()
            rows = self._refuse_nan(None, self._next_logits(inputs)).float().cpu()
        for logits, length, (_, options) in zip(rows, lengths, calls, strict=True):
            letters = [logits[self._spellings(letter)].logsumexp(0) for letter in LETTERS[: len(options)]]
            probabilities = torch.stack(letters).softmax(0)
            choice = int(probabilities.argmax())
            yield Reply(LETTERS[choice], self._config.model, length, choice, tuple(probabilities.tolist()))

    def _mean_log_probability(self, logits: torch.Tensor, ids: torch.Tensor) -> float:
        return -functional.cross_entropy(self._refuse_nan(None, logits).float(), ids).item()

    def _escaped(self, text: str) -> str:
        control = [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]
        return escape_special_tokens(text, control)

    def _spellings(self, letter: str) -> list[int]:
        with self._preparing:
            forms = self._tokenizer([letter, f" {letter}"], add_special_tokens=False).input_ids
        return list({ids[-1] for ids in forms})

    def _next_logits(self, inputs: Any) -> torch.Tensor:
        """Prompts x vocabulary, for the token that follows each prompt."""
        last_places = inputs["attention_mask"].sum(1) - 1
        return self._model(**inputs, logits_to_keep=last_places, use_cache=False).logits.diagonal().T

    def _write_together(
        self, prompts: Sequence[Prompt], max_tokens: int, opening: str, on_words: OnWords | None = None
    ) -> list[Reply]:
        drafts = [Draft(self._decode, self._end_ids, on_words) for _ in prompts]

        def write_down(written: Any, logits: torch.Tensor) -> torch.Tensor:
            rows = self._refuse_nan(written, logits).float().softmax(-1).cpu().numpy()
            for draft, chances in zip(drafts, rows, strict=True):
                draft.goes_on_after(chances)
            return logits

        def have_ended(written: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return written.new_tensor([draft.has_ended for draft in drafts], dtype=torch.bool)

        with self._running(prompts, opening, "left") as inputs:
            lengths = inputs["attention_mask"].sum(1).tolist()
            watching = {"logits_processor": [write_down], "stopping_criteria": [have_ended]}
            self._generate(inputs, max_new_tokens=max_tokens, do_sample=False, num_beams=1, **watching)
        return [
            draft.reply(self._config.model, length) for draft, length in zip(drafts, lengths, strict=True)
        ]

    def _decode(self, tokens: list[int]) -> str:
        with self._preparing:
            return self._tokenizer.decode(tokens, skip_special_tokens=True)

    def _generate(self, inputs: Any, **options: Any) -> None:
        self._model.generate(**inputs, **options)

    def _refuse_nan(self, _written: Any, logits: torch.Tensor) -> torch.Tensor:
        if not logits.amax(-1).isfinite().all():
            name = f"{self._config.model} in {self._config.precision}"
            raise ModelCallError(f"{name} computed NaN on {logits.device}; set reader.precision=float32")
        return logits

    @contextmanager
    def _running(self, prompts: Sequence[Prompt], opening: str, padding_side: str) -> Iterator[Any]:
        """Sole use of the model, and the prompts as one batch on its device."""
        # Preparing need not keep the model from another role, or from a batch that is ready.
        with self._preparing:
            prepared = self._inputs(
                [self.chat_text(each, opening) for each in prompts], prompts, padding_side
            )
        with self._holding(prepared) as inputs:
            yield inputs

    @contextmanager
    def _holding(self, inputs: Any) -> Iterator[Any]:
        name = self._config.model
        length = inputs["input_ids"].shape[1]
        limit = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if limit and length > limit:
            raise PromptTooLarge(f"{name} reads {limit} tokens and was given {length}; {SHRINK}")
        with self._lock, device_lock(self._model.device), torch.inference_mode():
            try:
                yield transformers.BatchFeature(dict(inputs)).to(self._model.device, dtype=self._model.dtype)
            except RuntimeError as error:
                if not (isinstance(error, torch.OutOfMemoryError) or _OUT_OF_MEMORY.search(str(error))):
                    raise
                raise PromptTooLarge(f"{name} ran out of memory on {self._model.device}; {SHRINK}") from None

    def _inputs(self, texts: list[str], prompts: Sequence[Prompt], padding_side: str) -> Any:
        options = {"padding": True, "padding_side": padding_side, "return_tensors": "pt"}
        # Some templates write the first token themselves, and their tokenizers would add a second.
        has_first_token = self._tokenizer.bos_token and texts[0].startswith(self._tokenizer.bos_token)
        # A list for each prompt: in one flat list, LLaVA-OneVision cuts every picture into tiles.
        images = [[shrink(each, self._config.max_side) for each in self._pictures(p)] for p in prompts]
        if any(images):
            options |= {"images": images, **self._picture_options}
        return self._processor(text=texts, add_special_tokens=not has_first_token, **options)

    def chat_text(self, prompt: Prompt, opening: str) -> str:
        chat = self._chat([self._escaped(part) if isinstance(part, str) else part for part in prompt])
        # Some templates open a thought whatever they are told, and the answer must not begin inside it.
        chat = _OPEN_THOUGHT.sub("" if self._chooses_in_words else "<think>\n\n</think>\n\n", chat)
        return with_opening(chat, opening)

    def _chat(self, prompt: Prompt) -> str:
        return self._apply_template([{"role": "user", "content": _content(prompt)}])

    def _apply_template(self, turns: list[dict[str, Any]], **variables: Any) -> str:
        options = {"add_generation_prompt": True, "tokenize": False, **self._chat_options, **variables}
        return self._processor.apply_chat_template(turns, **options)

    @staticmethod
    def _pictures(prompt: Prompt) -> list[Pixels]:
        return [part for part in prompt if not isinstance(part, str)]


def _content(prompt: Prompt) -> list[dict[str, str]]:
    return [{"type": "text", "text": part} if isinstance(part, str) else {"type": "image"} for part in prompt]


def _stop_if_cancelled(written: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
    check_cancelled()
    return written.new_zeros(len(written), dtype=torch.bool)
