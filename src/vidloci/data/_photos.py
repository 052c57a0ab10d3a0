"""Pictures to search by: a file, or a frame of a video."""

import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from vidloci.core import Photo, Pixels, VidlociError, first_line
from vidloci.video import Video

_FRAME = re.compile(r"(?:(?P<video>.+)@)?(?P<time>(?:\d+:){0,2}\d+(?:\.\d+)?)")
_FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "TIFF"]
_SIDE = 1024


def read_photo(name: str, searched: Path) -> Photo:
    """`name` is a picture's file, `VIDEO@TIME`, or a time in the video that is searched."""
    frame = _FRAME.fullmatch(name)
    if frame and not Path(name).exists():
        if not frame["video"] and searched.is_dir():
            raise VidlociError(f"--like {name}: in a folder, name the video too, as VIDEO@{name}")
        parts = reversed(frame["time"].split(":"))
        time_s = sum(float(part) * 60**power for power, part in enumerate(parts))
        return Photo(Video(frame["video"] or searched).frames_at([time_s], _SIDE)[0].pixels)
    return Photo(_read_picture(name))


def _read_picture(name: str) -> Pixels:
    """Upright, with white behind what is transparent."""
    from pillow_heif import register_heif_opener

    register_heif_opener()
    try:
        with Image.open(name, formats=_FORMATS) as opened:
            picture = ImageOps.exif_transpose(opened)
            if picture.mode.startswith("I;16"):  # Pillow would clip it to white
                picture = picture.point(lambda level: level / 257)
            picture = picture.convert("RGBA")
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise VidlociError(f"--like {name}: not a picture that can be read ({cause})") from error
    picture.thumbnail((_SIDE, _SIDE))
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    return np.asarray(on_white.convert("RGB"))
