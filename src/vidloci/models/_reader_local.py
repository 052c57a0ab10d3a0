"""A reader that is any transformers vision-language model, run in this process."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from vidloci.core import Floats, Pixels, PromptTooLarge, ReaderConfig, VidlociError, pick_device, torch_dtype
from vidloci.models._hub import load_pretrained, model_identity
from vidloci.models._language import (
    ANSWER_OPENING,
    choose_by_letter,
    defuse,
    is_cut_off,
    language_precision,
    with_opening,
)
from vidloci.models._reader import Prompt, Reply, shrink
from vidloci.models._smolvlm import SmolVlmShortcuts

# Roles that differ only in their settings share the weights.
_LOADED: WeakValueDictionary[tuple[str, str], Any] = WeakValueDictionary()


class LocalReader:
    concurrency = 1

    def __init__(self, config: ReaderConfig, device: str) -> None:
        self._config, device = config, pick_device(device)
        precision = language_precision(device)
        self._processor = load_pretrained(AutoProcessor.from_pretrained, config.model)
        if (model := _LOADED.get((config.model, device))) is None:
            load = AutoModelForImageTextToText.from_pretrained
            model = load_pretrained(load, config.model, dtype=torch_dtype(precision)).to(device).eval()
        self._model = _LOADED[config.model, device] = model
        self._shortcuts = None
        if self._model.config.model_type in ("smolvlm", "idefics3"):
            identity = f"{model_identity(config.model)} {precision}"
            self._shortcuts = SmolVlmShortcuts(self._model, self._processor, identity, config.max_side)
        self.reuses_prompts = self._shortcuts is not None

    @torch.inference_mode()
    def choose(self, prompt: Prompt, options: Sequence[str]) -> Reply:
        inputs = self._inputs(prompt, ANSWER_OPENING)
        if self._shortcuts:
            logits = self._shortcuts.next_logits(inputs)
        else:
            logits = self._model(**inputs, logits_to_keep=1).logits[0, -1]
        return choose_by_letter(
            logits, self._processor.tokenizer, options, self._config, inputs["input_ids"].shape[1]
        )

    def write(self, prompt: Prompt, max_tokens: int | None = None, opening: str = "") -> Reply:
        return self._generate([self._inputs(prompt, opening)], max_tokens or self._config.max_tokens)[0]

    def caption(
        self, pictures: Sequence[Pixels], question: str, max_tokens: int, opening: str
    ) -> list[Reply]:
        prompts = [self._inputs([picture, question], opening) for picture in pictures]
        # SmolVLM's prompts are all of one length, and writing eight costs little more than writing one.
        batches = [prompts] if self._shortcuts else [[prompt] for prompt in prompts]
        return [reply for batch in batches for reply in self._generate(batch, max_tokens)]

    @torch.inference_mode()
    def attention_map(self, picture: Pixels, text: str, layer: int) -> Floats:
        """How much the text's tokens attend to each part of the picture, as a square of sums."""
        depth = self._model.config.get_text_config().num_hidden_layers
        if not -depth <= layer < depth:
            raise VidlociError(
                f"search.attention_layer={layer}: {self._config.model} has layers 0 to {depth - 1}"
            )
        inputs = self._inputs([picture, text])
        places = (inputs["input_ids"][0] == self._model.config.image_token_id).nonzero()[:, 0]
        side = round(len(places) ** 0.5)
        if side * side != len(places):
            raise VidlociError(
                f"search.scorer=attention: {self._config.model} does not see a picture as one square"
            )
        previous = self._model.config.get_text_config()._attn_implementation
        self._model.set_attn_implementation({"text_config": "eager"})  # the fast kernels return no weights
        try:
            weights = self._model(**inputs, output_attentions=True, logits_to_keep=1).attentions[layer][0]
        finally:
            self._model.set_attn_implementation({"text_config": previous})
        first, count = int(places[-1]) + 1, len(self._processor.tokenizer.tokenize(text))
        attention = weights[:, first : first + count + 1][:, :, places].float().mean((0, 1))
        return np.asarray(attention.reshape(side, side).cpu())

    @torch.inference_mode()
    def _generate(self, prompts: list[Any], max_tokens: int) -> list[Reply]:
        inputs = self._shortcuts.with_cached_pictures(prompts) if self._shortcuts else prompts[0]
        length = inputs["input_ids"].shape[1]
        tokens = self._model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)[:, length:]
        texts = self._processor.batch_decode(tokens, skip_special_tokens=True)
        return [
            Reply(text.strip(), self._config.model, length, cut_off=is_cut_off(row, self._model, max_tokens))
            for text, row in zip(texts, tokens, strict=True)
        ]

    def _inputs(self, prompt: Prompt, opening: str = "") -> Any:
        content = [
            {"type": "text", "text": defuse(p, self._processor.tokenizer)}
            if isinstance(p, str)
            else {"type": "image"}
            for p in prompt
        ]
        text = self._processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        text = with_opening(text, opening)
        images = [shrink(part, self._config.max_side) for part in prompt if not isinstance(part, str)]
        options = self._shortcuts.processor_options if self._shortcuts else {}
        inputs = self._processor(text=text, images=images or None, return_tensors="pt", **options)
        limit = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if limit and (length := inputs["input_ids"].shape[1]) > limit:
            raise PromptTooLarge(
                f"{self._config.model} reads {limit} tokens and was given {length}; "
                "lower search.k or reader.max_side"
            )
        return inputs.to(self._model.device, dtype=self._model.dtype)
