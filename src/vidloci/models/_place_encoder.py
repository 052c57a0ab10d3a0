"""What a place looks like: DINOv2 by default, or the vision half of a CLIP or a SigLIP."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from vidloci.core import Floats, Pixels, VidlociError, pick_device, pick_precision, torch_dtype
from vidloci.models._loading import load_pretrained, model_identity

_DINO_PATCHES = 12  # along each side


class PlaceEncoder:
    def __init__(self, name: str, device: str) -> None:
        self._name, self._device = name, device
        self.model = model_identity(name)
        self.identity = self.model, _DINO_PATCHES

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        """Unit vectors. Pictures are stretched, not cropped, since their edges show most of the place."""
        import torch

        network, processor = self._loaded
        is_dino = network.config.model_type.startswith("dinov2")
        side = (
            _DINO_PATCHES * network.config.patch_size if is_dino else network.config.vision_config.image_size
        )
        images = [
            Image.fromarray(picture).resize((side, side), Image.Resampling.BICUBIC) for picture in pictures
        ]
        pixels = processor(images, do_resize=False, do_center_crop=False, return_tensors="pt").pixel_values
        with torch.inference_mode():
            pixels = pixels.to(network.device, network.dtype)
            pooled = (
                _surroundings(network(pixels))
                if is_dino
                else network.get_image_features(pixels).pooler_output
            )
            vectors = pooled.float().cpu().numpy()
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoImageProcessor, AutoModel

        device = pick_device(self._device)
        network = load_pretrained(
            AutoModel.from_pretrained, self._name, dtype=torch_dtype(pick_precision(device))
        )
        if not network.config.model_type.startswith(("dinov2", "clip", "siglip")):
            raise VidlociError(f"palace.place_model={self._name}: not a DINOv2, a CLIP or a SigLIP")
        return network.to(device).eval(), load_pretrained(AutoImageProcessor.from_pretrained, self._name)


def _surroundings(output: Any) -> Any:
    """The mean of the patches along the top and the sides. The rest is mostly hands and what they hold."""
    import torch

    quarter = _DINO_PATCHES // 4
    border = torch.zeros(_DINO_PATCHES, _DINO_PATCHES, dtype=torch.bool)
    border[:quarter] = border[:-quarter, :quarter] = border[:-quarter, -quarter:] = True
    return output.last_hidden_state[:, -border.numel() :][:, border.flatten()].float().mean(1)
