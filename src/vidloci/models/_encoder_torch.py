"""The encoder in torch: the back end for GPUs, and the truth that OpenVINO is checked against."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer
from transformers.utils import cached_file

from vidloci.core import Floats, VidlociError, map_ahead, torch_dtype
from vidloci.models._encoder_inputs import EncoderInputs, Tower
from vidloci.models._loading import load_pretrained
from vidloci.models._token_merging import MergingTower

_BATCH_SIZES = {"cpu": 8, "mps": 32, "cuda": 128}
_CLIP_EVEN_ODDS_COSINE = 0.27  # CLIP has no bias of its own; this only centres its scores


class TorchRunner:
    def __init__(self, name: str, device: str, precision: str) -> None:
        self.name = f"torch {precision}"
        self._device, self._dtype = torch.device(device), torch_dtype(precision)
        model = load_pretrained(AutoModel.from_pretrained, name, dtype=self._dtype).to(device).eval()
        if model.config.model_type not in ("siglip", "clip"):
            raise VidlociError(f"encoder.model={name}: a {model.config.model_type}, not a SigLIP or a CLIP")
        self.inputs = _describe_inputs(name, model)
        self.towers: dict[Tower, torch.nn.Module] = {
            "text": _Pooled(model.text_model, getattr(model, "text_projection", None)),
            "vision": _Pooled(model.vision_model, getattr(model, "visual_projection", None)),
        }
        if self.inputs.can_merge:
            self.towers["merged"] = MergingTower(model.vision_model)

    def run(self, tower: Tower, items: Iterable[np.ndarray]) -> Iterator[Floats]:
        @torch.inference_mode()
        def forward(batch: list[np.ndarray]) -> Floats:
            tensor = torch.from_numpy(np.stack(batch)).to(self._device)
            tensor = tensor.to(self._dtype) if tensor.is_floating_point() else tensor
            return self.towers[tower](tensor).float().cpu().numpy()

        remaining, size = iter(items), _BATCH_SIZES[self._device.type]
        for vectors in map_ahead(forward, iter(lambda: list(islice(remaining, size)), []), workers=1):
            yield from vectors


class _Pooled(torch.nn.Module):
    def __init__(self, tower: torch.nn.Module, projection: torch.nn.Module | None) -> None:
        super().__init__()
        self.tower, self.projection = tower, projection or torch.nn.Identity()

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return self.projection(self.tower(batch).pooler_output)


def _describe_inputs(name: str, model: Any) -> EncoderInputs:
    processor = load_pretrained(AutoImageProcessor.from_pretrained, name)
    siglip, scale = model.config.model_type == "siglip", model.logit_scale.float().exp().item()
    return EncoderInputs(
        side=model.config.vision_config.image_size,
        crop=not siglip,
        mean=list(processor.image_mean),
        std=list(processor.image_std),
        can_merge=siglip,
        text_length=model.config.text_config.max_position_embeddings,
        pad_token=load_pretrained(AutoTokenizer.from_pretrained, name).pad_token,
        logit_scale=scale,
        logit_bias=model.logit_bias.item() if siglip else -scale * _CLIP_EVEN_ODDS_COSINE,
        tokenizer_json=Path(load_pretrained(cached_file, name, filename="tokenizer.json")).read_text("utf-8"),
    )
