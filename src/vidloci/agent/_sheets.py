"""A contact sheet: several frames in one picture, each with a label. It costs what one frame does."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from vidloci.core import Pixels

_GAP = 2  # pixels between tiles
_LABEL_HEIGHT = 16


def contact_sheet(pictures: Sequence[Pixels], labels: Sequence[str], side: int) -> Pixels:
    """Lay the pictures out in rows, as large as a square of this side allows."""
    height, width = pictures[0].shape[:2]

    def scale_with(columns: int) -> float:
        rows = math.ceil(len(pictures) / columns)
        return min((side // columns - _GAP) / width, (side // rows - _LABEL_HEIGHT) / height)

    columns = max(range(1, len(pictures) + 1), key=scale_with)
    tile = max(1, int(width * scale_with(columns))), max(1, int(height * scale_with(columns)))
    across, down = tile[0] + _GAP, tile[1] + _LABEL_HEIGHT
    sheet = Image.new("RGB", (columns * across, math.ceil(len(pictures) / columns) * down))
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(_LABEL_HEIGHT - 2)
    for place, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        left, top = place % columns * across, place // columns * down
        draw.text((left + _GAP, top), label, "white", font)
        sheet.paste(ImageOps.pad(Image.fromarray(picture), tile), (left, top + _LABEL_HEIGHT))
    return np.asarray(sheet)
