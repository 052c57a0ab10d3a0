import csv
import random
import re
import subprocess
import sys
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.datasets import colour_questions, miniature_nextqa, read_lines, write_lines
from support.videos import counter, number_of
from support.web import client, expect, pixels_of, tabs

import vidloci
from vidloci.data import read_questions
from vidloci.web._annotating import annotating


@pytest.fixture
def tab(browser):
    with tabs(browser) as open_tab:

        def opened(address):
            page = open_tab(address)
            expect(page.locator("#status")).to_contain_text("Saved to")
            return page

        yield opened


@pytest.fixture
def questions(tmp_path):
    first, second, third = read_lines(path := colour_questions(tmp_path, (2, 1)))
    wrong = {"labels": "model-labelled", "answer": (first["answer"] + 1) % 4, "My Note": {"by": ["me"]}}
    return write_lines(path, [first | wrong, second, third])


def serving(questions, port=0):
    return annotating(questions, questions.with_suffix(".annotated.jsonl"), vidloci.Config(), port)


@contextmanager
def command_serving(questions):
    command = [sys.executable, "-m", "vidloci", "annotate", questions]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def saved(page, questions):
    expect(page.locator("#status")).to_contain_text("Saved to")
    return read_lines(questions.with_suffix(".annotated.jsonl"))


def accept(page, clicks=1):
    page.wait_for_timeout(700)  # sooner is taken for a slip
    page.click("#accept", click_count=clicks, delay=20)


def test_work_survives_a_kill_and_a_restart_and_feeds_eval_and_training(
    tab, questions, tiny, server, tmp_path
):
    before, first = questions.read_text(), read_lines(questions)[0]
    with command_serving(questions) as address:
        page = tab(address)
        expect(page.locator("#labels")).to_contain_text("model-labelled, not yet accepted")
        page.click("text=0:06.00 to")
        page.click("text=+1 s")
        page.keyboard.press("k")
        page.locator("[type=radio]").nth((first["answer"] - 1) % 4).check()
        accept(page)
        expect(page.locator("#questions")).to_have_value("1")
        page.fill("#unanswerable", "<b>Too dark</b>")
        fixed, dark, _ = saved(page, questions)
    assert (fixed["labels"], fixed["keyframes_s"], fixed["spans"]) == ("reviewed", [7], first["spans"])
    assert (fixed["My Note"], dark["unanswerable"], "answer" in dark) == (
        {"by": ["me"]},
        "<b>Too dark</b>",
        False,
    )
    assert questions.read_text() == before

    page.fill("#question", "Typed while it was down?")
    accept(page)
    expect(page.locator("#status")).to_have_text("Not saved: the server does not answer")
    expect(page.locator("#progress")).to_have_text("1 of 3 accepted")
    assert page.evaluate("!window.dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    with serving(questions) as again:
        assert (again, saved(page, questions)[1]["question"]) == (address, "Typed while it was down?")

    out = tmp_path / "questions.annotated.jsonl"
    config = vidloci.load_config(
        *tiny, *server.settings, f"data.source={out}", f"data.shards={tmp_path / 'shards'}"
    )
    metrics = vidloci.Engine(config).evaluate(out, tmp_path / "run")
    assert [metrics[name] for name in ("accuracy", "graded", "temporal_recall", "model_labelled")] == [
        100,
        2,
        100,
        0,
    ]
    assert len(list(vidloci.make_shards(config).glob("*.jsonl"))) == 2


def test_two_tabs_keep_each_others_work_and_a_clash_is_the_users_to_settle(tab, questions):
    with serving(questions) as address:
        one, other = tab(address), tab(address)
        one.fill("#question", "From one?")
        saved(one, questions)
        other.click("#mark")
        first = saved(other, questions)[0]
        assert (first["question"], first["keyframes_s"], other.input_value("#question")) == (
            "From one?",
            [6],
            "From one?",
        )

        accept(one)  # it has not seen the keyframe
        expect(one.locator("#trouble")).to_contain_text("Not accepted: another tab changed its keyframes")
        expect(one.locator("#keyframes .time")).to_have_text("0:06.00")
        assert saved(one, questions)[0]["labels"] == "model-labelled"

        one.fill("#question", "One again?")
        saved(one, questions)
        other.fill("#question", "From the other?")
        expect(other.locator("#trouble")).to_contain_text("Another tab also changed the question")
        assert saved(one, questions)[0]["question"] == "One again?"
        other.click("text=Keep mine")
        assert saved(other, questions)[0]["question"] == "From the other?"


def test_edits_made_while_the_server_is_down_never_replace_another_tabs_unasked(tab, questions):
    with serving(questions) as address:
        one, other = tab(address), tab(address)
        one.click("#mark")
        saved(one, questions)
    other.fill("#question", "Typed while it was down?")
    expect(other.locator("#status")).to_have_text("Not saved: the server does not answer")
    other.click("text=+1 s")
    other.click("#mark")
    with serving(questions):
        expect(other.locator(".sides p")).to_have_text(["0:07.00", "0:06.00"])
        first = saved(one, questions)[0]
        assert (first["question"], first["keyframes_s"]) == ("Typed while it was down?", [6])


def test_each_conflict_shows_both_values_and_is_settled_alone(tab, questions):
    with serving(questions) as address:
        one, other = tab(address), tab(address)
        one.fill("#question", "From one?")
        one.fill("#unanswerable", "Too dark")
        saved(one, questions)
        other.route("**/questions/**", lambda route: route.abort())
        other.fill("#question", "From the other?")
        other.fill("#unanswerable", "<b>Too small</b>")
        other.click("#mark")
        other.unroute_all()
        shown = other.locator(".sides p")
        expect(shown).to_have_text(["From the other?", "From one?", "<b>Too small</b>", "Too dark"])
        accept(other)
        other.get_by_text("Take theirs").first.dblclick()
        expect(shown).to_have_text(["<b>Too small</b>", "Too dark"])
        other.click("text=Keep mine")
        first = saved(other, questions)[0]
    kept = [first[name] for name in ("question", "unanswerable", "keyframes_s", "labels")]
    assert kept == ["From one?", "<b>Too small</b>", [6], "model-labelled"]


KEYS = {
    "question": "question",
    "answer": "options",
    "unanswerable": "unanswerable",
    "keyframes": "keyframes_s",
}


class History:
    """Two tabs edit one question. Each value is new, and notes the values that it knowingly replaced."""

    def __init__(self, pages, number):
        self.states = {page: page.evaluate("act", ["open", number]) for page in pages}
        self.replaced = defaultdict(set)
        self.authors = {}
        self.asked = 0

    def act(self, page, *action):
        state = self.states[page] = page.evaluate("act", list(action))
        for key in map(KEYS.get, state["conflicts"]):
            assert self.authors.get(str(state["saved"][key])) != page, "it conflicts with its own edit"

    def edit(self, page, name):
        key, count = KEYS[name], len(self.authors) + 1
        value = {"options": [f"a{count}", "b"], "keyframes_s": [count / 1000]}.get(key, f"{key} {count}")
        self.authors[str(value)] = page
        self.replaced[str(value)].add(str(self.states[page]["fields"][key]))
        self.act(page, "edit", {key: value})

    def settle(self, page, keeps_own):
        state = self.states[page]
        for name in state["conflicts"][:1]:
            mine, theirs = (str(state[side][KEYS[name]]) for side in ("fields", "saved"))
            kept, dropped = (mine, theirs) if keeps_own else (theirs, mine)
            self.replaced[kept].add(dropped)
            self.asked += 1
            self.act(page, "settle", [name, keeps_own])

    def lost_from(self, record):
        known = {str(record.get(key)) for key in KEYS.values()}
        while earlier := set().union(*(self.replaced[value] for value in known)) - known:
            known |= earlier
        return self.authors.keys() - known


def test_random_histories_of_two_tabs_and_a_server_that_stops_lose_nothing_unasked(tab, questions):
    seeds = range(12)
    write_lines(questions, [read_lines(questions)[0] | {"id": seed, "answer": 0} for seed in seeds])
    weights = {"edit": 6, "advance": 16, "lose": 2, "settle": 3, "stop": 0.3, "start": 2}
    counts = Counter()
    with ExitStack() as server:
        address = server.enter_context(serving(questions))
        pages, is_running = [tab(address), tab(address)], True
        for page in pages:
            page.evaluate(Path(__file__).with_name("annotation_tab.js").read_text())
        for seed in seeds:
            rng, history = random.Random(seed), History(pages, seed)
            for action in [*rng.choices(list(weights), list(weights.values()), k=80), "start"]:
                page = rng.choice(pages)
                if action == "edit":
                    history.edit(page, rng.choice(list(KEYS)))
                elif action == "settle":
                    history.settle(page, rng.random() < 0.5)
                elif action == "stop":
                    server.close()
                    is_running = False
                    counts["stops"] += 1
                elif action != "start":
                    history.act(page, action)
                elif not is_running:
                    server.enter_context(serving(questions, urlsplit(address).port))
                    is_running = True
            for page in pages:
                for _ in range(100):
                    if history.states[page]["isSaved"]:
                        break
                    history.settle(page, rng.random() < 0.5)
                    history.act(page, "advance")
                assert history.states[page]["isSaved"], seed
            record = read_lines(questions.with_suffix(".annotated.jsonl"))[seed]
            assert history.lost_from(record) == set(), seed
            counts["asked"] += history.asked
    assert min(counts["stops"], counts["asked"]) > 5


def test_a_question_is_not_accepted_without_its_answer_and_no_option_goes_unasked(tab, questions):
    first, *_ = read_lines(questions)
    write_lines(questions, [first | {"options": ["x", "y", "z"], "answer": 0}])
    with serving(questions) as address:
        page = tab(address)
        page.get_by_label("Remove option 1").click()
        accept(page)
        expect(page.locator("#status")).to_contain_text("needs its right answer, or the reason")
        expect(page.locator("#progress")).to_have_text("0 of 1 accepted")
        page.get_by_label("Remove option 1").click()
        expect(page.locator("#status")).to_contain_text("one option is left")
        expect(page.get_by_label("Option 1", exact=True)).to_have_value("z")
        page.get_by_label("Option 1 is right").check()
        page.get_by_label("Remove option 1").click()
        accept(page)
        expect(page.locator("#progress")).to_have_text("1 of 1 accepted")
        (first,) = saved(page, questions)
    assert (first["answer"], "options" in first) == ("z", False)


def test_a_benchmarks_table_keeps_every_column(tmp_path):
    table = miniature_nextqa(tmp_path)
    header, *rows = csv.reader(table.read_text().splitlines())
    with table.open("w", newline="") as file:
        added = [[*row, "val", "mine", "one", "two"] for row in rows]
        csv.writer(file).writerows([[*header, "split", "labels", "Note", "Note"], *added])
    out = table.with_suffix(".annotated.jsonl")
    for question in ("Changed?", "Changed again?"):
        with serving(table) as address, client(address) as http:
            path = f"questions/{http.get('questions').json()['file']}/0"
            change = {"before": http.get(path).json()["fields"], "after": {"question": question}}
            http.patch(path, json=change).raise_for_status()
        columns = {
            "frame_count": "64",
            "width": "64",
            "height": "48",
            "qid": "0",
            "type": "DO",
            "split": "val",
        }
        columns |= {"source_video": "4000000000", "source_labels": "mine", "Note": "one", "Note_": "two"}
        assert (columns | {"question": question}).items() <= read_lines(out)[0].items()
    assert len(read_questions(out, vidloci.load_config("data.split=val").data)) == 3


def test_an_old_tab_cannot_write_to_another_file_and_a_silent_server_is_noticed(tab, questions, tmp_path):
    another = write_lines(tmp_path / "another.jsonl", read_lines(questions))
    with serving(questions) as address:
        page = tab(address)
        page.route("**/questions/**", lambda request: None)  # as if the server were suspended
        page.fill("#question", "Meant for the first file?")
        assert page.evaluate("!window.dispatchEvent(new Event('beforeunload', {cancelable: true}))")
        expect(page.locator("#status")).to_have_text("Not saved: the server does not answer")
    page.unroute_all()
    with serving(another, urlsplit(address).port):
        expect(page.locator("#status")).to_contain_text("now serves another file")
    assert "Meant" not in (tmp_path / "another.annotated.jsonl").read_text()


def test_options_answers_and_acceptance_change_only_as_meant(tab, questions):
    options = read_lines(questions)[0]["options"]
    with serving(questions) as address:
        page = tab(address)
        page.click("#add")
        expect(page.locator("#status")).to_contain_text("option 5 is empty")
        page.keyboard.type(options[1].upper())
        expect(page.locator("#status")).to_contain_text(f"2 options are '{options[1]}'")
        page.get_by_label("Option 5", exact=True).fill("teal")
        page.get_by_label("Option 5 is right").check()
        page.get_by_label("Remove option 1").click()
        page.wait_for_timeout(700)
        page.get_by_label("Option 1", exact=True).press("Enter")
        page.fill("#unanswerable", "Too dark")
        first = saved(page, questions)[0]
        assert (first["options"], first["labels"]) == ([*options[1:], "teal"], "model-labelled")
    with serving(questions):
        page.reload()
        expect(page.locator("#unanswerable")).to_have_value("Too dark")
        page.fill("#unanswerable", "")
        first = saved(page, questions)[0]
        assert (first["answer"], "withheld_answer" in first) == (3, False)
        accept(page, clicks=2)
        expect(page.locator("#questions")).to_have_value("1")
        assert [each.get("labels") for each in saved(page, questions)] == ["reviewed", None, None]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4")])
def test_the_frame_that_is_marked_is_the_one_on_show(tab, tmp_path, name, codec):
    video = counter(tmp_path / name, 450, fps=Fraction(30000, 1001), codec=codec)
    questions = write_lines(tmp_path / "q.jsonl", [{"id": "1", "video": name, "question": "When?"}])
    with serving(questions) as address:
        page = tab(address)
        for _ in range(4):
            page.click("text=+1 frame")
            page.click("#mark")
        expect(page.locator("#viewer img")).to_have_attribute("src", re.compile("time_s=0.134"))
        assert number_of(pixels_of(page.locator("#viewer img"))) == 4
        page.click("#play")
        # The key is pressed just as a frame is put on show, whose picture is kept.
        page.evaluate("""async () => {
            const video = document.querySelector("video");
            while (video.currentTime < 1) await new Promise((done) => video.requestVideoFrameCallback(done));
            window.kept = new VideoFrame(video);
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "k", bubbles: true }));
        }""")
        bars = page.evaluate("""() => {
            const context = new OffscreenCanvas(10, 1).getContext("2d");
            context.drawImage(kept, 0, 0, 10, 1);
            return [...context.getImageData(0, 0, 10, 1).data].filter((_, place) => place % 4 === 0);
        }""")
        keyframes_s = saved(page, questions)[0]["keyframes_s"]
    *stepped, playing = [number_of(each.pixels) for each in vidloci.Video(video).frames_at(keyframes_s)]
    assert stepped == [1, 2, 3, 4]
    assert playing == pytest.approx(sum(1 << bit for bit, bar in enumerate(bars) if bar > 127), abs=1)


def test_it_serves_only_its_videos_and_checks_each_change(questions, command, tmp_path):
    with serving(questions) as address, client(address) as http:
        file = http.get("questions").json()["file"]
        part = http.get("file", params={"video": f"{file}-1"}, headers={"Range": "bytes=4-7"})
        assert (part.status_code, part.content) == (206, (tmp_path / "1.mp4").read_bytes()[4:8])
        for name in (f"{file}-2", f"{file}--1", "0.mp4", "../questions.jsonl"):
            assert http.get("file", params={"video": name}).status_code == 404
        before = http.get(f"questions/{file}/0").json()["fields"]

        def change(headers=None, **after):
            return http.patch(f"questions/{file}/0", json={"before": before, "after": after}, headers=headers)

        assert change({"Origin": "http://site.example"}, question="Changed?").status_code == 403
        for after in (
            {"options": ["one"]},
            {"options": 5},
            {"video": "elsewhere.mp4"},
            {"keyframes_s": ["x"]},
        ):
            assert change(question="Changed?", **after).status_code == 400
        assert "Changed?" not in (tmp_path / "questions.annotated.jsonl").read_text()
        assert [change(keyframes_s=[20]).status_code for _ in range(2)] == [200, 200]
        assert "another `vidloci annotate`" in command("annotate", questions)[2]
    first = read_lines(tmp_path / "questions.annotated.jsonl")[0]
    assert (first["video"], first["spans"], first["labels"]) == ("0.mp4", [[19, 21]], "model-labelled")
