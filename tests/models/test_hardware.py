import re
import sys
from pathlib import Path

import pytest
import torch

from vidloci import VidlociError
from vidloci.core import _hardware, cpu_flags, pick_device
from vidloci.models import TextReader
from vidloci.models._openvino import CORE


@pytest.fixture
def driver(monkeypatch):
    """A GPU's driver is installed, and torch cannot compute on it."""
    if torch.cuda.is_available() or torch.backends.mps.is_available():
        pytest.skip("this machine's GPU works")
    monkeypatch.setattr(_hardware, "_may_have_gpu", lambda: True)
    pick_device.cache_clear()
    yield
    pick_device.cache_clear()


@pytest.mark.parametrize("is_available", [False, True], ids=["an old driver", "an old card"])
def test_a_card_that_torch_cannot_use_is_passed_over(driver, monkeypatch, caplog, is_available):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: is_available)
    assert pick_device("auto") == "cpu"
    assert "torch cannot use the GPU" in caplog.text
    with pytest.raises(VidlociError, match="device=cuda: torch cannot use the GPU"):
        pick_device("cuda")
    with pytest.raises(VidlociError, match="device=cuda:1: torch finds no such device"):
        pick_device("cuda:1")


def test_windows_is_told_that_its_torch_has_no_cuda(driver, monkeypatch, caplog):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    assert pick_device("auto") == "cpu"
    assert "torch has no CUDA" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="the truth is from Linux")
def test_instruction_sets_are_known_without_proc(monkeypatch):
    truth = set(re.split(r"\s+", Path("/proc/cpuinfo").read_text().replace("avx512_bf16", "avx512bf16")))
    monkeypatch.setattr(_hardware, "Path", lambda *_: Path("nowhere"))
    wanted = {"avx2", "avx512bf16", "asimd"}
    assert cpu_flags.__wrapped__() & wanted == truth & wanted


def test_text_is_not_read_in_the_precision_that_openvino_prefers(monkeypatch):
    """On ARM that is float16. Other processors would ignore it, so this looks at what is asked for."""
    asked = []
    compile_model = type(CORE).compile_model

    def record(core, model, device, options):
        asked.append(options["INFERENCE_PRECISION_HINT"])
        return compile_model(core, model, device, options)

    monkeypatch.setattr(type(CORE), "compile_model", record)
    monkeypatch.setattr(_hardware, "cpu_flags", lambda: {"asimd", "asimdhp"})
    TextReader("cpu")
    assert asked == ["f32", "f32"]
