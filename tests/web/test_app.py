"""One library is indexed once, by the app itself, and used through a browser and through its routes."""

import io
import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
import yaml
from PIL import Image
from support.palaces import flat
from support.server import Server, capable, completion, failure, see_colours, text_of, tool_call, tool_turn
from support.tiny_models import random_dino, random_owl
from support.videos import COLOURS, beep, colour_of, coloured, encode, loud_span, with_sound
from support.web import FOR_THE_WORKER_MS, App, colour_in, expect, played_from, tabs

import vidloci
from vidloci.core import Subtitle, user_settings_file
from vidloci.data import write_subtitles
from vidloci.library import _indexer

TRAP = "<img src=x onerror=alert(1)> & #1 %"
KITCHEN = "home/kitchen 2024-03-01 10.00.00.mp4"
GARDEN = "garden 2024-03-02 09.00.00.avi"
WHOLE = "together.palace.json"
ODD = f"{TRAP}.mp4"
EVENTS = {"red": (KITCHEN, 0, 20), "green": (KITCHEN, 20, 40), "blue": (KITCHEN, 50, 58)}
EVENTS |= {"yellow": (GARDEN, 70, 80), "purple": (ODD, 6, 12)}


@pytest.fixture(scope="module")
def reader():
    with Server() as running:
        yield running
        running.shutdown()


@pytest.fixture(scope="module")
def app(tmp_path_factory, tiny, reader, browser):
    root = tmp_path_factory.mktemp("app")
    folder = root / "videos"
    (folder / "home").mkdir(parents=True)

    def film(path, name, length_s):
        return coloured(
            path, length_s, [(colour, *span) for colour, (own, *span) in EVENTS.items() if own == name]
        )

    film(folder / KITCHEN, KITCHEN, 70)
    film(folder / ODD, ODD, 20)
    pictures = [
        each.pixels for each in vidloci.Video(film(root / "secret.mp4", GARDEN, 100)).frames_at(range(100))
    ]
    with_sound(
        encode(root / "a.avi", pictures, fps=1, codec="mpeg4"),
        folder / GARDEN,
        beep(100, 72, 74),
        codec="mp2",
    )
    lines = [f"Line {number} of the talk" for number in range(33)] + ["Mind the walrus <3 & co"]
    cues = [Subtitle(2 * place, 2 * place + 2, line) for place, line in enumerate(lines)]
    write_subtitles((folder / KITCHEN).with_suffix(".vtt"), cues)
    (folder / "broken.mp4").write_text("not a video")
    (folder / "link.mp4").symlink_to(root / "secret.mp4")
    models = [
        f"palace.place_model={random_dino(root / 'dino')}",
        f"palace.detector={random_owl(root / 'owl')}",
    ]
    settings = [
        *tiny,
        *reader.settings,
        *models,
        "tracks.speech=never",
        "palace.describe=false",
        "palace.caption_every_s=null",
        "search.k=4",
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_indexer, "_LOOK_EVERY_S", 0.5)
        patch.setattr(_indexer, "_IDLE_WORKER_S", 3600)  # each new one imports torch
        patch.setenv("VIDLOCI_SETTINGS", str(root / "settings.yaml"))
        with App(folder, settings, root / "palaces") as running:
            running.http.put("indexing", json={"paused": True})
            with tabs(browser) as tab:
                # A search that comes too early waits, and then runs by itself.
                page = tab(f"{running.address}/search?q=purple&video={quote(ODD)}")
                expect(page.get_by_text("This search will run as soon as it can")).to_be_visible(
                    timeout=FOR_THE_WORKER_MS
                )
                page.get_by_role("button", name="Resume").click()
                expect(page.get_by_text("1 recording searched")).to_be_visible(timeout=FOR_THE_WORKER_MS)
                page.get_by_role("link", name="Library", exact=True).click()
                expect(page.locator(".progress")).to_be_hidden()
            yield running


@pytest.fixture
def tab(app, browser, reader):
    reader.reply = see_colours
    with tabs(browser) as open_tab:
        yield lambda path="/", **options: open_tab(app.address + path, **options)


@pytest.fixture
def palace(app):
    file = app.palaces / f"{KITCHEN}.palace.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(flat() | {"video": KITCHEN.removeprefix("home/")}))
    yield file
    shutil.rmtree(app.palaces)


def search(page, words, waits=True):
    page.keyboard.press("/")
    page.keyboard.type(words)
    page.keyboard.press("Enter")
    if waits:
        finished(page, words)


def finished(page, heading):
    expect(page.locator("h1")).to_have_text(heading)
    expect(page.locator(".asked")).to_contain_text(re.compile(r"moments? found"))


def best_colour(page):
    return colour_in(page.locator(".moment img").first)


def tab_to(page, name):
    """Reach a control by Tab alone."""
    for _ in range(60):
        page.keyboard.press("Tab")
        if name in page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent"):
            return
    raise AssertionError(f"Tab never reaches {name}")


def test_the_library_is_by_day_and_says_what_it_could_not_read(tab):
    page = tab()
    expect(page.locator(".tile h2")).to_have_text(
        [re.compile("2 March 2024"), re.compile("1 March 2024"), "Date unknown"]
    )
    expect(page.locator(".card .name")).to_have_text([GARDEN[:-4], KITCHEN[5:-4], TRAP])
    expect(page.locator(".card .badge")).to_have_text(["1:40", "1:10", "0:20"])
    expect(page.locator(".notice")).to_contain_text("broken.mp4: not a video that can be read")
    assert [colour_in(each) for each in page.locator(".card img").all()] == ["grey", "green", "purple"]


def test_files_come_and_go_by_themselves(app, tab):
    page = tab()
    expect(page.locator(".card")).to_have_count(3)
    coloured(app.folder / "new.mp4", 20, [("white", 8, 14)])
    expect(page.locator(".card.indexed")).to_have_count(4)
    assert app.get("search", q="white")["moments"][0]["video"] == "new.mp4"
    (app.folder / "new.mp4").unlink()
    expect(page.locator(".card")).to_have_count(3)


def test_a_recording_is_mapped_from_its_page(app, tab):
    page = tab()
    page.get_by_text(TRAP).click()
    page.get_by_role("button", name="Map this recording").click()
    expect(page.locator(".zone").first).to_be_visible(timeout=FOR_THE_WORKER_MS)
    assert [part.video for part in vidloci.Palace.load(app.palaces / WHOLE).recordings] == [ODD]
    expect(page.locator(".visit b").first).to_have_text("Unnamed place")
    assert "purple" in [colour_in(each) for each in page.locator(".visit img").all()]
    assert {path.suffix for path in app.folder.rglob("*")} == {"", ".mp4", ".avi", ".vtt"}
    expect(page.get_by_role("button", name="Stop")).to_be_hidden()
    page.get_by_role("button", name="Delete the palace").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_text("Nothing has been mapped yet")).to_be_visible()
    shutil.rmtree(app.palaces)


def test_a_search_by_keyboard_plays_downloads_and_has_an_address(tab, tmp_path):
    page = tab()
    expect(page.locator(".card").first).to_be_visible()
    search(page, "blue")
    assert (best_colour(page), page.url.endswith("/search?q=blue")) == ("blue", True)
    expect(page.locator(".moment .chip").first).to_have_text("Picture")
    tab_to(page, "Play kitchen")
    page.keyboard.press("Enter")
    assert played_from(page) == pytest.approx(50, abs=2.5)
    tab_to(page, "Download clip")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    clip = vidloci.Video(download.value.path())
    assert colour_of(clip.frames_at([clip.duration_s / 2])[0].pixels) == "blue"
    assert re.fullmatch(r"kitchen 2024-03-01 10.00.00-\d\d-\d\ds.mp4", download.value.suggested_filename)

    search(page, "walrus")
    expect(page.locator(".moment").first).to_contain_text(re.compile(r"1:0\d.*walrus <3 & co.*Said"))
    page.go_back()
    finished(page, "blue")
    assert (best_colour(page), page.get_by_role("searchbox").input_value()) == ("blue", "blue")


def test_a_search_is_narrowed_by_date_and_by_recording_and_led_by_a_dropped_photograph(app, tab):
    page = tab("/search?q=red")
    page.get_by_label("Narrow by date or recording").click()
    page.get_by_label("From").fill("2024-03-02")
    page.keyboard.press("Enter")
    finished(page, "red")
    assert set(page.locator(".moment .name").all_text_contents()) == {GARDEN[:-4]}
    page.goto(f"{app.address}/search?q=red&until=2020-01-01")
    page.get_by_text("Search all dates").click()
    finished(page, "red")
    assert best_colour(page) == "red"

    def drop(content):
        files = page.evaluate_handle(
            """(bytes) => {
                const data = new DataTransfer();
                data.items.add(new File([new Uint8Array(bytes)], "dropped"));
                return data;
            }""",
            list(content),
        )
        page.dispatch_event("main", "drop", {"dataTransfer": files})

    drop(b"words")
    expect(page.locator(".toast")).to_contain_text("not a picture that can be read")
    Image.new("RGB", (40, 30), COLOURS["yellow"]).save(photo := io.BytesIO(), "PNG")
    drop(photo.getvalue())
    finished(page, "Like this photograph")
    assert best_colour(page) == "yellow"
    page.get_by_label("Narrow by date or recording").click()
    page.get_by_role("combobox").select_option(ODD)
    page.get_by_text("Apply").click()
    expect(page.locator(".asked")).to_contain_text("1 recording searched")
    assert set(page.locator(".moment .name").all_text_contents()) == {TRAP}


def test_moments_come_before_the_answer_and_a_follow_up_knows_what_it_follows(tab, reader):
    may_answer = threading.Event()
    reader.reply = lambda request: may_answer.wait(120) and answering(f"a door {TRAP}")(request)
    page = tab("/search?q=What is on the blue screen?")
    assert best_colour(page) == "blue"
    expect(page.locator(".answer")).to_contain_text("Reading the frames")
    may_answer.set()
    expect(page.locator(".answer .words")).to_contain_text(f"door {TRAP}", ignore_case=True)

    reader.reply = answering("Ten kilograms")
    page.get_by_label("Ask a follow-up").fill("How heavy is it?")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_contain_text("Ten kilograms")
    expect(page.locator(".earlier")).to_contain_text(re.compile(r"blue screen\?.*door", re.I))
    assert re.search("How heavy is the (door|blue screen)", text_of(reader.requests[-1]))

    reader.reply = lambda request: failure(404, "no such model")
    search(page, "What is on the red screen?", waits=False)
    expect(page.get_by_role("alert").last).to_contain_text("no such model")
    assert (best_colour(page), page.get_by_text("Check the reader").count()) == ("red", 1)


def test_i_cant_tell_is_a_result_with_its_reason(tab):
    page = tab("/search?q=What is on the red screen?&until=2020-01-01")
    expect(page.locator(".answer.unknown")).to_contain_text(re.compile("I can’t tell. .*recorded then"))


def answering(words):
    """A reader that finds whatever it is asked to check for, and then says these words."""
    return lambda request: completion("A" if re.search(r"^A\. ", text_of(request), re.M) else words)


def test_a_recordings_page_follows_searches_and_seeks(tab, palace):
    page = tab(f"/watch?video={KITCHEN}&t=41")
    assert played_from(page) == pytest.approx(41, abs=0.1)
    page.evaluate("document.querySelector('video').pause()")
    expect(page.locator(".lane.zones .bar")).to_have_text(["sink", "stove", "desk"])
    expect(page.locator(".lane.actions .bar")).to_have_text(
        ["rinsing cup", "taking key", "heating frying pan"]
    )
    expect(page.locator(".lane.chapters .bar").first).to_be_visible()

    slider = page.get_by_role("slider", name="Timeline")
    slider.click(position={"x": slider.bounding_box()["width"] * 55 / 70, "y": 5})
    assert colour_in(page.locator("video")) == "blue"
    expect(page.locator(".cue[aria-current]")).to_have_text("0:54Line 27 of the talk")
    expect(page.locator(".cue[aria-current]")).to_be_in_viewport()
    slider.press("Home")
    slider.press("ArrowRight")
    assert (colour_in(page.locator("video")), slider.get_attribute("aria-valuetext")) == ("red", "0:05")

    page.get_by_label("Find in this recording").fill("WALRUS")
    page.locator(".cue").click()
    assert played_from(page) == pytest.approx(66, abs=0.1)
    page.get_by_label("Find in this recording").fill("green")
    page.keyboard.press("Enter")
    expect(page.locator(".lane.matches .bar").first).to_be_visible()
    start = page.locator(".lane.matches .bar").first.evaluate("(bar) => bar.style.getPropertyValue('--from')")
    assert float(start) * 70 == pytest.approx(20, abs=2)


def test_what_a_browser_cannot_play_is_converted_from_the_point_asked_for(app, tab, tmp_path):
    page = tab(f"/watch?video={GARDEN}&t=71")
    assert played_from(page) == pytest.approx(71, abs=0.1)
    video = page.locator("video")
    assert video.evaluate("(video) => [video.src.slice(0, 5), video.buffered.start(0) > 70]") == [
        "blob:",
        True,
    ]
    video.evaluate("(video) => video.pause()")
    for time_s, colour in ((10, "grey"), (79, "yellow"), (81, "grey")):
        video.evaluate("(video, time) => { video.currentTime = time }", time_s)
        assert colour_in(video) == colour
    # It plays on from one piece into the next, and to the end.
    video.evaluate("(video) => { video.currentTime = 36; video.playbackRate = 16; video.play() }")
    page.wait_for_function("() => document.querySelector('video').ended")
    assert video.evaluate("(video) => video.currentTime") == pytest.approx(100, abs=0.3)

    piece = app.http.get("converted", params={"video": GARDEN, "start_s": 70, "end_s": 76})
    (tmp_path / "piece.mp4").write_bytes(piece.content)
    assert loud_span(vidloci.Video(tmp_path / "piece.mp4"), (0, 6)) == pytest.approx([2, 4], abs=0.15)


def test_corrections_are_undone_shared_between_tabs_and_used_by_answers(app, tab, palace):
    before, page, other = palace.read_text(), tab("/palace"), tab("/palace")
    expect(page.locator(".room")).to_have_text(["kitchen", "study"])
    assert [colour_in(each) for each in page.locator(".zone img").all()] == ["red", "green", "blue"]
    expect(page.locator(".thing").last).to_contain_text(
        "Last seen at the desk, on the table, right of the book"
    )

    def correct(name, into=None, to=None):
        page.get_by_role("button", name=f"Correct {name}").click()
        if into:
            page.get_by_label("It is the same as").select_option(label=into)
        elif to:
            page.keyboard.type(to)
        page.get_by_role("button", name="Merge" if into else "Rename" if to else "Delete", exact=True).click()
        expect(page.locator(".toast")).to_contain_text("Merged" if into else "Renamed" if to else "Deleted")

    other.get_by_role("button", name="Correct cup").click()  # and left open, while the palace changes
    correct("key", to="Ann's wallet")
    page.locator(".zone").last.click()
    correct("this zone", into="stove")
    correct("cup")
    other.get_by_role("button", name="Delete", exact=True).click()
    expect(other.locator(".toast")).to_contain_text("Nothing was changed: the palace was changed elsewhere")
    expect(other.locator(".thing .name")).to_have_text(["Ann's wallet", "frying pan"])
    expect(other.locator(".room")).to_have_text(["kitchen"])
    for video in ("", KITCHEN):
        answer = app.get("search", q="Where is Ann's wallet?", video=video)
        assert ("stove" in answer["answer"], answer["moments"][0]["video"]) == (True, KITCHEN)
        assert any("1 later recording" in note for note in answer["notes"]) == (not video)

    for things in (
        ["Ann's wallet", "cup", "frying pan"],
        ["Ann's wallet", "cup", "frying pan"],
        ["cup", "frying pan", "key"],
    ):
        with page.expect_response(lambda response: response.request.method == "PATCH"):
            page.keyboard.press("Control+z")
        expect(page.locator(".thing .name")).to_have_text(things)
    assert palace.read_text() == before


def test_the_story_is_in_order_and_one_action_can_be_changed(app, tab, palace):
    page = tab("/palace")
    expect(page.locator(".visit b")).to_have_text(["sink", "stove", "desk"])
    assert [colour_in(each) for each in page.locator(".visit img").all()] == ["red", "green", "blue"]
    held = []  # The first edit is still on its way when the second begins.
    page.route(
        "**/api/v1/palace?*",
        lambda route: route.continue_() if held or route.request.method != "PATCH" else held.append(route),
    )
    page.get_by_role("button", name="Change rinsing: cup at 0:02").click()
    page.get_by_label("What was done").fill("drying")
    page.get_by_label("With what").fill(TRAP)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Change taking: key").click()
    page.get_by_role("button", name="It did not happen").click()
    held[0].continue_()
    expect(page.locator(".visit .done")).to_have_text([f"0:02 drying: {TRAP}", "0:25 heating: frying pan"])


def test_a_mapping_goes_on_after_a_restart(app):
    app.http.put("indexing", json={"paused": True})
    app.http.post("palaces", json={"source": ODD}).raise_for_status()
    with App(app.folder, app.settings, app.palaces) as restarted:
        restarted.http.put("indexing", json={"paused": True})
        assert [(each["source"], each["is_mapping"]) for each in restarted.get("palaces")["palaces"]] == [
            (ODD, True)
        ]
    app.http.delete("palaces/mapping", params={"palace": f"{ODD}.palace.json"})
    app.http.put("indexing", json={"paused": False})


def test_quick_presses_undo_and_redo_one_step_each_and_a_stopped_mapping_takes_none(app, tab, palace):
    before, named = palace.read_text(), {"palace": f"{KITCHEN}.palace.json"}
    for key, to in (("key", "fob"), ("cup", "mug")):
        change = {"revision": app.get("palace", **named)["revision"], "action": "rename", "key": key}
        app.http.patch("palace", params=named, json=change | {"to": to}).raise_for_status()
    app.http.put("indexing", json={"paused": True})
    app.http.post("palaces", json={"source": KITCHEN}).raise_for_status()
    app.http.delete("palaces/mapping", params=named)
    app.http.put("indexing", json={"paused": False})

    page = tab("/palace")
    expect(page.locator(".thing .name")).to_have_text(["fob", "frying pan", "mug"])
    press_twice = """(shiftKey) => [1, 2].forEach(() => document.body.dispatchEvent(
        new KeyboardEvent("keydown", { key: "z", ctrlKey: true, shiftKey, bubbles: true })))"""
    page.evaluate(press_twice, False)
    expect(page.locator(".thing .name")).to_have_text(["cup", "frying pan", "key"])
    assert palace.read_text() == before
    page.evaluate(press_twice, True)
    expect(page.locator(".thing .name")).to_have_text(["fob", "frying pan", "mug"])


def test_every_page_fits_a_phone_follows_the_theme_and_names_its_controls(app, tab, palace):
    page = tab(viewport={"width": 360, "height": 700})
    pages = {
        "/": ".card",
        "/search?q=walrus": "q",
        f"/watch?video={KITCHEN}": ".cue",
        "/palace": ".zone",
        "/settings": "fieldset",
    }
    for path, part in pages.items():
        page.goto(app.address + path)
        expect(page.locator(part).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            corner = Image.open(io.BytesIO(page.screenshot(clip={"x": 0, "y": 0, "width": 4, "height": 4})))
            assert (corner.getpixel((2, 2))[0] > 128) == (scheme == "light")
        unnamed = re.findall(
            r"- (?:button|link|textbox|searchbox|combobox|radio|slider)(?! \")",
            page.locator("body").aria_snapshot(),
        )
        assert unnamed == [], path


def test_the_first_moments_are_sent_before_the_closer_look(app):
    lines = app.http.get("search", params={"q": "the yellow"}, headers={"Accept": "application/x-ndjson"})
    first, last = (each for each in map(json.loads, lines.text.splitlines()) if "moments" in each)
    assert (first["is_rough"], first["moments"][0]["video"], last["event"]) == (True, GARDEN, "result")


def test_ten_clients_at_once_get_their_own_results(app):
    asked = [(colour, words) for colour in EVENTS for words in (f"{colour} wall", f"a {colour} sheet")]
    with ThreadPoolExecutor(10) as pool:
        results = list(pool.map(lambda each: app.get("search", q=each[1]), asked))
    for (colour, _), result in zip(asked, results, strict=True):
        video, start_s, end_s = EVENTS[colour]
        best = result["moments"][0]
        assert (best["video"], start_s <= best["frame_s"] < end_s) == (video, True)


def test_it_answers_only_its_own_pages_and_serves_only_its_folder(app):
    for headers in (
        {"Origin": "http://site.example"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert app.http.get("library", headers=headers).status_code == 403
        assert app.http.put("indexing", json={"paused": True}, headers=headers).status_code == 403
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert [
        app.http.get(app.address + path, headers=link).status_code for path in ("/search", "/api/v1/library")
    ] == [200, 403]
    assert "default-src 'none'" in app.http.get(app.address).headers["Content-Security-Policy"]

    outside = (
        "link.mp4",
        "../secret.mp4",
        str(app.folder.parent / "secret.mp4"),
        KITCHEN.replace("mp4", "vtt"),
    )
    for name in outside:
        for route in ("file", "picture", "converted", "clip", "recording"):
            assert app.http.get(route, params={"video": name, "start_s": 0, "end_s": 1}).status_code == 404
        assert app.http.get("search", params={"like": name}).status_code == 404
        assert app.http.post("palaces", json={"source": name}).status_code == 404
    assert app.http.post("palaces", json={"source": ".."}).status_code == 404
    assert app.http.get("palace", params={"palace": "../settings.yaml"}).status_code == 404
    assert app.http.get(f"{app.address}/static/%2e%2e/_app.py").status_code == 404


@pytest.mark.parametrize(
    ("route", "values", "error"),
    [
        ("search", {"q": " "}, "the question is empty"),
        ("search", {"q": "red", "since": "soon"}, "soon"),
        ("search", {"q": "red", "colour": "red"}, "colour: Extra inputs"),
        ("picture", {"video": KITCHEN, "time_s": "nan"}, "time_s: "),
        ("clip", {"video": KITCHEN, "start_s": 9, "end_s": 8}, "must be a stretch of its 70 s"),
        ("converted", {"video": GARDEN, "start_s": 0, "end_s": 61}, "at most 60 s"),
    ],
)
def test_a_bad_request_is_told_why(app, route, values, error):
    response = app.http.get(route, params=values)
    assert (response.status_code, error in response.json()["error"]) == (400, True)


def test_uploads_and_questions_past_their_limits_are_refused_at_once(app, reader):
    assert app.http.post("photos", content=bytes((20 << 20) + 1)).status_code == 413
    assert app.http.put("indexing", content=bytes((1 << 20) + 1)).status_code == 413
    assert app.http.post("photos", content=iter([b"no length"])).status_code == 411
    may_answer, arrivals = threading.Event(), threading.Semaphore(0)
    reader.reply = lambda request: (arrivals.release(), may_answer.wait(120)) and answering("red")(request)
    with ThreadPoolExecutor(16) as pool:
        held = [
            pool.submit(app.get, "search", q=f"What is on the purple screen {'!' * n}?", video=ODD)
            for n in range(16)
        ]
        assert all(arrivals.acquire(timeout=120) for _ in held)
        refused = app.http.get("search", params={"q": "red"})
        may_answer.set()
    assert (refused.status_code, {each.result()["kind"] for each in held}) == (429, {"ask"})


def test_the_routes_are_all_in_the_manual(app, pytestconfig):
    routes = {
        f"{method.upper()} {path.removeprefix('/api/v1')}"
        for path, own in app.get("openapi.json")["paths"].items()
        for method in own
    }
    assert routes == set(
        re.findall(r"^\| `([A-Z]+ /[^`]*)`", (pytestconfig.rootpath / "docs/app.md").read_text(), re.M)
    )


def test_a_reader_is_tested_and_chosen_and_its_key_never_reaches_the_page(app, tab, server, monkeypatch):
    monkeypatch.setenv("VIDLOCI_READER_KEY", "a-secret-key")
    page, bodies = tab("/settings"), []
    page.on("response", lambda response: bodies.append(response) if "/reader" in response.url else None)
    page.get_by_label("Another server").check()
    page.get_by_label("The server's address").fill(f"http://127.0.0.1:{server.server_port}/v1")
    page.get_by_label("Model", exact=True).fill("large")
    for reply, said in (
        (lambda request: failure(401, "a-secret-key is wrong"), "HTTP 401: *** is wrong"),
        (lambda request: completion("I see no picture"), "choose a model that can see"),
        (capable, "It works"),
    ):
        server.reply = reply
        page.get_by_role("button", name="Test it").click()
        expect(page.locator("form .notice")).to_contain_text(said)
    assert not user_settings_file().exists()
    page.get_by_role("button", name="Use this reader").click()
    expect(page.locator("form .notice")).to_contain_text("Saved")
    assert "a-secret-key" not in "".join(
        [*(each.text() for each in bodies), user_settings_file().read_text()]
    )
    assert yaml.safe_load(user_settings_file().read_text())["reader.model"] == "large"
    server.requests.clear()
    server.reply = lambda _: tool_turn(tool_call("cannot_tell", reason="It is empty."))
    assert app.get("search", q="What is on the green screen?")["method"] == "agent"
    assert (server.requests[-1]["model"], set(server.keys)) == ("large", {"Bearer a-secret-key"})
    # The next test must not depend on a server that has stopped.
    user_settings_file().unlink()


def test_open_tabs_outlast_a_restart_and_a_new_file_waits_out_a_pause(app, tab):
    page = tab("/search?q=red")
    finished(page, "red")
    app.stop()
    page.get_by_role("searchbox").fill("green")
    page.keyboard.press("Enter")
    expect(page.locator("main .notice")).to_contain_text("The server does not answer")
    expect(page.locator("#offline")).to_contain_text("Start vidloci serve again")
    (app.folder / "broken.mp4").unlink()
    app.start()
    finished(page, "green")
    assert best_colour(page) == "green"

    app.http.put("indexing", json={"paused": True})
    coloured(app.folder / "later.mp4", 20, [("white", 8, 14)])
    page.get_by_role("link", name="Library", exact=True).click()
    expect(page.locator(".progress")).to_contain_text("paused3 of 4 recordings can be searched")
    expect(page.locator(".card.waiting .name")).to_have_text("later")
    search(page, "white")
    expect(page.locator("main .notice").last).to_contain_text("1 recording had not been indexed yet")
