"""Call a function in a new process.

Unlike multiprocessing, this does not run the user's script again, so the script needs no `__main__` guard.
"""

import logging
import os
import pickle
import signal
import sys
from collections.abc import Callable
from logging.handlers import QueueHandler
from subprocess import PIPE, Popen
from typing import Any, TypeVar

from vidloci.core import log

Result = TypeVar("Result")


def in_child_process(function: Callable[[], Result]) -> Result:
    """Return the function's result or raise its error. What it logs is logged here as it happens."""
    command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    child: Any = Popen(command, stdin=PIPE, stdout=PIPE, env=variables)
    with child:
        try:
            with child.stdin:
                pickle.dump((function, log.getEffectiveLevel()), child.stdin)
            while isinstance(message := pickle.load(child.stdout), logging.LogRecord):
                log.handle(message)
        except EOFError:
            raise RuntimeError(f"its process ended with status {child.wait()}") from None
        except BaseException:
            child.kill()
            raise
    if isinstance(message, Exception):
        raise message
    return message


class _ToParent(QueueHandler):
    """Sends log records, and then the outcome, down a pipe."""

    queue: Any

    def enqueue(self, record: Any) -> None:
        self.queue.write(pickle.dumps(record))
        self.queue.flush()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a second traceback
    pipe: Any = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what libraries print must stay out of the pipe
    parent = _ToParent(pipe)
    function, level = pickle.load(sys.stdin.buffer)
    log.addHandler(parent)
    log.setLevel(level)
    log.propagate = False
    try:
        parent.enqueue(function())
    except Exception as error:
        parent.enqueue(error)
