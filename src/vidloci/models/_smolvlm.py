"""Work that SmolVLM need not repeat: a picture's features, and the start that two prompts share."""

from typing import Any

import numpy as np
import torch
import xxhash
from transformers.modeling_outputs import BaseModelOutputWithPooling

from vidloci.core import Store, digest


class SmolVlmShortcuts:
    def __init__(self, model: Any, processor: Any, identity: str, max_side: int) -> None:
        self._model = model
        self._features = Store("reader", digest("pictures", identity), label=f"picture features, {identity}")
        self._last: tuple[torch.Tensor, Any] | None = None
        # One tile a picture, not seventeen. Below the model's own size, the tile has fewer tokens.
        vision = model.config.vision_config
        token_side = vision.patch_size * model.config.scale_factor
        tokens_across = max(1, min(max_side, vision.image_size) // token_side)
        processor.image_seq_len = tokens_across**2
        size = {"longest_edge": tokens_across * token_side}
        self.processor_options = {"do_image_splitting": False, "size": size, "max_image_size": size}

    def with_cached_pictures(self, prompts: list[Any]) -> dict[str, Any]:
        """One batch, from prompts of the same length."""
        cached: dict[str, Any] = {
            key: torch.cat([each[key] for each in prompts]) for key in ("input_ids", "attention_mask")
        }
        if "pixel_values" in prompts[0]:
            features = [self._picture_features(each["pixel_values"][0]) for each in prompts]
            cached["mm_encoder_outputs"] = {"image": BaseModelOutputWithPooling(pooler_output=features)}
        return cached

    def next_logits(self, inputs: Any) -> torch.Tensor:
        """Questions about the same frames begin alike, so only the part that differs is computed."""
        ids = inputs["input_ids"][0]
        embedded = self._model.get_input_embeddings()(ids)
        if "pixel_values" in inputs:
            embedded[ids == self._model.config.image_token_id] = self._picture_features(
                inputs["pixel_values"][0]
            )
        shared, past = 0, None
        if self._last:
            (before, past), self._last = self._last, None
            most = min(len(before), len(embedded) - 1)
            shared = int((before[:most] == embedded[:most]).all(1).cumprod(0).sum())
            if surplus := len(before) - shared:
                past.crop(-surplus)
        output = self._model(
            inputs_embeds=embedded[None, shared:],
            cache=past if shared else None,
            use_cache=True,
            logits_to_keep=1,
        )
        self._last = embedded, output.past_key_values
        return output.logits[0, -1]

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
        return (
            torch.from_numpy(np.concatenate(rows)).view(-1, width).to(self._model.device, self._model.dtype)
        )
