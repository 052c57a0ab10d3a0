import os
import signal
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
from support.datasets import colour_questions, read_lines
from support.server import see_colours
from support.videos import encode

import vidloci

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs signals and resource limits")
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", BOMB, "more than 100,000 values"),
        ("a.yaml", "reader: &r {extra_body: *r}", "nested too deeply"),
        ("a.yaml", "a: " + "[" * 5000, "nested too deeply"),
        ("a.yaml", "#" * (2 << 20), "the limit for it is 1 MiB"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
        ("a.jsonl", '{"id": ' + "1" * 5000 + "}", "thousands of digits"),
    ],
    ids=range(6),
)
def test_a_monstrous_file_is_refused_in_one_line(command, tmp_path, name, text, message):
    (file := tmp_path / name).write_text(text)
    status, _, errors = command("score", file, "run", *["--config", file] * (file.suffix == ".yaml"))
    assert (status, errors.count("\n"), message in errors, name in errors) == (2, 1, True, True)


def test_a_vast_file_or_picture_is_refused_unread(tmp_path):
    with (tmp_path / "q.jsonl").open("wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(vidloci.VidlociError, match="3,072 MiB"):
        vidloci.score(tmp_path / "q.jsonl", "run")
    with pytest.raises(vidloci.VidlociError, match="20000 x 16 pixels"):
        vidloci.Video(encode(tmp_path / "a.mkv", [np.zeros((16, 20_000, 3), np.uint8)], codec="ffv1"))


def test_a_cache_that_cannot_be_written_costs_only_time(command, tiny, tmp_path, monkeypatch):
    colour_questions(tmp_path)
    expected = command("search", tmp_path / "0.mp4", "red", *tiny)[1]
    monkeypatch.setenv("VIDLOCI_CACHE", str(tmp_path / "0.mp4/cache"))  # not even root can write there
    status, output, errors = command("search", tmp_path / "0.mp4", "red", *tiny)
    assert (status, output, errors.count("The cache cannot be written")) == (0, expected, 1)


@pytest.fixture
def evaluation(tiny, server, tmp_path):
    settings = [*tiny, *server.settings, "qa.method=uniform", "search.k=32"]
    return [
        sys.executable,
        "-m",
        "vidloci",
        "eval",
        colour_questions(tmp_path, (5, 5)),
        "--out",
        tmp_path / "run",
        *settings,
    ]


@posix_only
def test_a_full_disk_is_one_line_and_the_run_resumes(evaluation, server, tmp_path):
    import resource

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    stopped = subprocess.run(
        [*evaluation, "reader.concurrency=1"], preexec_fn=fill_disk, capture_output=True, text=True
    )
    lines = stopped.stderr.splitlines()
    destination, error = (line for line in lines if "The cache cannot be written" not in line)
    assert "are sent to" in destination
    assert (stopped.returncode, "records.jsonl" in error) == (2, True)
    subprocess.run(evaluation, check=True)
    assert (len(server.requests), len(read_lines(tmp_path / "run/records.jsonl"))) == (11, 10)


@posix_only
def test_ctrl_c_stops_at_once_while_calls_hang_and_keeps_what_is_done(evaluation, server, tmp_path):
    hanging, released = threading.Event(), threading.Event()

    def reply(request):
        if len(server.requests) > 8:
            hanging.set()
            released.wait(120)
        return see_colours(request)

    server.reply = reply
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen(
        [*evaluation, "reader.concurrency=2"], stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as process:
        assert hanging.wait(120)
        assert "are sent to" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        try:
            assert (process.wait(30), process.stderr.read()) == (130, "")
        finally:
            released.set()
    assert len(read_lines(tmp_path / "run/records.jsonl")) >= 5
