"""WebDataset tar files of JSON, JPEG and NumPy members. Nothing in them is unpickled."""

import io
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from vidloci.core import Pixels, VidlociError, atomic_path, first_line

Item = TypeVar("Item")


def write_tar(path: Path, samples: Iterable[dict[str, Any]]) -> None:
    import webdataset

    with atomic_path(path) as partial, partial.open("wb") as file, webdataset.TarWriter(file, mtime=0) as tar:
        for number, members in enumerate(samples):
            tar.write({"__key__": f"{number:08}", **members})  # a key ends at its first dot, so ids go inside


def read_tar(path: Path, parse: Callable[[dict[str, Any]], Item]) -> Iterator[Item]:
    from webdataset import tariterators

    # The file is opened here, since webdataset would read a name such as "pipe:..." as a command.
    with path.open("rb") as file:
        try:
            members = tariterators.tar_file_expander([{"url": path.name, "stream": file}])
            yield from map(parse, tariterators.group_by_keys(members))
        except (tarfile.TarError, KeyError, TypeError, ValueError) as error:
            raise VidlociError(f"{path}: damaged ({first_line(error)}); delete it and shard again") from error


def to_jpeg(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return jpeg.getvalue()


def from_jpegs(jpegs: Sequence[bytes]) -> list[Pixels]:
    return [np.asarray(Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("RGB")) for jpeg in jpegs]
