"""SigLIP's vision tower at under half the work, by merging alike patches layer by layer.

The method is token merging (Bolya et al., 2023). It needs no training.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_KEPT_PER_LAYER = 0.867  # in a tower of twelve layers, which leaves 18% after the last


class MergingTower(torch.nn.Module):
    def __init__(self, vision_model: Any) -> None:
        super().__init__()
        self.vision = vision_model
        patches, depth = vision_model.embeddings.num_patches, len(vision_model.encoder.layers)
        self.counts = [patches]
        for layer in range(1, depth + 1):
            wanted = round(patches * _KEPT_PER_LAYER ** (layer * 12 / depth))
            self.counts.append(max(wanted, (self.counts[-1] + 1) // 2))

    def forward(self, pixels: Tensor) -> Tensor:
        tokens = self.vision.embeddings(pixels)
        sizes = torch.ones_like(tokens[..., :1])  # the patches that each token stands for
        for layer, before, after in zip(
            self.vision.encoder.layers, self.counts, self.counts[1:], strict=False
        ):
            attended, keys = _attend(layer.self_attn, layer.layer_norm1(tokens), sizes)
            tokens = tokens + attended
            if after < before:
                tokens, sizes = _merge(tokens, sizes, keys.mean(1), before, before - after)
            tokens = tokens + layer.mlp(layer.layer_norm2(tokens))
        return _pool(self.vision.head, self.vision.post_layernorm(tokens), sizes)


def _attend(attention: Any, tokens: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    queries, keys, values = (
        project(tokens).unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)
        for project in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    # A merged token draws as much attention as its patches would have together.
    mixed = functional.scaled_dot_product_attention(
        queries, keys, values, sizes.log().transpose(1, 2)[:, None]
    )
    return attention.out_proj(mixed.transpose(1, 2).flatten(2)), keys


def _merge(tokens: Tensor, sizes: Tensor, keys: Tensor, count: int, fewer: int) -> tuple[Tensor, Tensor]:
    """Average the `fewer` even tokens that best match an odd token into their matches."""
    keys = functional.normalize(keys, dim=-1)
    likeness, match = (keys[:, ::2] @ keys[:, 1::2].transpose(1, 2)).max(-1)
    order = likeness.argsort(dim=1, descending=True)
    stay = order[:, fewer:, None] * 2
    goes_to = torch.where(order.argsort(dim=1) < fewer, match, -1)
    # One matrix product does it all, which converts to faster code than gather and scatter.
    every, odd = torch.arange(count, device=tokens.device), torch.arange(count // 2, device=tokens.device)
    joins = (goes_to[:, every // 2][:, None] == odd[:, None]) & (every % 2 == 0)
    members = torch.cat([stay == every, joins | (every == 2 * odd[:, None] + 1)], dim=1).to(tokens.dtype)
    weights = members * sizes.transpose(1, 2)
    merged_sizes = weights.sum(-1, keepdim=True)
    return (weights / merged_sizes) @ tokens, merged_sizes


def _pool(head: Any, tokens: Tensor, sizes: Tensor) -> Tensor:
    probe = head.probe.expand(tokens.shape[0], -1, -1)
    pooled, _ = head.attention(
        probe, tokens, tokens, key_padding_mask=sizes.log()[..., 0], need_weights=False
    )
    return (pooled + head.mlp(head.layernorm(pooled)))[:, 0]
