"""Choose the device and number type. On a plain CPU this is done without importing torch."""

import os
import platform
import re
import sys
from functools import cache
from pathlib import Path

from vidloci.core._messages import VidlociError, first_line, log


@cache
def pick_device(setting: str) -> str:
    """Return the device that a setting names. `auto` is the GPU if torch can compute on it, or the CPU."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", setting):
        raise VidlociError(f"device={setting}: choose from auto, cpu, mps, cuda, cuda:N")
    if setting == "cpu" or (setting == "auto" and not _may_have_gpu()):
        return "cpu"
    import torch

    usual_gpu = "mps" if sys.platform == "darwin" else "cuda"
    device = usual_gpu if setting == "auto" else setting
    fault = _fault_of(device)
    if not fault:
        return device
    if setting != "auto":
        raise VidlociError(f"device={setting}: {fault}")
    # On Windows, only NVIDIA's driver leads here, and PyPI's torch counts no cards.
    if torch.cuda.device_count() or sys.platform == "win32":
        log.warning("Using the CPU, because %s. device=cpu chooses it without this warning", fault)
    return "cpu"


def own_gpu() -> str:
    """Return the CUDA device of this process's local rank."""
    import torch

    rank = os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0
    return f"cuda:{int(rank) % torch.cuda.device_count()}"


def _fault_of(device: str) -> str | None:
    """Say why torch cannot compute on a GPU. It counts cards that are too old for it, so one sum is tried."""
    import torch

    if device != "mps" and sys.platform == "win32" and not torch.backends.cuda.is_built():
        return "this build of torch has no CUDA; install one that has from pytorch.org"
    count = torch.backends.mps.is_available() if device == "mps" else torch.cuda.device_count()
    if int(device.partition(":")[2] or 0) >= count:
        return "torch finds no such device on this machine"
    try:
        torch.ones(2, device=own_gpu() if device == "cuda" else device).sum().item()
    except Exception as error:  # its type depends on the build of torch
        return f"torch cannot use the GPU ({first_line(error)})"
    return None


def pick_precision(device: str) -> str:
    """Pick the fastest floating-point type that the device computes natively."""
    if device != "cpu":
        return "float16"
    return "bfloat16" if "avx512bf16" in cpu_flags() else "float32"


def has_fast_int8() -> bool:
    """Tell whether 8-bit arithmetic beats float32 here. On ARM, OpenVINO only simulates it."""
    return "avx2" in cpu_flags()


@cache
def cpu_flags() -> frozenset[str]:
    """Return the processor's instruction sets, under NumPy's names in lower case."""
    from numpy._core._multiarray_umath import __cpu_features__

    return frozenset(name.lower() for name, is_present in __cpu_features__.items() if is_present)


def usable_cores() -> int:
    """Return the cores that this process may use, which OMP_NUM_THREADS can lower as it does for torch."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(limit)) if limit.isdigit() and int(limit) > 0 else cores


def _may_have_gpu() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    if sys.platform == "win32":
        return Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32/nvcuda.dll").exists()
    return any(Path("/dev", node).exists() for node in ("nvidiactl", "dxg", "kfd"))
