"""Load pretrained models, from disk when they are there, and give each its place on a device."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from PIL import Image

from vidloci.core import VidlociError, content_stamp, digest, first_line, own_gpu, pick_device
from vidloci.models._downloading import cached_folder, download

_LOADING = threading.Lock()  # transformers changes torch's global defaults while it builds a network
_DEVICE_LOCKS = {"mps": threading.RLock()}  # Metal aborts the process if two threads use it at once


def own_device(setting: str) -> str:
    """This process's device. A GPU gets its number, since plain "cuda" is GPU 0 in every new thread."""
    device = pick_device(setting)
    return own_gpu() if device == "cuda" else device


def device_lock(device: Any) -> AbstractContextManager[Any]:
    """Hold this while tensors go to a device, are computed there and come back."""
    return _DEVICE_LOCKS.get(str(device).partition(":")[0], nullcontext())


def load_network(kind: Any, name: str, device: str, precision: str = "float32") -> Any:
    """Load a transformers model, frozen. Scores that meet a fixed threshold need the default precision."""
    with _LOADING:
        network = load_pretrained(kind.from_pretrained, name, dtype=precision)
    with device_lock(own_device(device)):
        return network.to(own_device(device)).eval().requires_grad_(False)


def load_pretrained(load: Callable[..., Any], name: str, **options: Any) -> Any:
    """Call a `from_pretrained`-like function on a hub name or a folder."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    folder = Path(name)
    if not folder.exists():
        # Given a name, transformers asks the hub about adapters in spite of local_files_only.
        if cached := cached_folder(name):
            with suppress(OSError, ValueError):
                return load(str(cached), local_files_only=True, **options)
        folder = download([name])[name]
    try:
        return load(str(folder), local_files_only=True, **options)
    except (OSError, ValueError) as error:
        raise VidlociError(f"cannot load the model '{name}': {first_line(error)}") from error


def model_identity(name: str) -> str:
    """Return a hub name, or for a local file or folder a name that follows its content, not its place."""
    path = Path(name)
    if not path.exists():
        return name
    files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    return f"{path.name}@{digest([(file.name, content_stamp(file)) for file in files])}"


def photograph(name: str) -> Image.Image:
    """Load a photograph that scikit-image ships under CC0 or in the public domain."""
    import skimage.data

    return Image.fromarray(getattr(skimage.data, name)()).convert("RGB")
