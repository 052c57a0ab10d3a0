import json
import time
from importlib.metadata import version
from statistics import fmean

import pytest
from support.datasets import colour_questions, read_lines, write_lines
from support.server import completion, failure, see_colours, text_of
from support.videos import colour_of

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


def test_records_hold_moments_which_are_scored_printed_and_compared(run, command, questions, tmp_path):
    metrics = run()
    ious = []
    for record, question in zip(
        read_lines(tmp_path / "run/records.jsonl"), read_lines(questions), strict=True
    ):
        first = record["moments"][0]
        assert list(first) == [
            "video",
            "start_s",
            "end_s",
            "score",
            "found_by",
            "text",
            "recorded_at",
            "frames",
        ]
        assert first["start_s"] <= record["frames"][0]["time_s"] <= first["end_s"]
        earliest, start, end, latest = sorted([first["start_s"], first["end_s"], *question["spans"][0]])
        ious.append(100 * (end - start) / (latest - earliest))
    assert metrics["moment_iou"] == pytest.approx(fmean(ious))
    assert metrics["moment_iou"] > 50
    assert "moment_iou" in command("score", questions, tmp_path / "run")[1].splitlines()[0]
    (row,) = vidloci.compare(tmp_path / "run", measure="moment_iou").rows
    assert row["moment_iou"].value == pytest.approx(fmean(ious))
    assert vidloci.compare(tmp_path / "run").rows[0]["moment_iou"] == pytest.approx(fmean(ious))


def test_a_run_begun_without_moments_resumes_and_has_no_iou_of_a_part(run, server, tmp_path):
    run(limit=4)
    records = read_lines(tmp_path / "run/records.jsonl")
    for record in records:
        del record["moments"]
    write_lines(tmp_path / "run/records.jsonl", records)
    metrics = run()
    assert (metrics["hit@1"], "moment_iou" in metrics, len(server.requests)) == (100, False, 10)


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
    metrics = run()
    assert (metrics["accuracy"], metrics["failed"]) == (50, 5)
    assert {name: each["questions"] for name, each in metrics["lengths"].items()} == {
        "Short": 5,
        "Unknown": 5,
    }


def test_records_follow_replaced_videos_and_outlast_removed_questions(run, server, questions, tmp_path):
    run()
    (tmp_path / "1.mp4").write_bytes((tmp_path / "0.mp4").read_bytes())
    write_lines(questions, read_lines(questions)[1:])
    assert run()["questions"] == 9
    assert (len(server.requests), len(read_lines(tmp_path / "run/records.jsonl"))) == (15, 10)


def test_a_last_record_without_its_line_end_is_kept(run, server, tmp_path):
    run()
    (records := tmp_path / "run/records.jsonl").write_text(records.read_text().strip())
    run()
    assert len(server.requests) == 10


def test_a_folder_that_is_not_a_run_is_left_alone(run, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/config.yaml").write_text("mine")
    with pytest.raises(vidloci.VidlociError, match="not a run"):
        run()
    assert (tmp_path / "run/config.yaml").read_text() == "mine"


def test_thoughts_are_kept_in_the_reply_and_left_out_of_the_answer(engine, server, questions):
    server.script(completion("<think>Blue?</think>Red"), completion("<think>It may be"))
    asker, video = engine(*server.settings, "qa.method=blind"), questions.with_name("0.mp4")
    whole, cut_short = (asker.ask(video, "Which colour?") for _ in range(2))
    assert (whole.answer, whole.reply, cut_short.status) == ("Red", "<think>Blue?</think>Red", "unparsed")


def test_a_method_that_finds_no_frames_has_no_hit_rate(run):
    assert run("qa.method=blind")["hit@1"] is None


def test_prompts_that_are_all_too_large_stop_the_run_and_name_the_setting(run, server):
    server.reply = lambda _: failure(400, "This model's maximum context length is 40000 tokens")
    with pytest.raises(vidloci.VidlociError, match=r"too large.*reader\.max_side"):
        run("reader.concurrency=1")
    assert len(server.requests) == 3


def test_bad_subtitles_are_found_before_any_call(run, server, questions, tmp_path, caplog):
    (tmp_path / "bad.json").write_text("[1]")
    *rest, last = read_lines(questions)
    write_lines(questions, [*rest, last | {"subtitles": "bad.json"}])
    warned = []
    server.reply = lambda request: warned.append("bad.json" in caplog.text) or see_colours(request)
    assert (run()["failed"], warned) == (1, [True] * 9)


def test_one_search_serves_another_reader_and_so_does_anyones_keyframe_file(
    run, engine, server, questions, tmp_path
):
    searched = run(search_only=True)

    def answer(keyframes, name):
        settings = [*server.settings, f"eval.keyframes={keyframes}", "encoder.model=never/loaded"]
        return engine(*settings).evaluate(questions, tmp_path / name)

    second = answer(tmp_path / "run", "second")
    assert (second["accuracy"], second["moment_iou"]) == (100, searched["moment_iou"])
    own = [{"id": each["id"], "frames": [each["spans"][0][0] + 1]} for each in read_lines(questions)]
    metrics = answer(write_lines(tmp_path / "own.jsonl", own[1:]), "third")
    assert (metrics["accuracy"], metrics["failed"]) == (90, 1)
    with pytest.raises(vidloci.VidlociError, match=r"set search\.k=9"):
        answer(write_lines(tmp_path / "nine.jsonl", [own[0] | {"frames": list(range(9))}]), "fourth")
    found = vidloci.load_keyframes(questions, tmp_path / "own.jsonl")[own[1]["id"]].frames[0]
    assert colour_of(vidloci.Video(found.video).frames_at([found.time_s])[0].pixels) in own[1]["id"]


def test_saved_replies_are_rescored_with_no_call(run, server, questions, tmp_path):
    metrics = run()
    assert vidloci.score(questions, tmp_path / "run", vidloci.load_config("search.k=1")) == metrics
    records = read_lines(tmp_path / "run/records.jsonl")
    assert {each["model"] for each in records} == {"served-1"}
    write_lines(tmp_path / "old.jsonl", [each | {"choice": None, "status": "unparsed"} for each in records])
    assert [
        vidloci.score(questions, tmp_path / "old.jsonl", reparse=r)["accuracy"] for r in (False, True)
    ] == [0, 100]
    assert len(server.requests) == 10


def test_open_answers_are_judged_once_and_a_failed_judge_scores_nothing(run, server, questions):
    first, second, *_ = read_lines(questions)
    write_lines(questions, [each | {"options": None, "answer": "A secret"} for each in (first, second)])
    marks = iter(
        [completion("Score from 0 to 5: 4/5"), failure(500), completion("2"), *[completion("5")] * 2]
    )
    server.reply = lambda request: next(marks) if "A secret" in text_of(request) else see_colours(request)
    assert [(round(e["judge"], 6), e["unjudged"]) for e in (run(), run(), run())] == [(2, 1), (3, 0), (3, 0)]
    assert len(server.requests) == 5
    assert (run("judge.model=another")["judge"], len(server.requests)) == (5, 7)
    server.reply = lambda _: failure(401)
    with pytest.raises(vidloci.VidlociError, match=r"the judge failed.*401"):
        run("judge.model=broken")
    assert run("judge.model=another")["judge"] == 5


def test_a_run_is_scored_with_its_own_k_and_not_against_changed_options(run, questions, tmp_path):
    metrics = run("search.k=3")
    assert vidloci.score(questions, tmp_path / "run")["hit@3"] == metrics["hit@3"]
    write_lines(questions, [each | {"options": each["options"][::-1]} for each in read_lines(questions)])
    with pytest.raises(vidloci.VidlociError, match="options have changed"):
        vidloci.score(questions, tmp_path / "run")


@pytest.mark.parametrize("words", [("-k", 8), ("search.k=8",)])
def test_a_k_that_is_asked_for_is_used_even_if_it_is_the_default(run, command, questions, tmp_path, words):
    run("search.k=3", search_only=True)
    metrics = json.loads(command("score", questions, tmp_path / "run", *words, "--json")[1])
    assert [name for name in metrics if name.startswith("hit@")] == ["hit@1", "hit@8"]


def test_a_refused_key_stops_the_run_at_once_and_it_resumes(run, server, tmp_path):
    server.reply = lambda request: failure(401) if len(server.requests) > 2 else see_colours(request)
    with pytest.raises(vidloci.VidlociError, match="401"):
        run("reader.concurrency=1")
    assert (len(server.requests), (tmp_path / "run/metrics.json").exists()) == (3, False)
    server.reply = see_colours
    assert (run()["accuracy"], len(server.requests)) == (100, 11)


def test_a_run_records_the_version_that_made_it(run, tmp_path):
    run(search_only=True, limit=1)
    assert json.loads((tmp_path / "run/run.json").read_text())["vidloci_version"] == version("vidloci")
