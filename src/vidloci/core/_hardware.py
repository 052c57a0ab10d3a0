"""Choose the device and number type. On a plain CPU this is done without importing torch."""

import os
import platform
import re
import sys
from functools import cache
from pathlib import Path

from vidloci.core._messages import VidlociError


@cache
def pick_device(setting: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", setting):
        raise VidlociError(f"device={setting}: choose from auto, cpu, mps, cuda, cuda:N")
    if setting == "cpu" or (setting == "auto" and not _may_have_gpu()):
        return "cpu"
    import torch

    present = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present += ["cuda"] * bool(present) + ["mps"] * torch.backends.mps.is_available()
    if setting == "auto":
        return present[-1] if present else "cpu"
    if setting not in present:
        raise VidlociError(f"device={setting}: torch finds no such device on this machine")
    return setting


def pick_precision(device: str) -> str:
    """The fastest floating-point type that the device computes natively."""
    if device != "cpu":
        return "float16"
    return "bfloat16" if cpu_flags() & {"avx512_bf16", "amx_bf16"} else "float32"


@cache
def cpu_flags() -> frozenset[str]:
    """The instruction sets that Linux reports. Elsewhere none are assumed."""
    info = Path("/proc/cpuinfo")
    found = re.search(r"^(?:flags|Features)\s*:(.*)$", info.read_text(), re.M) if info.exists() else None
    return frozenset(found[1].split() if found else ())


def usable_cores() -> int:
    """The cores that this process may use, which OMP_NUM_THREADS can lower as it does for torch."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(limit)) if limit.isdigit() and int(limit) > 0 else cores


def _may_have_gpu() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    if sys.platform == "win32":
        return Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32/nvcuda.dll").exists()
    return any(Path("/dev", node).exists() for node in ("nvidiactl", "dxg", "kfd"))
