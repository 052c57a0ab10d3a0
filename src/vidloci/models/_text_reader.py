"""Find and read lines of text in a picture, with the PP-OCR networks that rapidocr ships, on OpenVINO."""

import threading
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

import numpy as np

from vidloci.core import Floats, Pixels, pick_precision, usable_cores

TEXT_READER = "PP-OCRv6"
_STRIDE = 32  # the detector takes sides that are multiples of this
_LINE_HEIGHT = 48
_LEAST_CONFIDENCE = 0.8
_MOST_DOUBT = 0.25  # for each character; chosen on a screencast, and on drawn lines in unknown scripts
_LEAST_CHARACTERS = 2  # icons are read as single characters
_LONG = 4  # times its height. Shorter boxes are often found on things that are not text
_LEVEL = 0.25  # a line that rises by less than this share of its height is read as it stands


@dataclass(frozen=True, eq=False)
class TextBox:
    """The outline of one line, which may be tilted."""

    corners: Floats
    """The x and y of each corner in pixels, clockwise from the top left."""

    @cached_property
    def size(self) -> tuple[float, float]:
        """Return the line's own length and height."""
        length, height = np.linalg.norm(self.corners[[1, 3]] - self.corners[0], axis=1)
        return length, height

    @property
    def is_long(self) -> bool:
        length, height = self.size
        return length > _LONG * height

    @cached_property
    def area(self) -> tuple[slice, slice]:
        """Return the rows and the columns that it reaches."""
        left, top = self.corners.min(0).round().astype(int)
        right, bottom = self.corners.max(0).round().astype(int)
        return slice(top, bottom), slice(left, right)

    def cut(self, pixels: Pixels) -> Pixels:
        """Return the line's own picture, turned level."""
        from rapidocr.utils.process_img import get_rotate_crop_image

        rise = abs(self.corners[1, 1] - self.corners[0, 1])
        if rise < _LEVEL * self.size[1]:
            return pixels[self.area]
        return get_rotate_crop_image(pixels, self.corners.astype(np.float32))

    def is_mostly_in(self, other: "TextBox") -> bool:
        import cv2

        shared, _ = cv2.intersectConvexConvex(*np.array([self.corners, other.corners], np.float32))
        length, height = self.size
        return shared > length * height / 2


class TextReader:
    """The networks are run here, since rapidocr would make an OpenVINO core for each."""

    def __init__(self, device: str) -> None:
        from rapidocr.ch_ppocr_det.utils import DBPostProcess
        from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode

        from vidloci.models._openvino import CORE

        options = {
            "INFERENCE_NUM_THREADS": usable_cores(),
            "ENABLE_CPU_PINNING": False,
            # Left to itself, OpenVINO takes float16 on ARM, in which these networks are unchecked.
            "INFERENCE_PRECISION_HINT": "bf16" if pick_precision("cpu") == "bfloat16" else "f32",
        }
        weights = files("rapidocr") / "models"
        recogniser = CORE.read_model(str(weights / f"{TEXT_READER}_rec_small.onnx"))
        self._detector = CORE.compile_model(str(weights / f"{TEXT_READER}_det_small.onnx"), "CPU", options)
        self._recogniser = CORE.compile_model(recogniser, "CPU", options)
        self._outline = DBPostProcess(box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)
        self._decode = CTCLabelDecode(recogniser.get_rt_info()["framework"]["character"].value.splitlines())
        self._in_use = threading.Lock()

    def find(self, pixels: Pixels, scale: float = 1.0) -> list[TextBox]:
        """Return the lines in reading order. A `scale` under 1 is quicker, and misses the smallest."""
        from rapidocr.ch_ppocr_det import TextDetector

        height, width = pixels.shape[:2]
        size = [max(1, round(side * scale / _STRIDE)) * _STRIDE for side in (width, height)]
        found, _ = self._outline(self._run(self._detector, pixels, size), size[::-1])
        stretch = [width / size[0], height / size[1]]
        boxes = [TextBox(corners * stretch) for corners in TextDetector.sorted_boxes(found)]
        return [box for box in boxes if box.size[0] > box.size[1] > 4]

    def read(self, line: Pixels) -> str:
        """Return the text of one level line, or "" if it is not legible."""
        # Each new width costs OpenVINO a compilation, so there are few.
        width = _STRIDE * max(2, round(line.shape[1] / line.shape[0] * 1.25))
        chances = self._run(self._recogniser, line, [width, _LINE_HEIGHT])
        ((text, confidence),), _ = self._decode(chances)
        if confidence < _LEAST_CONFIDENCE or sum(map(str.isalnum, text)) < _LEAST_CHARACTERS:
            return ""
        # The confidence is only of what it wrote. Letters that it does not know leave doubt in between.
        doubt = (1 - chances.max(2)).sum() / len(text.replace(" ", ""))
        return text.strip() if doubt <= _MOST_DOUBT else ""

    def _run(self, network: Any, pixels: Pixels, size: list[int]) -> Floats:
        # Both networks take blue, green and red planes, from -1 to 1.
        import cv2

        method = cv2.INTER_AREA if size[1] < pixels.shape[0] / 2 else cv2.INTER_LINEAR
        planes = cv2.resize(pixels, size, interpolation=method).transpose(2, 0, 1)[::-1]
        with self._in_use:
            return network(planes[None].astype(np.float32) / 127.5 - 1)[0]
