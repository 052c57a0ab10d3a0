"""The pages' smaller behaviours, on a library that is indexed before the app starts."""

import io
import re
from itertools import pairwise

import pytest
from PIL import Image
from support.server import Server, completion, text_of
from support.videos import COLOURS, colour_of, coloured
from support.web import App, colour_in, expect, played_from, tabs

import vidloci
from vidloci.core import Subtitle
from vidloci.data import write_subtitles
from vidloci.library import _indexer

KITCHEN = "home/kitchen 2024-09-25 10.00.00.mp4"
GARDEN = "garden 2024-09-26 09.00.00.mp4"
PHONE = {"viewport": {"width": 360, "height": 700}}
LINES = [f"Line {number} of the talk" for number in range(28)]
LINES += ["Now pour the boiling,", "water on the tea", "水をください", "それから東", "京へ行く", "Cold water"]


@pytest.fixture(scope="module")
def reader():
    with Server() as running:
        yield running
        running.shutdown()


@pytest.fixture(scope="module")
def app(tmp_path_factory, tiny, reader, browser):
    root = tmp_path_factory.mktemp("pages")
    folder = root / "videos"
    (folder / "home").mkdir(parents=True)
    coloured(folder / KITCHEN, 70, [("red", 0, 20), ("green", 20, 40), ("blue", 50.5, 57.5)])
    coloured(folder / GARDEN, 30, [("yellow", 10, 20)])
    coloured(folder / "undated.mp4", 10, [("purple", 0, 10)])
    cues = [Subtitle(2 * place, 2 * place + 2, line) for place, line in enumerate(LINES)]
    write_subtitles((folder / KITCHEN).with_suffix(".vtt"), cues)
    settings = [*tiny, *reader.settings, "tracks.speech=never", "search.k=4"]
    # The app's own worker would have torch to import.
    vidloci.Engine(vidloci.load_config(*settings)).index_folder(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_indexer, "_LOOK_EVERY_S", 0.3)
        with App(folder, settings, root / "palaces") as running:
            running.http.put("indexing", json={"paused": True})
            assert running.get("search", q="red")["searched"] == 3
            yield running


@pytest.fixture
def tab(app, browser, reader):
    reader.reply = answering("A door")
    with tabs(browser) as open_tab:
        yield lambda path="/", **options: open_tab(app.address + path, **options)


def answering(words):
    """A reader that finds whatever it is asked to check for, and then says these words."""
    return lambda request: completion("A" if re.search(r"^A\. ", text_of(request), re.M) else words)


def finished(page, heading):
    expect(page.locator("h1")).to_have_text(heading)
    expect(page.locator(".asked")).to_contain_text(re.compile(r"moments? found"))


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download", exact=True).click()
    return vidloci.Video(download.value.path())


def test_a_recordings_page_makes_a_clip_with_the_ends_that_are_chosen(tab):
    page = tab(f"/watch?video={KITCHEN}")
    page.get_by_role("button", name="0:18 Line 9").click()
    page.get_by_role("button", name="Make a clip").click()
    start, end, video = (
        page.get_by_role("textbox", name="From"),
        page.get_by_role("textbox", name="To"),
        page.locator("dialog video"),
    )
    expect(start).to_have_value(re.compile(r"0:(1[89]|2\d)\.\d"))
    assert page.locator(".watch video").evaluate("(video) => video.paused")

    for first, last, problem in (
        ("0:19", "0:18", "must end after it starts"),
        ("soon", "0:21", "Write a time as in 1:05"),
        ("1:20", "1:30", "The recording ends at 1:10"),
    ):
        start.fill(first)
        end.fill(last)
        page.get_by_role("button", name="Download").click()
        expect(page.locator("dialog .notice")).to_contain_text(problem)

    start.fill("19.5")
    start.blur()
    assert colour_in(video) == "red"
    video.evaluate("(video) => { video.currentTime = 20.5 }")
    page.get_by_role("button", name="End here").click()
    expect(end).to_have_value("0:20.5")
    page.get_by_role("button", name="Play it").click()
    page.wait_for_function("(video) => video.played.length && video.paused", arg=video.element_handle())
    assert video.evaluate("(video) => [video.played.start(0), video.currentTime]") == [19.5, 20.5]
    clip = downloaded(page)
    assert clip.duration_s == pytest.approx(1, abs=0.01)
    assert [colour_of(each.pixels) for each in clip.frames_at([0, 0.9])] == ["red", "green"]


def test_a_moments_clip_is_trimmed_from_its_own_ends(app, tab):
    moment = app.get("search", q="yellow")["moments"][0]
    page = tab("/search?q=yellow")
    finished(page, "yellow")
    page.get_by_role("button", name="Trim").click()
    page.get_by_role("textbox", name="To").fill("0:25")
    assert downloaded(page).duration_s == pytest.approx(25 - moment["start_s"], abs=0.35)


def test_a_thumbnail_follows_a_file_that_is_copied_in_slowly_and_then_replaced(app, tab, tmp_path):
    page, file = tab(), app.folder / "new.mp4"
    white, blue = (coloured(tmp_path / f"{name}.mp4", 5, [(name, 0, 5)]) for name in ("white", "blue"))
    card = page.locator(".card[title='new.mp4']")
    try:
        file.write_bytes(white.read_bytes()[:200])
        expect(card.locator(".still > .icon")).to_be_visible()
        file.write_bytes(white.read_bytes())
        assert colour_in(card.locator("img[src]")) == "white"
        before = card.locator("img").get_attribute("src")
        blue.replace(file)
        expect(card.locator("img[src]")).not_to_have_attribute("src", before)
        assert colour_in(card.locator("img[src]")) == "blue"
    finally:
        file.unlink()
        expect(card).to_have_count(0)


def test_narrowing_keeps_the_follow_ups_and_new_words_keep_nothing(app, tab):
    Image.new("RGB", (40, 30), COLOURS["blue"]).save(photo := io.BytesIO(), "PNG")
    like = app.http.post("photos", content=photo.getvalue()).json()["like"]
    page = tab(f"/search?like={like}")
    narrow = page.get_by_label("Narrow by date or recording")
    for label, question in (("Add words", "What is on the blue screen?"), ("follow-up", "How heavy is it?")):
        page.get_by_label(label).fill(question)
        page.keyboard.press("Enter")
        finished(page, question)
    narrow.click()
    page.get_by_label("To", exact=True).fill("2024-09-25")
    page.keyboard.press("Enter")
    expect(page.locator(".removable")).to_have_text(["This photograph", re.compile("To 25 Sep")])
    finished(page, "How heavy is it?")
    expect(page.locator(".earlier a")).to_have_text("What is on the blue screen?")

    expect(narrow).to_contain_class("is-on")
    page.get_by_role("searchbox").fill("yellow")
    expect(narrow).not_to_contain_class("is-on")
    page.keyboard.press("Enter")
    finished(page, "yellow")
    assert page.url == f"{app.address}/search?q=yellow"


def test_a_narrowing_that_is_chosen_before_the_words_is_used(app, tab):
    page = tab()
    expect(page.locator(".card").first).to_be_visible()
    page.get_by_label("Narrow by date or recording").click()
    page.get_by_label("From").fill("2024-09-26")
    page.get_by_text("Apply").click()
    page.get_by_role("searchbox").fill("yellow")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{app.address}/search?q=yellow&since=2024-09-26")


def test_an_answers_times_agree_with_its_moment_and_play(app, tab):
    question = "When is the blue screen shown?"
    assert app.get("search", q=question)["moments"][0]["end_s"] % 1, "a whole second would agree anyway"
    page = tab(f"/search?q={question}", **PHONE)
    finished(page, question)
    at, start, end = page.locator(".answer .time").all_text_contents()
    expect(page.locator(".moment .badge").first).to_have_text(f"{start}–{end}")
    expect(page.locator(".answer")).to_contain_text("recorded on 25 September 2024, 10:00.")
    page.locator(".answer .time").first.click()
    assert played_from(page) == pytest.approx(int(at.removeprefix("0:")), abs=0.1)
    expect(page.locator("video")).to_be_in_viewport(ratio=0.99)


def test_each_time_of_an_answer_plays_its_own_recording(tab):
    question = "Which came first, the yellow screen or the green screen?"
    page = tab(f"/search?q={question}")
    finished(page, question)
    times = page.locator(".answer .time")
    expect(times).to_have_count(2)
    for time, video, colour in zip(times.all(), ("kitchen", "garden"), ("green", "yellow"), strict=True):
        time.click()
        expect(page.locator("video")).to_have_attribute("src", re.compile(video))
        expect(page.locator(".about h2")).to_contain_text(video)
        assert colour_in(page.locator("video")) == colour


def test_notes_are_in_plain_words(tab):
    page = tab("/search?q=red&since=2024-09-25&until=2024-09-25")
    expect(page.locator(".theatre > .stack > p")).to_have_text(
        ["Searched what was recorded on 25 September 2024.", "Left out 1 video whose clock time is unknown."]
    )


def test_errors_name_a_recording_and_not_its_place_on_the_server(app, tab):
    page, file = tab(), app.folder / "home/broken.mp4"
    card = page.locator(".card[title='home/broken.mp4']")
    file.write_text("not a video")
    try:
        expect(card).to_be_visible()
        for route in ("recording", "playback", "picture", "clip", "converted"):
            reply = app.http.get(route, params={"video": "home/broken.mp4", "start_s": 0, "end_s": 1})
            assert reply.json()["error"].startswith("home/broken.mp4: not a video"), route
    finally:
        file.unlink()
        expect(card).to_have_count(0)


def test_a_searchs_error_does_not_name_the_folder(app, monkeypatch):
    def fail(*_):
        raise vidloci.VidlociError(f"{app.folder}: cannot read {app.folder / GARDEN}")

    monkeypatch.setattr("vidloci.engine.Pipeline.search", fail)
    assert app.http.get("search", params={"q": "a failure"}).json() == {"error": f"cannot read {GARDEN}"}


def test_a_days_heading_is_whole_on_a_phone(tab):
    headings = tab(**PHONE).locator(".tile h2")
    expect(headings.nth(1)).to_have_text(re.compile("Wednesday,? 25 September 2024"))
    assert headings.evaluate_all("(all) => all.map((each) => each.scrollWidth - each.clientWidth)") == [0] * 3


def test_the_filter_finds_a_phrase_across_lines_and_leaves_the_chapters(tab):
    page = tab(f"/watch?video={KITCHEN}")
    words, lines = page.get_by_label("Find in this recording"), page.locator(".cue > span:last-child")
    for typed, kept in (
        ("Boiling wat", ["Now pour the boiling,", "water on the tea"]),
        ("東京", ["それから東", "京へ行く"]),
        ("tea water", ["water on the tea"]),
        ("(", []),
    ):
        words.fill(typed)
        expect(lines).to_have_text(kept)
    page.get_by_role("tab", name="Chapters").click()
    expect(lines.first).to_be_visible()
    expect(lines).to_have_count(page.locator(".lane.chapters .bar").count())


def test_on_a_phone_a_tapped_line_plays_in_view(tab):
    page = tab(f"/watch?video={KITCHEN}", has_touch=True, **PHONE)
    line = page.get_by_role("button", name="Cold water")
    line.wait_for()
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    line.tap()
    assert played_from(page) == pytest.approx(66, abs=0.1)
    video, top = (page.locator(each).bounding_box() for each in ("video", "#top"))
    assert top["height"] - 1 <= video["y"] < line.bounding_box()["y"] - video["height"]


def test_actions_at_one_time_share_a_bar_and_no_text_is_cut(app, tab):
    handled = [
        (2, 20, "holding pan"),
        (3, 9, "taking cup"),
        (25, 25.5, "opening the cupboard"),
        (25.2, 26, "x"),
    ]
    handled += [(30 + 3 * n, 37 + 3 * n, f"stirring pot {n}") for n in range(11)]
    actions = [dict(zip(("start_s", "end_s", "text"), each, strict=True)) for each in handled]
    recording = app.get("recording", video=KITCHEN) | {"actions": actions}
    page = tab()
    page.route("**/api/v1/recording?*", lambda route: route.fulfill(json=recording))
    page.locator(f".card[title='{KITCHEN}']").click()
    expect(page.locator(".lane.actions .bar").first.locator("span")).to_have_text(
        ["holding pan", "taking cup"]
    )
    shown = []
    for width in (1400, 360):
        page.set_viewport_size({"width": width, "height": 700})
        bars = page.locator(".lane.actions .bar").evaluate_all(
            """(bars) => bars.map((bar) => {
                const { left, right, bottom } = bar.getBoundingClientRect();
                const texts = [...bar.querySelectorAll("span")].map((each) => each.getBoundingClientRect());
                const ends = texts.filter(({ top }) => top < bottom).map((each) => each.right);
                return { left, right, ends };
            })"""
        )
        assert all(one["right"] <= other["left"] + 0.1 for one, other in pairwise(bars))
        assert all(end <= bar["right"] for bar in bars for end in bar["ends"])
        shown.append([len(bar["ends"]) for bar in bars[:3]])
    assert shown == [[2, 0, 1], [0, 0, 0]]

    slider = page.get_by_role("slider", name="Timeline")
    slider.hover(position={"x": slider.bounding_box()["width"] * 5 / 70, "y": 5})
    expect(page.locator(".preview")).to_contain_text("holding pantaking cup")
