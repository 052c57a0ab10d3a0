"""A `Detector` looks for a search's words, and an `ObjectFinder` puts boxes round a palace's things."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from vidloci.core import Corners, Floats, Pixels, VidlociError

if TYPE_CHECKING:
    import torch

HAND = "hand"
PERSON = "person"
FACE = "face"
RECIPE = 3  # raise it when a change to a finder changes its boxes, so that cached ones are not used
_MOST_BOXES = 24
_SAME_THING_OVERLAP = 0.4


@dataclass(frozen=True)
class Detections:
    """Every candidate box, unfiltered, on the CPU. Tensors keep their gradients, for training an adapter."""

    centres: "torch.Tensor"
    """Boxes x 2: across and down, as fractions of the picture."""
    sizes: "torch.Tensor"
    """Their widths and heights, likewise."""
    logits: "torch.Tensor"
    """Boxes x names."""
    features: "Callable[[], torch.Tensor]"
    """Gives boxes x channels, which only heads of the first recipe read."""


class Detector(Protocol):
    network: "torch.nn.Module"
    adapter_targets: str
    """A pattern for the names of the layers that LoRA may adapt."""
    threshold: float
    """The confidence at which a thing counts as found."""

    def detect(self, picture: Pixels, names: Sequence[str]) -> Detections:
        """Several threads may call it at once."""


@runtime_checkable
class LateFusion(Protocol):
    """A detector whose boxes do not depend on the names, so that they can be kept for later questions."""

    def embed_boxes(self, picture: Pixels) -> "torch.Tensor": ...

    def match(self, boxes: "torch.Tensor", names: Sequence[str]) -> Detections: ...


@dataclass(frozen=True)
class Box:
    name: str
    score: float
    corners: Corners


class ObjectFinder(Protocol):
    def find(self, picture: Pixels) -> list[Box]: ...


class Tracker(Protocol):
    def update(self, boxes: Sequence[Box]) -> dict[int, Box]:
        """Return the boxes that continue or confirm a track, by its number. Call it for empty frames too."""


def best_boxes(names: Sequence[str], scores: Floats, corners: Floats) -> list[Box]:
    """Keep one box for each thing. A hand or a person never hides what it holds."""
    import torch
    from torchvision.ops import batched_nms

    kinds = torch.tensor([(HAND, PERSON, FACE, name).index(name) for name in names], dtype=torch.long)
    kept = batched_nms(
        torch.tensor(corners).float(), torch.tensor(scores).float(), kinds, _SAME_THING_OVERLAP
    )
    order = sorted(kept.tolist(), key=lambda place: names[place] != HAND)[:_MOST_BOXES]
    return [
        Box(names[n], round(float(scores[n]), 4), tuple(corners[n].clip(0, 1).round(4).tolist()))
        for n in order
    ]


def to_corners(centres_and_sizes: Floats) -> Floats:
    centres, sizes = np.hsplit(centres_and_sizes, 2)
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def add_adapter(detector: Detector, rank: int) -> "dict[str, torch.nn.Parameter]":
    """Give the detector LoRA layers, which start by changing nothing, and return their weights."""
    import peft

    lora = peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=detector.adapter_targets)
    peft.inject_adapter_in_model(lora, detector.network)
    added = {name: weight for name, weight in detector.network.named_parameters() if "lora_" in name}
    for weight in added.values():
        weight.data = weight.data.float()  # in half precision, small steps would round to nothing
    return added


def load_adapter(detector: Detector, rank: int, weights: Mapping[str, Floats]) -> None:
    added = add_adapter(detector, rank)
    if {name: tuple(each.shape) for name, each in added.items()} != {n: w.shape for n, w in weights.items()}:
        raise VidlociError("search.checkpoint: its adapter does not fit detector.model")
    for name, parameter in added.items():
        parameter.requires_grad_(False).copy_(parameter.new_tensor(weights[name]))
