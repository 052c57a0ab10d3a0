import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from vidloci import VidlociError
from vidloci.data import read_photo

PEAK = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from vidloci.data import read_photo

with ThreadPoolExecutor(3) as pool:
    photos = list(pool.map(lambda name: read_photo(name, Path()), sys.argv[1:] * 3))
print(photos[0].pixels[0, 0, 0], photos[0].pixels[-1, -1, 0])
print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak of memory from /proc")
@pytest.mark.parametrize(("name", "size"), [("a.png", (13_000, 13_000)), ("a.jpg", (16_320, 12_240))])
def test_huge_pictures_are_read_in_little_memory_even_at_once(tmp_path, name, size):
    picture = Image.new("L", size)
    picture.paste(255, (0, size[1] // 2, *size))
    picture.save(tmp_path / name, compress_level=1)
    done = subprocess.run([sys.executable, "-c", PEAK, tmp_path / name], capture_output=True, text=True)
    assert done.stderr == ""
    top, bottom, peak_kib = map(int, done.stdout.split())
    assert (top, bottom, peak_kib < 500 << 10) == (0, 255, True)


@pytest.mark.parametrize("size", [(16_000, 16_000), (70_000, 1)])
def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path, size):
    file = tmp_path / "a.png"
    Image.new("L", (1, 1)).save(file)
    png = bytearray(file.read_bytes())
    png[16:24] = struct.pack(">II", *size)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    file.write_bytes(png)
    with pytest.raises(VidlociError, match=r"a\.png: the limit for a picture is 250 megapixels, and 65,535"):
        read_photo(str(file), tmp_path)


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.jpg"])
def test_a_shrunk_picture_is_upright_with_white_behind_it(tmp_path, name):
    picture = Image.new("RGB", (4200, 2100), "white") if name == "a.jpg" else Image.new("RGBA", (4200, 2100))
    picture.paste("red", (0, 0, 2100, 2100))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture.save(tmp_path / name, exif=exif)
    pixels = read_photo(str(tmp_path / name), tmp_path).pixels
    assert pixels.shape == (1024, 512, 3)
    assert np.allclose(pixels[:500], (255, 0, 0), atol=3)
    assert np.allclose(pixels[524:], 255, atol=3)
