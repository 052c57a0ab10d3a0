"""transformers' own server, on loopback."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager


@contextmanager
def transformers_serve(model, folder, *options):
    """Gives the settings of a reader there."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", str(model), *options]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    environment, log = os.environ | {"HF_HUB_DISABLE_UPDATE_CHECK": "1"}, folder / "serve.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as child,
    ):
        try:
            for _ in range(600):
                assert child.poll() is None, log.read_text()
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).close()
                    break
                except OSError:
                    time.sleep(0.5)
            yield [
                "reader.backend=openai",
                f"reader.base_url=http://127.0.0.1:{port}/v1",
                f"reader.model={model}",
            ]
        finally:
            child.terminate()
