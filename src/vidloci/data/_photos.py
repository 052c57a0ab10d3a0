"""Pictures to search by: a file, or a frame of a video."""

import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from vidloci.core import Photo, Pixels, VidlociError, first_line
from vidloci.video import Video

_FRAME = re.compile(r"(?:(?P<video>.+)@)?(?P<time>(?:\d+:){0,2}\d+(?:\.\d+)?)")
_FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "TIFF"]
_SIDE = 1024
_MOST_PIXELS = 250_000_000
_MOST_SIDE = 65_535
_STRIP_ROWS = 8  # of the shrunk picture
_TOO_LARGE = (
    f"the limit for a picture is {_MOST_PIXELS // 10**6} megapixels, and {_MOST_SIDE:,} pixels a side"
)
_decoding = threading.Lock()  # only JPEG can be decoded at a smaller size, so others may take 1 GB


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
    """Read a picture upright, with white behind what is transparent."""
    try:
        with _decoding, _open(name) as opened:
            picture = _shrunk(opened)
    except Image.DecompressionBombError as error:
        raise VidlociError(f"--like {name}: {_TOO_LARGE}") from error
    except Image.UnidentifiedImageError as error:
        raise VidlociError(f"--like {name}: not a picture that can be read; use JPEG, PNG or WebP") from error
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise VidlociError(f"--like {name}: not a picture that can be read ({cause})") from error
    picture.thumbnail((_SIDE, _SIDE))
    return np.asarray(picture)


@contextmanager
def _open(name: str) -> Iterator[Image.Image]:
    """Open a picture under our limit. Pillow's own is for the whole process, so it is put back afterwards."""
    from pillow_heif import register_heif_opener

    register_heif_opener()
    usual_limit = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = _MOST_PIXELS // 2  # Pillow warns above this, and refuses above twice this
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Path(name).open("rb") as file,  # given a name, Pillow does not turn a TIFF upright
            Image.open(file, formats=_FORMATS) as opened,
        ):
            if max(opened.size) > _MOST_SIDE:
                raise Image.DecompressionBombError
            yield opened
    finally:
        Image.MAX_IMAGE_PIXELS = usual_limit


def _shrunk(opened: Image.Image) -> Image.Image:
    """Convert and shrink a picture strip by strip, so that no copy is made at its full size."""
    opened.draft(None, (_SIDE, _SIDE))
    opened.load()
    factor = max(1, max(opened.size) // (2 * _SIDE))
    shrunk = Image.new("RGB", (math.ceil(opened.width / factor), math.ceil(opened.height / factor)), "white")
    for row in range(0, shrunk.height, _STRIP_ROWS):
        strip = opened.crop((0, row * factor, opened.width, min((row + _STRIP_ROWS) * factor, opened.height)))
        if strip.mode.startswith("I;16"):  # Pillow would clip it to white
            strip = strip.convert("I").point(lambda level: level / 257)
        strip = strip.convert("RGBA").reduce(factor)
        shrunk.paste(strip, (0, row), mask=strip)
    shrunk.getexif()[ExifTags.Base.Orientation] = opened.getexif().get(ExifTags.Base.Orientation, 1)
    return ImageOps.exif_transpose(shrunk)
