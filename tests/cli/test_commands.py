import json
import subprocess
import sys

import pytest
from support.datasets import colour_questions, read_lines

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
    assert (status, table.splitlines()[1].split()) == (0, ["all", "1", "100.0", "100.0", "100.0"])


def test_a_question_may_contain_an_equals_sign(command, tiny, tmp_path):
    colour_questions(tmp_path)
    status, output, _ = command("search", tmp_path / "0.mp4", "search.k=2", *tiny)
    assert (status, len(output.splitlines())) == (0, 8)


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
    code = (
        "import os, sys, vidloci.cli._main, vidloci._front; print(os.environ['YOLO_OFFLINE'], *sys.modules)"
    )
    offline, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert offline == "1"
    assert {"torch", "transformers", "scipy", "openai", "decord"} & set(modules) == set()


def test_every_public_name_can_be_imported():
    assert [getattr(vidloci, name).__name__ for name in vidloci.__all__] == vidloci.__all__
