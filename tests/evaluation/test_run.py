import json
import time

import pytest
from support.datasets import colour_questions, read_lines, write_lines
from support.server import completion, failure, see_colours, text_of

import vidloci


@pytest.fixture
def questions(tmp_path):
    return colour_questions(tmp_path, (5, 5))


@pytest.fixture
def run(engine, server, questions, tmp_path):
    base = [*server.settings, "search.k=1", "reader.retries=0"]
    return lambda *settings, **options: engine(*base, *settings).evaluate(
        questions, tmp_path / "run", **options
    )


def test_a_run_is_scored_and_can_be_repeated_from_its_folder(run, questions, tmp_path):
    metrics = run()
    assert (metrics["accuracy"], metrics["hit@1"], metrics["questions"]) == (100, 100, 10)
    assert json.loads((tmp_path / "run/metrics.json").read_text()) == metrics
    again = vidloci.Engine(vidloci.load_config(file=tmp_path / "run/config.yaml"))
    again.evaluate(questions, tmp_path / "again")
    first, second = (
        [(r["id"], r["frames"]) for r in read_lines(tmp_path / d / "records.jsonl")] for d in ("run", "again")
    )
    assert first == second
    assert [name for name, _ in first] == [record["id"] for record in read_lines(questions)]


def test_failures_stay_in_the_denominator_and_only_they_are_retried(run, server):
    trouble = iter([failure(500), failure(500), completion("Hmm")])
    server.reply = lambda request: next(trouble, None) or see_colours(request)
    metrics = run()
    assert (metrics["accuracy"], metrics["failed"], metrics["unparsed"]) == (70, 2, 1)
    assert run()["accuracy"] == 90
    assert len(server.requests) == 12


def test_a_killed_run_resumes_past_its_torn_last_line(run, server, tmp_path):
    run(limit=4)
    records = tmp_path / "run/records.jsonl"
    records.write_bytes(records.read_bytes()[:-40])
    assert run("reader.timeout_s=9")["accuracy"] == 100
    assert (len(server.requests), len(read_lines(records))) == (11, 10)


def test_changed_settings_are_refused_and_changed_questions_asked_again(run, server, questions):
    run()
    with pytest.raises(vidloci.VidlociError, match=r"different search\.k"):
        run("search.k=2")
    first, *rest = read_lines(questions)
    write_lines(questions, [first | {"question": first["question"] + " Look."}, *rest])
    run()
    assert len(server.requests) == 11


def test_labels_are_never_shown(run, server, questions, tmp_path):
    write_lines(
        questions, [each | {"targets": ["secret"], "query": "secret"} for each in read_lines(questions)]
    )
    run()
    assert "secret" not in (tmp_path / "run/records.jsonl").read_text() + "".join(
        map(text_of, server.requests)
    )


def test_hosted_calls_overlap(run, server):
    server.reply = lambda request: time.sleep(0.5) or see_colours(request)
    run("qa.method=blind")
    assert server.most_at_once == 8


def test_missing_labels_are_no_error_and_search_only_asks_nobody(run, server, questions):
    write_lines(questions, [each | {"spans": None} for each in read_lines(questions)])
    metrics = run(search_only=True)
    assert (metrics["accuracy"], metrics["hit@1"], server.requests) == (None, None, [])


def test_a_missing_video_stops_the_run_first_and_a_corrupt_one_fails_alone(run, server, tmp_path):
    (tmp_path / "1.mp4").unlink()
    with pytest.raises(vidloci.VidlociError, match=r"1\.mp4: no such file"):
        run()
    assert server.requests == []
    (tmp_path / "1.mp4").write_bytes(b"rubbish")
    assert [run()[key] for key in ("accuracy", "failed")] == [50, 5]


def test_records_follow_replaced_videos_and_removed_questions(run, server, questions, tmp_path):
    run()
    (tmp_path / "1.mp4").write_bytes((tmp_path / "0.mp4").read_bytes())
    write_lines(questions, read_lines(questions)[1:])
    run()
    assert (len(server.requests), len(read_lines(tmp_path / "run/records.jsonl"))) == (15, 9)


def test_a_method_that_finds_no_frames_has_no_hit_rate(run):
    assert run("qa.method=blind")["hit@1"] is None
