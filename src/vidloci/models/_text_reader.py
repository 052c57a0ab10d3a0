"""Find and read lines of text in a picture, with the PP-OCR networks that rapidocr ships, on OpenVINO."""

import threading
from importlib.resources import files
from typing import Any, TypeAlias

import numpy as np

from vidloci.core import Pixels, usable_cores

Rectangle: TypeAlias = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

TEXT_READER = "PP-OCRv6"
_STRIDE = 32  # the detector takes sides that are multiples of this
_LEAST_CONFIDENCE = 0.8
_LEAST_CHARACTERS = 2  # icons are read as single characters


class TextReader:
    def __init__(self, device: str) -> None:
        from rapidocr import EngineType, RapidOCR
        from rapidocr.ch_ppocr_det import TextDetector
        from rapidocr.ch_ppocr_rec import TextRecognizer

        # Given the files in its own wheel, rapidocr downloads nothing.
        weights = files("rapidocr") / "models"
        changes = {
            "Global.log_level": "error",
            "EngineConfig.openvino.inference_num_threads": usable_cores(),
            "EngineConfig.openvino.enable_cpu_pinning": False,
            "Det.engine_type": EngineType.OPENVINO,
            "Det.model_path": str(weights / f"{TEXT_READER}_det_small.onnx"),
            "Det.limit_side_len": _STRIDE,
            "Rec.engine_type": EngineType.OPENVINO,
            "Rec.model_path": str(weights / f"{TEXT_READER}_rec_small.onnx"),
            "Rec.rec_img_shape": [3, 48, 48],  # short lines are not padded
        }
        settings = RapidOCR(params=changes).cfg
        settings.Det.engine_cfg = settings.Rec.engine_cfg = settings.EngineConfig.openvino
        settings.Rec.font_path = None
        self._detector = TextDetector(settings.Det)
        self._recogniser = TextRecognizer(settings.Rec)
        self._in_use = threading.Lock()

    def find(self, pixels: Pixels, scale: float = 1.0) -> list[Rectangle]:
        """The level lines in reading order. A `scale` under 1 is quicker, and misses the smallest."""
        height, width = pixels.shape[:2]
        size = [max(1, round(side * scale / _STRIDE)) * _STRIDE for side in (width, height)]
        with self._in_use:
            found = self._detector(_resized(pixels, size)).boxes
        if found is None:
            return []
        corners = np.asarray(found) * [width / size[0], height / size[1]]
        boxes = np.hstack([corners.min(1), corners.max(1)]).round().astype(int).tolist()
        return [(left, top, right, low) for left, top, right, low in boxes if right - left > low - top > 4]

    def read(self, line: Pixels) -> str:
        """Empty if it is not legible."""
        from rapidocr.ch_ppocr_rec import TextRecInput

        # Each new width costs OpenVINO a compilation, so there are few.
        width = _STRIDE * max(2, round(line.shape[1] / line.shape[0] * 1.25))
        with self._in_use:
            reading = self._recogniser(TextRecInput(_resized(line, [width, 48])))
        text = reading.txts[0].strip()
        is_legible = reading.scores[0] >= _LEAST_CONFIDENCE
        return text if is_legible and sum(map(str.isalnum, text)) >= _LEAST_CHARACTERS else ""


def _resized(pixels: Pixels, size: list[int]) -> Any:
    """In the order of colours that the networks take."""
    import cv2

    method = cv2.INTER_AREA if size[1] < pixels.shape[0] / 2 else cv2.INTER_LINEAR
    return cv2.cvtColor(cv2.resize(pixels, size, interpolation=method), cv2.COLOR_RGB2BGR)
