import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support.datasets import colour_questions
from support.server import completion

from vidloci.training._export import read_checkpoint

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs a shell and signals")

SCRIPT = Path(__file__).parents[2] / "examples/train.sbatch"
# The test's own server stands where vLLM would listen.
PROGRAMS = {
    "vllm": "exec sleep 600",
    "srun": f'shift; echo $$ > step.pid; exec "{sys.executable}" -m vidloci "$@"',
    "scontrol": 'echo "$@" > asked; mv asked requeued',
}


def wait_for(condition, job):
    deadline = time.monotonic() + 120
    while not condition():
        assert job.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def job(tiny, server, tmp_path, empty_cache, monkeypatch):
    for name, line in PROGRAMS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    slurm = {"JOB_ID": 7, "NTASKS": 1, "JOB_NAME": "vidloci", "PROCID": 0, "LOCALID": 0, "NODEID": 0}
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("PORT", str(server.server_port))
    monkeypatch.chdir(tmp_path)
    data = [f"data.source={colour_questions(tmp_path, (2, 3))}", "train.out=run", "search.rounds=1"]
    seldom = ["train.save_every=1000000", "train.validate_every=1000000"]
    return ["bash", SCRIPT, *tiny, *data, *seldom, "train.batch_size=2"]


def signalled(job, condition):
    """Send SLURM's signal once the condition holds, and return what `scontrol` is then asked."""
    with subprocess.Popen([*job, "train.steps=1000000"], start_new_session=True) as process:
        try:
            wait_for(condition, process)
            os.kill(int(Path("step.pid").read_text()), signal.SIGUSR1)
            wait_for(Path("requeued").exists, process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    return Path("requeued").read_text().strip()


def test_the_example_saves_on_slurms_signal_and_goes_on_when_requeued(job, server):
    metrics = Path("run/metrics.csv")
    assert signalled(job, lambda: metrics.exists() and "train/loss" in metrics.read_text()) == "requeue 7"
    step = read_checkpoint(Path("run/last.ckpt")).step
    second = subprocess.run(
        [*job, f"train.steps={step + 2}"], capture_output=True, text=True, check=True, timeout=300
    )
    assert (step > 0, f"Resuming from step {step}" in second.stderr) == (True, True)
    losses = [line for line in Path("run/metrics.csv").read_text().splitlines() if "train/loss" in line]
    assert [int(line.split(",")[0]) for line in losses] == list(range(1, step + 3))


def test_the_signal_requeues_a_task_of_an_array_that_is_still_sharding(job, server, monkeypatch):
    monkeypatch.setenv("SLURM_ARRAY_JOB_ID", "7")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "2")
    is_over = threading.Event()
    server.reply = lambda _: (
        is_over.wait() and completion("a screen")
    )  # the first shard waits for the grounder
    try:
        assert signalled([*job, "grounding=vlm"], lambda: server.requests) == "requeue 7_2"
        assert list(Path("run").rglob("*.tar")) == []
    finally:
        is_over.set()
