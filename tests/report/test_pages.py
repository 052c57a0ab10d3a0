import base64
import io
from dataclasses import replace

import pytest
from PIL import Image
from support.datasets import colour_questions, write_lines
from support.palaces import flat
from support.server import completion, see_colours, text_of
from support.videos import colour_of, coloured, encode

import vidloci
from vidloci.core import Cost
from vidloci.evaluation._metrics import _MEASURE_COLUMNS
from vidloci.evaluation._table import _MAIN_MEASURES
from vidloci.qa._sentences import from_to
from vidloci.report._columns import explained

TRAP = "</script><img src=x onerror=\"document.title='run'\"> {{ 7 * 7 }}"


@pytest.fixture
def video(tmp_path):
    return coloured(tmp_path / "a #1 %.mp4", 70, [("red", 0, 20), ("green", 20, 40), ("blue", 50, 54)])


@pytest.fixture
def visit(browser):
    problems = []

    def visit(path, **options):
        page = browser.new_page(**options)
        page.on("pageerror", problems.append)
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:", "blob:")) or problems.append(request),
        )
        page.goto(path.as_uri())
        return page

    yield visit
    assert problems == []


@pytest.fixture
def pages(command, tiny, server, video, tmp_path):
    folder, settings = tmp_path / "pages", [*tiny, *server.settings, "-k", 2]
    command("ask", video, f"blue {TRAP}", "--report", folder / "ask.html", *settings)
    content = flat()
    content["zones"][2]["name"] = TRAP
    vidloci.report_palace(vidloci.Palace.model_validate(content), folder / "map.html", video=video)
    server.reply = lambda request: completion(TRAP) if "the red" in text_of(request) else see_colours(request)
    command(
        "eval",
        colour_questions(tmp_path, (6,)),
        "--out",
        tmp_path / "run",
        "--report",
        folder / "eval.html",
        *settings,
    )
    return folder


def colour_in(image):
    return colour_of(Image.open(io.BytesIO(base64.b64decode(image.get_attribute("src").partition(",")[2]))))


def test_pages_fit_a_phone_follow_the_theme_and_keep_text_as_text(pages, visit):
    for name in ("ask", "map", "eval"):
        for scheme in ("light", "dark"):
            page = visit(pages / f"{name}.html", color_scheme=scheme, viewport={"width": 360, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            assert (Image.open(io.BytesIO(page.screenshot())).getpixel((2, 2))[0] > 128) == (
                scheme == "light"
            )
            assert (TRAP in page.text_content("main"), page.title().endswith("vidloci")) == (True, True)
            assert page.evaluate("[...document.images].every((each) => each.naturalWidth)")


def test_pages_hold_the_right_frames_and_a_click_plays_from_there(pages, visit):
    page = visit(pages / "ask.html")
    assert (page.locator(".rounds .grid").count(), page.locator(".pin").count()) == (2, 2)
    assert [colour_in(each) for each in visit(pages / "map.html").locator(".zone img").all()] == [
        "red",
        "green",
        "grey",
    ]
    (failure,) = visit(pages / "eval.html").locator("article").all()
    assert colour_in(failure.locator("img").first) == "red"
    page.click(".pin:text('1')")
    page.wait_for_function("() => document.querySelector('video').played.length")
    assert 50 <= page.evaluate("document.querySelector('video').played.start(0)") < 54


def test_a_map_names_its_rooms_and_plays_from_the_point_clicked_even_when_moved(video, visit, tmp_path):
    vidloci.report_palace(vidloci.Palace.model_validate(flat()), tmp_path / "a/b/map.html", video=video)
    moved = (tmp_path / "a/b/map.html").rename(tmp_path / "a/map.html")
    page = visit(moved)
    room, zone = (
        page.locator(".room", has_text="study").bounding_box(),
        page.locator(".zone").last.bounding_box(),
    )
    assert room["x"] < zone["x"] < zone["x"] + zone["width"] < room["x"] + room["width"]
    bar = page.get_by_title("desk, study, 0:40–1:10")
    bar.click()
    looked_in = [str(folder / video.name) for folder in (tmp_path.parent, tmp_path / "a")]
    page.wait_for_selector("#instead code")
    assert page.locator("#instead code").all_text_contents() == looked_in
    video.rename(tmp_path / "a" / video.name)
    page.reload()
    bar.click(position={"x": bar.bounding_box()["width"] / 3, "y": 5})
    page.wait_for_function("() => document.querySelector('video').played.length")
    assert page.evaluate("document.querySelector('video').played.start(0)") == pytest.approx(50, abs=0.2)


def test_a_runs_figures_have_counts_and_units_or_it_says_that_there_are_none(engine, video, visit, tmp_path):
    unlabelled = {"id": "1", "video": video.name, "question": "blue"}
    texts = []
    for name, more in {"none": [], "one": [unlabelled | {"id": "2", "spans": [[50, 54]]}]}.items():
        questions = write_lines(tmp_path / f"{name}.jsonl", [unlabelled, *more])
        engine().evaluate(questions, tmp_path / name, search_only=True)
        vidloci.report_run(tmp_path / name, tmp_path / "run.html", questions=questions)
        texts.append(visit(tmp_path / "run.html").text_content("main"))
    assert ("Nothing could be scored" in texts[0], "wrong or unanswered" in texts[0]) == (True, False)
    assert ("100.0% of 1 question" in texts[1], "1 had no label" in texts[1]) == (True, True)


def test_a_moment_shows_its_frame_and_its_words_and_plays_from_its_start(video, visit, tmp_path):
    moments = (
        vidloci.Moment(str(video), 48.0, 60.0, 0.9, ("picture", "speech"), TRAP),
        vidloci.Moment(str(video), 10.0, 40.0, None, ("palace",)),
    )
    found = vidloci.SearchResult((vidloci.Keyframe(str(video), 51.0, 0.9),), Cost(), moments=moments)
    vidloci.report_answer(found, tmp_path / "page.html", video=video, question="blue")
    page = visit(tmp_path / "page.html")
    first, second = page.locator(".moments .card").all()
    assert " ".join(first.text_content().split()) == f"0:48–1:00 Picture Said score 0.90 “{TRAP}”"
    assert " ".join(second.text_content().split()) == "0:10–0:40 In the palace"
    assert [colour_in(each.locator("img")) for each in (first, second)] == ["blue", "green"]
    first.locator(".time").click()
    page.wait_for_function("() => document.querySelector('video').played.length")
    assert page.evaluate("document.querySelector('video').played.start(0)") == pytest.approx(48, abs=0.1)


def answered(words, status, *moments):
    frames = tuple(vidloci.Keyframe(each.video, each.start_s, 0.9) for each in moments)
    found = vidloci.SearchResult(frames, Cost(), moments=moments)
    return vidloci.Answer(answer=words, status=status, search=found, reply=words)


def test_moments_are_headed_as_matches_only_if_they_are(video, visit, tmp_path):
    moment = vidloci.Moment(str(video), 48.0, 60.0, 0.9, ("picture",))
    sure = answered("Blue.", "ok", moment)
    nearest = ["The nearest moments", "The nearest frames"]
    for result, headings in (
        (sure, ["Moments, best first", "The best frames"]),
        (answered("I can't tell. I found no cat.", "unknown", moment), nearest),
        (replace(sure.search, confidence=0.1), nearest),
    ):
        vidloci.report_answer(result, tmp_path / "page.html", video=video, question="a cat")
        assert visit(tmp_path / "page.html").locator(".heading h2").all_text_contents() == headings


def test_an_answers_times_play_and_agree_with_its_moment(video, visit, tmp_path):
    moment = vidloci.Moment(str(video), 50.4, 53.3, 0.9, ("picture",), None, "2024-03-01T10:00:50")
    words = f"At 0:52, in the moment {from_to((50.4, 53.3))}. {TRAP}"
    vidloci.report_answer(
        answered(words, "ok", moment), tmp_path / "page.html", video=video, question="When?"
    )
    page = visit(tmp_path / "page.html")
    assert page.text_content(".words") == words
    assert page.locator(".words .time").all_text_contents() == ["0:52", "0:50", "0:54"]
    card = " ".join(page.text_content(".moments .card").split())
    assert card == "0:50–0:54 Picture score 0.90 · 1 March 2024, 10:00"
    page.locator(".words .time").first.click()
    page.wait_for_function("() => document.querySelector('video').played.length")
    assert page.evaluate("document.querySelector('video').played.start(0)") == pytest.approx(52, abs=0.1)


def test_a_runs_columns_are_each_explained(engine, video, visit, tmp_path):
    question = {"id": "1", "video": video.name, "question": "blue", "spans": [[50, 54]]}
    questions = write_lines(tmp_path / "questions.jsonl", [question])
    engine().evaluate(questions, tmp_path / "run", search_only=True)
    vidloci.report_run(tmp_path / "run", tmp_path / "run.html", questions=questions)
    page = visit(tmp_path / "run.html")
    names, meanings = (page.locator(f".legend {tag}").all_text_contents() for tag in ("dt", "dd"))
    assert names == page.locator("th").all_text_contents()[1:]
    assert "one of the first 8 frames lies in a labelled span" in meanings[names.index("hit@8")]


def test_no_measure_is_explained_as_a_group_of_questions():
    own = [name.replace("@", "@4") for name in _MAIN_MEASURES]
    official = [name for columns in _MEASURE_COLUMNS.values() for name in columns]
    meanings = explained([*own, *official, "Short OE", "Why", "Q1"])
    assert [names for meaning, names in meanings.items() if "under that name" in meaning] == [["Why", "Q1"]]


def test_a_video_that_the_browser_cannot_play_shows_stills(command, tiny, video, visit, tmp_path):
    frames = vidloci.Video(video).frames_at(range(70))
    old = encode(tmp_path / "old.avi", [each.pixels for each in frames], fps=1, codec="mpeg4")
    command("search", old, "blue", "--report", tmp_path / "page.html", *tiny)
    page = visit(tmp_path / "page.html")
    page.locator("button.frame").first.click()
    page.wait_for_selector("text=cannot play old.avi")
    assert colour_in(page.locator("#instead img").first) == "blue"
