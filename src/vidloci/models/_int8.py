"""Rewrite a transformer's linear layers so that OpenVINO runs them in 8 bits.

Each token is scaled by its own largest value at run time. A fixed scale would need calibration
pictures like the user's, and loses ten times as much on the few that we can ship.
"""

import torch
from torch import Tensor
from torch.nn import functional

_WEIGHT_LIMIT = 63  # 7 bits: without VNNI, sums of full 8-bit products overflow
_SMOOTHING = 0.3


class Int8Linear(torch.nn.Module):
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
        smoothing = spread**_SMOOTHING / linear.weight.square().mean(0).sqrt().clamp(min=1e-6) ** (
            1 - _SMOOTHING
        )
        weight = linear.weight * smoothing
        step = weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / _WEIGHT_LIMIT
        self.register_buffer("centre", centre)
        self.register_buffer("gain", 1 / smoothing)
        self.register_buffer("codes", (weight / step).round().to(torch.int8))
        self.register_buffer("step", step)
        self.register_buffer("bias", linear(centre))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = (tokens - self.centre) * self.gain
        peak = (tokens * tokens).amax(-1, keepdim=True).sqrt() + 1e-6
        rounded = torch.fake_quantize_per_tensor_affine(tokens / peak, 1 / 127, 0, -128, 127)
        return functional.linear(rounded, self.codes.float() * self.step) * peak + self.bias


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
