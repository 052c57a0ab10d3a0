import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.datasets import colour_questions

from vidloci.training._export import read_checkpoint

SCRIPT = Path(__file__).parents[2] / "examples/train.sbatch"
# The test's own server stands where vLLM would listen.
PROGRAMS = {
    "vllm": "exec sleep 600",
    "srun": f'shift; echo $$ > step.pid; exec "{sys.executable}" -m vidloci "$@"',
    "scontrol": 'echo "$@" > requeued',
}


def wait_for(condition, job):
    deadline = time.monotonic() + 120
    while not condition():
        assert job.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(os.name != "posix", reason="it needs a shell and signals")
def test_the_example_saves_on_slurms_signal_and_goes_on_when_requeued(tiny, server, tmp_path, empty_cache):
    for name, line in PROGRAMS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    slurm = {f"SLURM_{k}": v for k, v in {"JOB_ID": "7", "NTASKS": "1", "JOB_NAME": "vidloci"}.items()}
    slurm |= {f"SLURM_{name}": "0" for name in ("PROCID", "LOCALID", "NODEID")}
    variables = (
        os.environ | slurm | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PORT": str(server.server_port)}
    )
    job = ["bash", SCRIPT, *tiny, f"data.source={colour_questions(tmp_path, (2, 3))}", "train.out=run"]
    job += [
        "train.save_every=1000000",
        "train.validate_every=1000000",
        "train.batch_size=2",
        "search.rounds=1",
    ]

    options = {"cwd": tmp_path, "env": variables}
    with subprocess.Popen([*job, "train.steps=1000000"], start_new_session=True, **options) as first:
        try:
            wait_for(lambda: server.requests, first)
            time.sleep(3)
            os.kill(int((tmp_path / "step.pid").read_text()), signal.SIGUSR1)
            wait_for((tmp_path / "requeued").exists, first)
        finally:
            os.killpg(first.pid, signal.SIGKILL)
    step = read_checkpoint(next(tmp_path.glob("run/hpc_ckpt_*.ckpt"))).step
    second = subprocess.run(
        [*job, f"train.steps={step + 2}"], capture_output=True, text=True, check=True, timeout=120, **options
    )
    assert (step > 0, f"Resuming from step {step}" in second.stderr) == (True, True)
    assert read_checkpoint(tmp_path / "run/last.ckpt").step == step + 2
