"""What models do to the process that uses them."""

import os
import subprocess
import sys
from functools import partial

import pytest
from support.videos import coloured

from vidloci import VidlociError
from vidloci.core import log, pick_device
from vidloci.models._child_process import in_child_process


def run_script(folder, text):
    """As a user would: from a file, with no `__main__` guard."""
    (folder / "script.py").write_text(text)
    done = subprocess.run([sys.executable, folder / "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_ctrl_c_interrupts_after_the_models_are_freed(tmp_path):
    script = """
import gc, signal
from vidloci.models import TextReader
signal.signal(signal.SIGINT, signal.default_int_handler)
first, second = TextReader("cpu"), TextReader("cpu")
del first
gc.collect()
del second
gc.collect()
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert run_script(tmp_path, script) == "interrupted\n"


def test_converting_the_encoder_keeps_torch_out(tiny, tmp_path, empty_cache):
    video = coloured(tmp_path / "a.mp4", 20, [("red", 4, 8)])
    script = f"""
import sys, vidloci
engine = vidloci.Engine(vidloci.load_config(*{tiny}, "encoder.backend=openvino"))
print(engine.search({str(video)!r}, "red").moments[0].holds(6), "torch" in sys.modules)
"""
    assert run_script(tmp_path, script) == "True False\n"


@pytest.mark.pretrained
def test_converting_whisper_keeps_torch_out(tmp_path, empty_cache):
    script = """
import sys, vidloci
from vidloci.models import Models
Models(vidloci.load_config()).transcriber
print("ctranslate2" in sys.modules, "torch" in sys.modules)
"""
    assert run_script(tmp_path, script) == "True False\n"


def test_a_child_passes_on_its_log_and_keeps_off_standard_output(caplog, capfd):
    in_child_process(partial(log.warning, "%d of them", 3))
    assert in_child_process(partial(os.write, 1, b"noise")) == 5
    assert (caplog.messages, capfd.readouterr().out) == (["3 of them"], "")


def test_a_child_passes_on_its_error_or_its_death():
    with pytest.raises(VidlociError, match="device=tpu"):
        in_child_process(partial(pick_device, "tpu"))
    with pytest.raises(RuntimeError, match="ended with status 9"):
        in_child_process(partial(os._exit, 9))
