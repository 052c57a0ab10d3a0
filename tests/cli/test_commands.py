import json
import re
import subprocess
import sys

import pytest
from support.datasets import colour_questions, read_lines
from support.videos import coloured

import vidloci


def test_search_ask_and_eval_find_the_same_frames(command, tiny, server, tmp_path):
    questions, settings = colour_questions(tmp_path), [*tiny, *server.settings, "-k", 3]
    first = read_lines(questions)[0]
    video, options = (
        tmp_path / first["video"],
        [word for each in first["options"] for word in ("--option", each)],
    )
    found = json.loads(command("search", video, first["question"], "--json", *settings)[1])
    answer = json.loads(command("ask", video, first["question"], *options, "--json", *settings)[1])
    status, table, _ = command("eval", questions, "--out", tmp_path / "run", "--limit", 1, *settings)
    assert found["frames"] == answer["frames"] == read_lines(tmp_path / "run/records.jsonl")[0]["frames"]
    assert set(found["frames"][0]) == {"video", "time_s", "score"}
    assert {"seconds", "frames_decoded"} <= set(found["cost"])
    assert (answer["choice"], len(answer["shown"])) == (first["answer"], 3)
    assert (status, table.splitlines()[1].split()[:5]) == (0, ["all", "1", "100.0", "100.0", "100.0"])


def test_a_question_may_contain_an_equals_sign(command, tiny, tmp_path):
    colour_questions(tmp_path)
    status, output, _ = command("search", tmp_path / "0.mp4", "search.k=2", *tiny)
    assert (status, len(re.findall(r"\d:\d\d\.\d", output))) == (0, 8)


def test_moments_are_printed_with_their_bounds_scores_and_frames(command, tiny, server, tmp_path):
    video = coloured(tmp_path / "a.mp4", 80, [("red", 62, 68)])
    settings = [*tiny, *server.settings, "-k", 2]
    found = json.loads(command("search", video, "red", "--json", *settings)[1])
    first = command("search", video, "red", *settings)[1].splitlines()[0]
    start, end, score, frame = re.match(
        r"1:(\d\d) to 1:(\d\d)  score (\S+)  frames? at 1:([\d.]+)", first
    ).groups()
    assert (int(start), int(end)) == pytest.approx((2, 8), abs=1)
    assert float(score) == pytest.approx(found["moments"][0]["score"], abs=0.001)
    assert 60 + float(frame) == pytest.approx(found["frames"][0]["time_s"], abs=0.05)
    assert (
        command("ask", video, "red", *settings)[1]
        .splitlines()[1]
        .startswith(f"Evidence: 1:{start} to 1:{end}")
    )


def test_frames_that_were_not_scored_are_printed_without_a_score(command, tiny, server, tmp_path):
    video = coloured(tmp_path / "a.mp4", 20, [("red", 4, 8)])
    output = command("ask", video, "red", "qa.method=uniform", "-k", 2, *tiny, *server.settings)[1]
    assert (re.findall(r"\d:\d\d\.\d", output), "score" in output) == (["0:05.0", "0:15.0"], False)


@pytest.mark.parametrize("words", [["--report"], ["--remember", "--palace"]])
def test_a_read_only_output_is_refused_before_any_work(command, tmp_path, words):
    (file := tmp_path / "mine").write_text("corrected")
    file.chmod(0o444)
    status, _, errors = command("search", "missing.mp4", "cat", *words, file)
    assert (status, "mine: it is read-only" in errors, file.read_text()) == (2, True, "corrected")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["search", "missing.mp4", "cat"], "missing.mp4: no such file"),
        (["search", "a.mp4", " "], "the question is empty"),
        (["search", "a.mp4", "cat", "search.round=1"], "did you mean search.rounds"),
        (["search", "a.mp4", "cat", "-k", 0], "search.k=0"),
        (["ask", "a.mp4", "cat?", "--option", "one"], "2 to 26 options"),
        (["index", "a.mp4", "--config", "missing.yaml"], "missing.yaml"),
        (["index", "a.mp4", "device=tpu"], "device=tpu"),
        (["eval", "missing.jsonl", "--out", "run"], "missing.jsonl"),
        (["train", "tstar", "data.shards=nowhere"], "nowhere: no shards"),
        (["export", "missing.ckpt", "head"], "missing.ckpt"),
        (["search", "a.mp4"], "Missing argument"),
        (["search", "a.mp4", "cat", "--jsno"], "--json"),
        (["map", "a.mp4", "-o", "a.mp4"], "would be overwritten"),
        (["search", "a.mp4", "cat" * 7000], "the limit is 20,000"),
        (["search", "a.mp4", "cat", "search.grid=33"], "from 1 to 32"),
        (["search", "a.mp4", "cat", "--remember"], "--palace"),
        (["search", "a.mp4", "cat", "--report", "a.mp4"], "would be overwritten"),
        (["ask", "missing.mp4", "search.k=2"], "missing.mp4: no such file"),
        (["score", "missing.jsonl", "run"], "missing.jsonl"),
        (["compare", "nowhere"], "not a finished run"),
        (["annotate", "missing.jsonl"], "no such file"),
        (["convert", "q.jsonl", "-o", "out.json", "--to", "tstar"], "needs --predictions"),
        (["sweep", "q.jsonl", "search.k", "4,4", "--out", "run"], "two or more different"),
        (["cache", "clear", "everything"], "choose from"),
    ],
)
def test_a_mistake_is_one_line(command, words, message):
    status, output, errors = command(*words)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors


def test_starting_loads_no_heavy_library_and_switches_telemetry_off():
    code = "import os, sys, vidloci.cli; print(os.environ['YOLO_OFFLINE'], *sys.modules)"
    offline, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert offline == "1"
    assert {"torch", "transformers", "scipy", "openai", "decord"} & set(modules) == set()


def test_every_public_name_can_be_imported():
    assert [getattr(vidloci, name).__name__ for name in vidloci.__all__] == vidloci.__all__
