"""Requeue a SLURM job on the signal that precedes its time limit, whether it is sharding or training."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from vidloci.core import log

_CHECKPOINT_PATIENCE_S = 60  # half the notice that examples/train.sbatch asks for

time_is_up = threading.Event()
may_requeue = threading.Event()
"""It is clear while there are steps of training to save. Shards and rewards are saved as they are made."""
may_requeue.set()


@contextmanager
def requeuing() -> Iterator[None]:
    """Handle SIGUSR1 in a SLURM job, unless the program already does. Lightning then adds no handler."""
    is_main = threading.current_thread() is threading.main_thread()
    if not ("SLURM_JOB_ID" in os.environ and is_main and signal.getsignal(signal.SIGUSR1) == signal.SIG_DFL):
        yield
        return
    signal.signal(signal.SIGUSR1, lambda *_: threading.Thread(target=_requeue).start())
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR1, signal.SIG_DFL)


def _requeue() -> None:
    time_is_up.set()
    may_requeue.wait(_CHECKPOINT_PATIENCE_S)
    may_requeue.set()
    if os.environ.get("SLURM_PROCID", "0") != "0":
        return
    job = os.environ["SLURM_JOB_ID"]
    if "SLURM_ARRAY_JOB_ID" in os.environ:  # one task of an array has the id of the whole array
        job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    log.info("Requeuing job %s", job)
    subprocess.run(["scontrol", "requeue", job], check=True)
