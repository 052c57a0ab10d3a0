"""Local readers that are not chat VLMs: a text-only language model, and BLIP-2."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
import transformers

from vidloci.core import Pixels, PromptTooLarge, ReaderConfig, VidlociError, pick_device, torch_dtype
from vidloci.models._hub import load_pretrained
from vidloci.models._language import (
    ANSWER_OPENING,
    choose_by_letter,
    defuse,
    is_cut_off,
    language_precision,
    with_opening,
)
from vidloci.models._reader import Prompt, Reply, shrink
from vidloci.models._replies import parse_choice


def sees_pictures(described: Any) -> bool:
    return type(described) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


def _load(kind: Any, config: ReaderConfig, device: str) -> Any:
    dtype = torch_dtype(language_precision(device := pick_device(device)))
    return load_pretrained(kind.from_pretrained, config.model, dtype=dtype).to(device).eval()


class _OneAtATime:
    concurrency, reuses_prompts = 1, False
    write: Callable[..., Reply]

    def caption(
        self, pictures: Sequence[Pixels], question: str, max_tokens: int, opening: str
    ) -> list[Reply]:
        return [self.write([picture, question], max_tokens, opening) for picture in pictures]


class TextReader(_OneAtATime):
    def __init__(self, config: ReaderConfig, device: str) -> None:
        self._config, self._model = config, _load(transformers.AutoModelForCausalLM, config, device)
        self._tokenizer = load_pretrained(transformers.AutoTokenizer.from_pretrained, config.model)

    @torch.inference_mode()
    def choose(self, prompt: Prompt, options: Sequence[str]) -> Reply:
        ids = self._ids(prompt, ANSWER_OPENING)
        logits = self._model(ids, logits_to_keep=1).logits[0, -1]
        return choose_by_letter(logits, self._tokenizer, options, self._config, ids.shape[1])

    @torch.inference_mode()
    def write(self, prompt: Prompt, max_tokens: int | None = None, opening: str = "") -> Reply:
        ids, limit = self._ids(prompt, opening), max_tokens or self._config.max_tokens
        tokens = self._model.generate(ids, max_new_tokens=limit, do_sample=False)[0, ids.shape[1] :]
        return Reply(
            self._tokenizer.decode(tokens, skip_special_tokens=True).strip(),
            self._config.model,
            ids.shape[1],
            cut_off=is_cut_off(tokens, self._model, limit),
        )

    def _ids(self, prompt: Prompt, opening: str) -> torch.Tensor:
        if len(texts := [part for part in prompt if isinstance(part, str)]) < len(prompt):
            raise VidlociError(
                f"{self._config.model} cannot see pictures; it can serve as llm, but not as reader"
            )
        text = defuse("".join(texts), self._tokenizer) + "\n"
        if self._tokenizer.chat_template:
            chat = [{"role": "user", "content": text}]
            text = self._tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        ids = self._tokenizer(
            with_opening(text, opening), add_special_tokens=False, return_tensors="pt"
        ).input_ids
        if ids.shape[1] > (limit := getattr(self._model.config, "max_position_embeddings", ids.shape[1])):
            raise PromptTooLarge(f"{self._config.model} reads only {limit} tokens; lower qa.context_tokens")
        return ids.to(self._model.device)


class Blip2Reader(_OneAtATime):
    def __init__(self, config: ReaderConfig, device: str) -> None:
        self._config, self._model = config, _load(transformers.Blip2ForConditionalGeneration, config, device)
        self._processor = load_pretrained(transformers.AutoProcessor.from_pretrained, config.model)

    def choose(self, prompt: Prompt, options: Sequence[str]) -> Reply:
        reply = self.write(prompt)
        return replace(reply, choice=parse_choice(reply.text, options))

    @torch.inference_mode()
    def write(self, prompt: Prompt, max_tokens: int | None = None, opening: str = "") -> Reply:
        pictures = [shrink(part, self._config.max_side) for part in prompt if not isinstance(part, str)]
        if len(pictures) != 1:
            raise VidlociError(f"{self._config.model} sees exactly one picture; it can serve as captioner")
        question = defuse(
            " ".join(part for part in prompt if isinstance(part, str)), self._processor.tokenizer
        )
        inputs = self._processor(
            pictures, with_opening(f"Question: {question} Answer:", opening), return_tensors="pt"
        )
        inputs, length = inputs.to(self._model.device, self._model.dtype), inputs["input_ids"].shape[1]
        limit = max_tokens or self._config.max_tokens
        tokens = self._model.generate(**inputs, max_new_tokens=limit, do_sample=False)[0]
        written = tokens[length:] if self._model.config.use_decoder_only_language_model else tokens
        return Reply(
            self._processor.decode(written, skip_special_tokens=True).strip(),
            self._config.model,
            length,
            cut_off=is_cut_off(written, self._model, limit),
        )
