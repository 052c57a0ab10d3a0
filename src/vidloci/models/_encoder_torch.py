"""The encoder's towers in torch: the back end for GPUs, and what OpenVINO's are made from."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer
from transformers.utils import cached_file

from vidloci.core import Floats, Indices, VidlociError, map_ahead
from vidloci.models._encoder_inputs import GRID, EncoderInputs, Tower, token_ids
from vidloci.models._loading import device_lock, load_network, load_pretrained

_BATCH_SIZES = {"cpu": 8, "mps": 32, "cuda": 128}
_CLIP_EVEN_ODDS_COSINE = 0.27  # CLIP has no bias of its own; this only centres its scores
_WEIGHT_LIMIT = 63  # 7 bits: without VNNI, sums of full 8-bit products overflow
_SMOOTHING = 0.3
_SHIFT = 128 / 127  # makes the inputs unsigned; for signed ones, the kernels give up a bit of each weight


class TorchRunner:
    def __init__(self, name: str, device: str, precision: str) -> None:
        self.name = f"torch {precision}"
        self._model = model = load_network(AutoModel, name, device, precision)
        if model.config.model_type not in ("siglip", "clip"):
            raise VidlociError(f"encoder.model={name}: a {model.config.model_type}, not a SigLIP or a CLIP")
        with device_lock(model.device):
            self.inputs = _describe_inputs(name, model)
        self.tokenizer = _padding_tokenizer(name, model.config.text_config.max_position_embeddings)
        self.towers: dict[Tower, torch.nn.Module] = {
            "text": _Pooled(model.text_model, getattr(model, "text_projection", None)),
            "vision": _Pooled(model.vision_model, getattr(model, "visual_projection", None)),
        }
        if self.inputs.can_tile:
            self.towers["grid"] = GridTower(model.vision_model)

    def tokenize(self, text: str) -> Indices:
        return token_ids(self.tokenizer, text)

    def run(self, tower: Tower, items: Iterable[np.ndarray]) -> Iterator[Floats]:
        device = self._model.device

        def forward(batch: list[np.ndarray]) -> Floats:
            stacked = torch.from_numpy(np.stack(batch))
            dtype = self._model.dtype if stacked.is_floating_point() else None
            with device_lock(device), torch.inference_mode():
                return self.towers[tower](stacked.to(device, dtype)).float().cpu().numpy()

        remaining = iter(items)
        batches = iter(lambda: list(islice(remaining, _BATCH_SIZES[device.type])), [])
        for vectors in map_ahead(forward, batches, workers=1):
            yield from vectors


def _describe_inputs(name: str, model: Any) -> EncoderInputs:
    processor = load_pretrained(AutoImageProcessor.from_pretrained, name)
    is_siglip = model.config.model_type == "siglip"
    scale = model.logit_scale.float().exp().item()
    vision = model.config.vision_config
    return EncoderInputs(
        side=vision.image_size,
        crop=not is_siglip,
        mean=list(processor.image_mean),
        std=list(processor.image_std),
        can_tile=is_siglip and vision.image_size % (GRID * vision.patch_size) == 0,
        logit_scale=scale,
        logit_bias=model.logit_bias.item() if is_siglip else -scale * _CLIP_EVEN_ODDS_COSINE,
    )


def _padding_tokenizer(name: str, length: int) -> Tokenizer:
    """SigLIP pools the last position, so every text must be padded to the full length."""
    pad_token = load_pretrained(AutoTokenizer.from_pretrained, name).pad_token
    tokenizer = Tokenizer.from_file(load_pretrained(cached_file, name, filename="tokenizer.json"))
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id(pad_token), length=length)
    tokenizer.enable_truncation(length)
    return tokenizer


class _Pooled(torch.nn.Module):
    def __init__(self, tower: torch.nn.Module, projection: torch.nn.Module | None) -> None:
        super().__init__()
        self.tower = tower
        self.projection = projection or torch.nn.Identity()

    def forward(self, batch: Tensor) -> Tensor:
        return self.projection(self.tower(batch).pooler_output)


class WithoutTable(torch.nn.Module):
    """Takes a text tower's table of token embeddings out of it. The caller then looks up the rows."""

    def __init__(self, text: _Pooled) -> None:
        super().__init__()
        self.text = text
        self.table = text.tower.embeddings.token_embedding.weight.numpy()
        self.lookup = text.tower.embeddings.token_embedding = torch.nn.Identity()

    def forward(self, rows: Tensor, ids: Tensor) -> Tensor:
        """CLIP needs the ids too, to find where the text ends."""
        with self.lookup.register_forward_hook(lambda *_: rows):
            return self.text(ids)


class GridTower(torch.nn.Module):
    """SigLIP's vision tower on a grid of frames. Its pooling head is run on each cell's own tokens."""

    def __init__(self, vision_model: Any) -> None:
        super().__init__()
        self.vision = vision_model
        self.across = vision_model.config.image_size // vision_model.config.patch_size // GRID

    def forward(self, grids: Tensor) -> Tensor:
        """Return grids x cells x width."""
        tokens = self.vision.encoder(inputs_embeds=self.vision.embeddings(grids)).last_hidden_state
        tokens = self.vision.post_layernorm(tokens).unflatten(1, (GRID, self.across, GRID, self.across))
        cells = tokens.transpose(2, 3).flatten(3, 4).flatten(0, 2)
        return self.vision.head(cells).unflatten(0, (-1, GRID**2))


class Int8Linear(torch.nn.Module):
    """A linear layer that OpenVINO runs in 8 bits.

    Each token is scaled by its own largest value at run time. A fixed scale would need calibration
    pictures like the user's, and loses ten times as much on the few that we can ship.

    It is written as a 1 x 1 convolution. With AVX2 alone, OpenVINO's 8-bit convolution is twice as fast as
    float32, and its 8-bit matrix product is no faster.
    """

    def __init__(self, linear: torch.nn.Linear, sample_inputs: Tensor) -> None:
        super().__init__()
        rows = sample_inputs.flatten(0, -2)
        # A few tokens carry huge values in every picture. Weigh them down, or they set the statistics.
        trust = 1 / (rows - rows.mean(0)).norm(dim=1, keepdim=True).clamp(min=1e-6)
        trust = trust / trust.mean()
        centre = (rows * trust).mean(0)
        spread = ((rows - centre) * trust).square().mean(0).sqrt()
        # The floor keeps a channel that was quiet in the samples from being blown up elsewhere.
        spread = spread + spread.median() + 1e-6
        # Move part of each channel's range from the inputs into the weights, as SmoothQuant does.
        weight_spread = linear.weight.square().mean(0).sqrt().clamp(min=1e-6)
        smoothing = spread**_SMOOTHING / weight_spread ** (1 - _SMOOTHING)
        weight = linear.weight * smoothing
        step = weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / _WEIGHT_LIMIT
        self.register_buffer("centre", centre)
        self.register_buffer("gain", 1 / smoothing)
        codes = (weight / step).round()
        self.register_buffer("codes", codes.to(torch.int8)[..., None, None])
        self.register_buffer("step", step[..., None, None])
        self.register_buffer("unshift", -(codes * step).sum(1) * _SHIFT)
        self.register_buffer("bias", linear(centre))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = (tokens - self.centre) * self.gain
        peak = (tokens * tokens).amax(-1, keepdim=True).sqrt() + 1e-6
        planes = (tokens / peak + _SHIFT).unsqueeze(1).permute(0, 3, 1, 2)
        rounded = torch.fake_quantize_per_tensor_affine(planes, 1 / 127, 0, 0, 255)
        products = functional.conv2d(rounded, self.codes.float() * self.step, self.unshift)
        return products.permute(0, 2, 3, 1).squeeze(1) * peak + self.bias


@torch.no_grad()
def quantize(tower: torch.nn.Module, samples: Tensor) -> None:
    """Replace, in place, the linear layers of the tower's transformer blocks."""
    linears = {
        name: module
        for name, module in tower.named_modules()
        if isinstance(module, torch.nn.Linear) and ".layers." in name
    }
    replacements: dict[torch.nn.Linear, Int8Linear] = {}

    def observe(linear: torch.nn.Linear, inputs: tuple[Tensor]) -> None:
        hooks.pop(linear).remove()
        replacements[linear] = Int8Linear(linear, inputs[0])

    hooks = {linear: linear.register_forward_pre_hook(observe) for linear in linears.values()}
    tower(samples)
    for name, linear in linears.items():
        tower.set_submodule(name, replacements[linear])
