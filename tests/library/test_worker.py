import subprocess
import sys

SCRIPT = """
import sys
from pathlib import Path
import vidloci
from vidloci.library._worker import IndexJob, Worker

with open("runs", "a") as runs:
    runs.write("once")
worker = Worker(vidloci.Config())
try:
    worker.run(IndexJob(Path("missing.mp4"), ()), print)
except vidloci.VidlociError as error:
    print(error, flush=True)
sys.stdin.read()
"""


def test_a_script_with_no_guard_starts_a_worker_that_ends_with_it(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    folder = tmp_path / "videos"
    folder.mkdir()
    (folder / "signal.py").write_text("raise SystemExit('a module of the working folder was run')")
    command = [sys.executable, tmp_path / "script.py"]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as script:
        error = script.stdout.readline()
        script.kill()
        script.stdout.read()  # ends once every process that inherited the pipe has gone
    assert (error, (folder / "runs").read_text()) == ("missing.mp4: no such file\n", "once")
