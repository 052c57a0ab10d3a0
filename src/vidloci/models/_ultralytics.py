"""YOLO-World, RT-DETR and ByteTrack: the only module that imports ultralytics, which is under the AGPL."""

import io
import os
import threading
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from transformers import AutoTokenizer, CLIPTextModelWithProjection

from vidloci.core import DetectorConfig, Pixels, VidlociError, cache_folder, first_line, usable_cores
from vidloci.models._detector import Box, Detections, best_boxes, to_corners
from vidloci.models._loading import device_lock, load_network, load_pretrained, own_device

_STRIDE = 32
_LONGEST_SIDE = 1280
_RT_DETR_SIDE = 640
_RT_DETR_LEAST = 0.4
_TRACKING_SIDE = 1000
_LOST_FRAMES = 4


class YoloWorldDetector:
    adapter_targets = r"model\.\d+\.cv2\.conv"
    threshold = 0.6

    def __init__(self, config: DetectorConfig, device: str) -> None:
        self._device = own_device(device)
        self.network = _load(Path(config.model), "WorldDetect", "detector.model", self._device)
        # ultralytics would install CLIP from a git address. These are the same text vectors.
        self._tokenizer = load_pretrained(AutoTokenizer.from_pretrained, config.text_model)
        self._text = load_network(CLIPTextModelWithProjection, config.text_model, self._device)
        self._detecting = threading.Lock()  # the head keeps the number of names that it was last given

    def detect(self, picture: Pixels, names: Sequence[str]) -> Detections:
        image = Image.fromarray(picture)
        scale = min(1, _LONGEST_SIDE / max(image.size))
        size = [max(1, round(side * scale / _STRIDE)) * _STRIDE for side in image.size]
        pixels = _to_tensor(image.resize(size))
        with self._detecting, device_lock(self._device):
            tokens = self._tokenizer(list(names), padding=True, truncation=True, return_tensors="pt")
            texts = functional.normalize(self._text(**tokens.to(self._device)).text_embeds, dim=-1)
            self.network.model[-1].nc = len(names)
            decoded, raw = self.network.predict(pixels.to(self._device), txt_feats=texts[None])
            # The neck's three maps, whose channels differ in number, pooled to the same number.
            channels = min(level.shape[1] for level in raw["feats"])
            features = [
                functional.avg_pool1d(level[0].flatten(1).T, level.shape[1] // channels)[:, :channels]
                for level in raw["feats"]
            ]
            centres, sizes = (each / torch.tensor(size) for each in decoded[0, :4].T.cpu().chunk(2, dim=1))
            return Detections(centres, sizes, raw["scores"][0].T.cpu(), torch.cat(features).cpu)


class RtDetrFinder:
    def __init__(self, weights: str, device: str) -> None:
        self._device = own_device(device)
        self._network = _load(Path(weights), "RTDETRDecoder", "palace.detector", self._device)

    def find(self, picture: Pixels) -> list[Box]:
        pixels = _to_tensor(Image.fromarray(picture).resize((_RT_DETR_SIDE, _RT_DETR_SIDE)))
        with device_lock(self._device), torch.inference_mode():
            rows = self._network(pixels.to(self._device))[0][0].cpu().numpy()
        rows = rows[rows[:, 4] >= _RT_DETR_LEAST]
        names = [self._network.names[int(label)] for label in rows[:, 5]]
        return best_boxes(names, rows[:, 4], to_corners(rows[:, :4]))


class ByteTracker:
    """Follows boxes from one frame to the next, whatever they are called in each."""

    def __init__(self) -> None:
        # The boxes come filtered, and open-vocabulary scores are too low for the usual thresholds.
        thresholds = {"track_high_thresh": 0.0, "track_low_thresh": 0.0, "new_track_thresh": 0.0}
        options = SimpleNamespace(
            **thresholds, track_buffer=_LOST_FRAMES, match_thresh=0.85, fuse_score=False
        )
        self._tracker = import_tamed("ultralytics.trackers").BYTETracker(options)

    def update(self, boxes: Sequence[Box]) -> dict[int, Box]:
        rows = np.array([[*np.multiply(box.corners, _TRACKING_SIDE), box.score, 0] for box in boxes])
        found = import_tamed("ultralytics.engine.results").Boxes(rows.reshape(-1, 6), (_TRACKING_SIDE,) * 2)
        return {int(row[4]): boxes[int(row[7])] for row in self._tracker.update(found)}


def _to_tensor(image: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)[None] / 255


@cache
def import_tamed(module: str) -> Any:
    settings_folder = cache_folder("models") / "ultralytics"
    with suppress(OSError):  # it then keeps them in a temporary folder
        settings_folder.mkdir(parents=True, exist_ok=True)
    os.environ["ULTRALYTICS_SAFE_LOAD"] = "1"  # otherwise a weights file is fully unpickled
    os.environ.setdefault("YOLO_CONFIG_DIR", str(settings_folder))
    os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))  # it would set 1
    open_picture = Image.open
    with redirect_stdout(io.StringIO()):  # it announces its settings file
        imported = import_module(module)
    Image.open = open_picture  # its own tries to install a package on meeting a file that is no picture
    return imported


def _load(weights: Path, head: str, setting: str, device: str) -> Any:
    # The head says what a network is, since an RT-DETR may be saved as a plain `DetectionModel`.
    if not weights.is_file():
        raise VidlociError(f"{setting}={weights}: no such file; download the weights from ultralytics first")
    tasks = import_tamed("ultralytics.nn.tasks")
    try:
        network = tasks.load_checkpoint(str(weights))[0]
    except Exception as error:  # it raises many kinds
        raise VidlociError(f"{setting}={weights}: cannot be loaded ({first_line(error)})") from error
    found = type(network.model[-1]).__name__
    if found != head:
        raise VidlociError(f"{setting}={weights}: its head is {found}, not {head}")
    with device_lock(device):
        return network.float().to(device).eval().requires_grad_(False)
