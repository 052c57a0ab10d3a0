"""What every open-vocabulary detector does: find named things in one picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from vidloci.core import DetectorConfig, Floats, Pixels, VidlociError

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Detections:
    """Every candidate box, unfiltered. Tensors keep their gradients, for training an adapter."""

    centres: "torch.Tensor"
    """Boxes x 2: across and down, as fractions of the picture."""
    logits: "torch.Tensor"
    """Boxes x names."""
    features: "torch.Tensor"
    """Boxes x channels. They depend on the names, so they relate the question to the place."""


class Detector(Protocol):
    network: "torch.nn.Module"
    adapter_targets: str
    """A pattern for the names of the layers that LoRA may adapt."""
    threshold: float
    """The confidence at which a thing counts as found."""

    def detect(self, picture: Pixels, names: Sequence[str]) -> Detections: ...


def open_detector(config: DetectorConfig, device: str) -> Detector:
    if config.backend == "yolo_world":
        from vidloci.models._ultralytics import YoloWorldDetector

        return YoloWorldDetector(config, device)
    from vidloci.models._detector_owl import OwlDetector

    return OwlDetector(config, device)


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
