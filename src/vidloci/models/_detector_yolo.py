"""YOLO-World. This is the only module that imports ultralytics, which is licensed under the AGPL."""

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from transformers import AutoTokenizer, CLIPTextModelWithProjection

from vidloci.core._cache import cache_folder
from vidloci.core._config import DetectorConfig
from vidloci.core._errors import VidlociError, first_line
from vidloci.core._hardware import pick_device, usable_cores
from vidloci.core._types import Pixels
from vidloci.models._detector import Detections
from vidloci.models._hub import load_pretrained

_STRIDE = 32
_LONGEST_SIDE = 1280


class YoloWorldDetector:
    adapter_targets = r"model\.\d+\.cv2\.conv"
    threshold = 0.6

    def __init__(self, config: DetectorConfig, device: str) -> None:
        self._device = pick_device(device)
        self.network = _load(Path(config.model)).float().to(self._device).eval().requires_grad_(False)
        # ultralytics would install CLIP from a git address. These are the same text vectors.
        self._tokenizer = load_pretrained(AutoTokenizer.from_pretrained, config.text_model)
        self._text = load_pretrained(CLIPTextModelWithProjection.from_pretrained, config.text_model).eval()

    def detect(self, picture: Pixels, names: Sequence[str]) -> Detections:
        with torch.no_grad():
            tokens = self._tokenizer(list(names), padding=True, truncation=True, return_tensors="pt")
            texts = functional.normalize(self._text(**tokens).text_embeds.float(), dim=-1)
        image, scale = Image.fromarray(picture), min(1, _LONGEST_SIDE / max(picture.shape))
        width, height = (max(1, round(side * scale / _STRIDE)) * _STRIDE for side in image.size)
        pixels = torch.from_numpy(np.array(image.resize((width, height)))).permute(2, 0, 1)[None] / 255

        self.network.model[-1].nc = len(names)
        decoded, raw = self.network.predict(pixels.to(self._device), txt_feats=texts[None].to(self._device))
        # The neck's three maps, whose channels differ in number, pooled to the same number.
        channels = min(level.shape[1] for level in raw["feats"])
        features = [
            functional.avg_pool1d(f[0].flatten(1).T, f.shape[1] // channels)[:, :channels]
            for f in raw["feats"]
        ]
        centres = decoded[0, :2].T / decoded.new_tensor([width, height])
        return Detections(centres, raw["scores"][0].T, torch.cat(features))


def _load(weights: Path) -> Any:
    if not weights.is_file():
        raise VidlociError(f"detector.model={weights}: no such file; download one such as yolov8s-worldv2.pt")
    settings_folder = cache_folder("models") / "ultralytics"
    settings_folder.mkdir(parents=True, exist_ok=True)
    os.environ["ULTRALYTICS_SAFE_LOAD"] = "1"  # otherwise a weights file is fully unpickled
    os.environ.setdefault("YOLO_CONFIG_DIR", str(settings_folder))
    os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))  # it would set 1
    try:
        with redirect_stdout(sys.stderr):
            from ultralytics.nn.tasks import WorldModel, load_checkpoint
    except ImportError as error:
        raise VidlociError(
            "detector.backend=yolo_world needs the 'yolo' extra: pip install '.[yolo]'"
        ) from error
    try:
        network = load_checkpoint(str(weights))[0]
    except Exception as error:  # it raises many kinds
        raise VidlociError(f"detector.model={weights}: cannot be loaded ({first_line(error)})") from error
    if not isinstance(network, WorldModel):
        raise VidlociError(f"detector.model={weights}: not a YOLO-World model")
    return network
