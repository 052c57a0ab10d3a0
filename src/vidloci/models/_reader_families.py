"""Open a local reader by its family. Text models, BLIP-2 and SmolVLM each depart from `LocalReader`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import transformers
import xxhash
from transformers.modeling_outputs import BaseModelOutputWithPooling

from vidloci.core import (
    ReaderConfig,
    Store,
    VidlociError,
    digest,
    pick_precision,
)
from vidloci.models._conversation import ToolSpec
from vidloci.models._loading import load_pretrained, model_identity, own_device
from vidloci.models._reader import (
    Prompt,
    Reader,
    object_schema,
)
from vidloci.models._reader_local import LocalReader


def open_local_reader(config: ReaderConfig, device: str) -> Reader:
    described = load_pretrained(transformers.AutoConfig.from_pretrained, config.model)
    sees_pictures = type(described) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    special = {"smolvlm": SmolVlmReader, "idefics3": SmolVlmReader, "blip-2": Blip2Reader}
    kind = special.get(described.model_type, LocalReader if sees_pictures else LanguageModelReader)
    device = own_device(device)
    if config.precision == "auto":
        config = replace(config, precision=_precision(device, described.model_type))
    return kind(config, device)


def can_call_tools(model: str) -> bool:
    """Tell whether this model is told of tools, and transformers can read its calls.

    Refuse a model that cannot see.
    """
    from transformers.cli.serving.utils import get_response_template

    described = load_pretrained(transformers.AutoConfig.from_pretrained, model)
    if type(described) not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        raise VidlociError(f"{model} cannot see pictures; it can serve as llm, not as reader")
    processor = load_pretrained(transformers.AutoProcessor.from_pretrained, model)
    if get_response_template(processor, described) is None:
        return False
    # Some chat templates, such as Qwen2.5-VL's, leave the tools out without a word.
    tool = ToolSpec("a_tool_name", "It does nothing.", object_schema())
    turns = [{"role": "user", "content": [{"type": "text", "text": "Hello."}]}]
    return tool.name in processor.apply_chat_template(turns, tools=[tool.to_json()], tokenize=False)


def _precision(device: str, model_type: str) -> Any:
    """Language models can overflow float16, and Gemma does, so it is only for GPUs that lack bfloat16."""
    if device == "cpu":
        return pick_precision(device)
    is_old_gpu = device != "mps" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return "float16" if is_old_gpu and "gemma" not in model_type else "bfloat16"


class LanguageModelReader(LocalReader):
    _architecture = transformers.AutoModelForCausalLM

    def _chat(self, prompt: Prompt) -> str:
        if self._pictures(prompt):
            raise VidlociError(
                f"{self._config.model} cannot see pictures; it can serve as llm, not as reader"
            )
        text = "".join(map(str, prompt)) + "\n"
        return (
            self._apply_template([{"role": "user", "content": text}])
            if self._tokenizer.chat_template
            else text
        )


class Blip2Reader(LocalReader):
    _architecture = transformers.Blip2ForConditionalGeneration

    def __init__(self, config: ReaderConfig, device: str) -> None:
        super().__init__(config, device)
        self.concurrency = 1  # it puts the picture before the padding, so only captions can share a batch
        self._chooses_in_words = True

    def _chat(self, prompt: Prompt) -> str:
        if len(self._pictures(prompt)) != 1:
            raise VidlociError(f"{self._config.model} sees exactly one picture; it can serve as captioner")
        return f"Question: {' '.join(part for part in prompt if isinstance(part, str))} Answer:"


class SmolVlmReader(LocalReader):
    """It does not repeat work: a picture's features, or the start that two prompts share."""

    reuses_prompts = True

    def __init__(self, config: ReaderConfig, device: str) -> None:
        super().__init__(config, device)
        identity = f"{model_identity(config.model)} {config.precision}"
        self._features = Store(
            "reader", f"pictures-{digest(identity)}", label=f"picture features, {identity}"
        )
        self._last: tuple[torch.Tensor, Any] | None = None
        # One tile a picture, not seventeen. Below the model's own size, the tile has fewer tokens.
        vision = self._model.config.vision_config
        token_side = vision.patch_size * self._model.config.scale_factor
        tokens_across = max(1, min(config.max_side, vision.image_size) // token_side)
        self._processor.image_seq_len = tokens_across**2
        self.picture_side = tokens_across * token_side
        size = {"longest_edge": self.picture_side}
        self._picture_options = {"do_image_splitting": False, "size": size, "max_image_size": size}

    @property
    def parts(self) -> tuple[Any, Any]:
        """Return the network and its processor, for converting."""
        return self._model, self._processor

    def likelihoods(self, prompt: Prompt, answers: Sequence[str]) -> list[float]:
        """All answers follow one copy of the prompt in a single pass, and none attends to another."""
        with self._preparing:
            rows = self._tokenizer(
                [f" {self._escaped(each)}" for each in answers], add_special_tokens=False
            ).input_ids
        with self._running([prompt], "", "right") as inputs:
            shown = self._embedded(inputs)
            start = len(shown)
            tensor = inputs["input_ids"].new_tensor
            ids = tensor([token for row in rows for token in row[:-1]])
            owners = tensor([0] * start + [n for n, row in enumerate(rows, 1) for _ in row[:-1]])
            positions = tensor([*range(start), *(start + n for row in rows for n in range(len(row) - 1))])
            sees = ((owners == owners[:, None]) | (owners == 0)).tril()
            hidden = self._model.model.text_model(
                inputs_embeds=torch.cat([shown, self._model.get_input_embeddings()(ids)])[None],
                attention_mask=shown.new_zeros(sees.shape).masked_fill(~sees, -torch.inf)[None, None],
                position_ids=positions[None],
                use_cache=False,
            ).last_hidden_state[0]
            first, *later = self._model.lm_head(hidden[start - 1 :]).split(
                [1, *(len(row) - 1 for row in rows)]
            )
            return [
                self._mean_log_probability(torch.cat([first, rest]), tensor(row))
                for rest, row in zip(later, rows, strict=True)
            ]

    def _generate(self, inputs: Any, **options: Any) -> None:
        cached = {key: inputs[key] for key in ("input_ids", "attention_mask")}
        if "pixel_values" in inputs:
            features = [self._picture_features(pictures) for pictures in inputs["pixel_values"]]
            cached["mm_encoder_outputs"] = {"image": BaseModelOutputWithPooling(pooler_output=features)}
        super()._generate(cached, **options)

    def _next_logits(self, inputs: Any) -> torch.Tensor:
        """Questions about the same frames begin alike, so of a lone prompt only the rest is computed."""
        if len(inputs["input_ids"]) > 1:
            return super()._next_logits(inputs)
        embedded = self._embedded(inputs)
        before, past = self._last or (embedded[:0], None)
        self._last = None  # a pass that fails leaves the keys and values half changed
        most = min(len(before), len(embedded) - 1)
        shared = int((before[:most] == embedded[:most]).all(1).cumprod(0).sum())
        if past is not None and 0 < shared < len(before):
            past.crop(shared - len(before))
        options = {"cache": past if shared else None, "use_cache": True, "logits_to_keep": 1}
        output = self._model(inputs_embeds=embedded[None, shared:], **options)
        self._last = embedded, output.past_key_values
        return output.logits[:, -1]

    def _embedded(self, inputs: Any) -> torch.Tensor:
        (ids,) = inputs["input_ids"]
        embedded = self._model.get_input_embeddings()(ids)
        if "pixel_values" in inputs:
            is_picture = ids == self._model.config.image_token_id
            embedded[is_picture] = self._picture_features(inputs["pixel_values"][0])
        return embedded

    def _picture_features(self, pictures: torch.Tensor) -> torch.Tensor:
        rows = []
        for picture in pictures:
            key = xxhash.xxh3_128_hexdigest(picture.float().cpu().numpy().tobytes())
            if (saved := self._features.get(key)) is None:
                features = self._model.get_image_features(picture[None, None]).pooler_output[0]
                saved = features.float().cpu().numpy().tobytes()
                self._features.put({key: saved})
            rows.append(np.frombuffer(saved, np.float32))
        width = self._model.config.text_config.hidden_size
        return torch.from_numpy(np.concatenate(rows)).view(-1, width).to(pictures)
