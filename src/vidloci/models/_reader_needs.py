"""Find out what a local reader needs of this machine, before its weights are downloaded."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from vidloci.core import ReaderConfig, VidlociError, pick_device, pick_precision, usable_cores
from vidloci.models._downloading import cached_folder, files_of

_GB = 1e9
_WORKING_GB = 3.0  # for the conversation, and the other models
_FEW_CORES = 8


@dataclass(frozen=True)
class Needs:
    download_gb: float
    memory_gb: float
    device: str

    def __str__(self) -> str:
        download = f"a download of {self.download_gb:.1f} GB and " if self.download_gb else ""
        needs = f"It needs {download}about {self.memory_gb:.0f} GB of memory on the {_name_of(self.device)}."
        is_slow = self.device == "cpu" and usable_cores() < _FEW_CORES
        return needs + f" On {usable_cores()} cores, a question will take many minutes." * is_slow


def needs_of(config: ReaderConfig, device_setting: str) -> Needs:
    """Give its needs, or refuse it if it cannot fit. Its weights are taken to be stored in 16 bits."""
    device = pick_device(device_setting)
    weights_gb, download_gb = _sizes_gb(config.model)
    precision = pick_precision(device) if config.precision == "auto" else config.precision
    needs = Needs(download_gb, weights_gb * (2 if precision == "float32" else 1) + _WORKING_GB, device)
    if needs.memory_gb > (memory_gb := _memory_gb(device)):
        raise VidlociError(
            f"{config.model} needs about {needs.memory_gb:.0f} GB of memory, and the {_name_of(device)} has "
            f"{memory_gb:.0f}; set reader.model to a smaller one, or use a quantised one in Ollama"
        )
    return needs


@cache
def _sizes_gb(name: str) -> tuple[float, float]:
    """Give the size of the weights, and of what is still to be downloaded."""
    folder = Path(name) if Path(name).is_dir() else cached_folder(name)
    if folder and (here := list(folder.glob("*.safetensors"))):
        return sum(file.stat().st_size for file in here) / _GB, 0
    sizes = [(file.file_size / _GB, file.will_download) for file in files_of(name)]
    return sum(size for size, _ in sizes), sum(size for size, is_missing in sizes if is_missing)


def _memory_gb(device: str) -> float:
    if device == "cpu":
        return psutil.virtual_memory().total / _GB
    import torch

    if device == "mps":
        return torch.mps.recommended_max_memory() / _GB
    return torch.cuda.get_device_properties(device).total_memory / _GB


def _name_of(device: str) -> str:
    return "processor" if device == "cpu" else "GPU"
