"""A change of reader reaches all the app's work, and a call to a reader ends with its caller."""

import io
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest
from PIL import Image
from support.server import Server, capable, completion, silence, tool_call, tool_turn
from support.tiny_models import random_dino, random_owl
from support.videos import coloured
from support.web import FOR_THE_WORKER_MS, App, expect, tabs

import vidloci
from vidloci.core import user_settings_file
from vidloci.library import _indexer

PATIENCE_S = FOR_THE_WORKER_MS / 1000
QUESTION = {"q": "What is on the red screen?"}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def choice(server):
    return {"preset": "server", "model": "large", "base_url": server.settings[1].partition("=")[2]}


@pytest.fixture(scope="module")
def first():
    """The reader that the app is started with."""
    with Server() as running:
        yield running
        running.shutdown()


@pytest.fixture(scope="module")
def app(tmp_path_factory, tiny, first):
    root = tmp_path_factory.mktemp("readers")
    (root / "videos").mkdir()
    coloured(root / "videos/a.mp4", 20, [("red", 0, 10), ("green", 10, 20)])
    models = [
        f"palace.place_model={random_dino(root / 'dino')}",
        f"palace.detector={random_owl(root / 'owl')}",
    ]
    settings = [
        *tiny,
        *first.settings,
        *models,
        "tracks.speech=never",
        "llm.max_tokens=99",
        "search.k=2",
        "palace.caption_every_s=null",
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_indexer, "_IDLE_WORKER_S", 3600)
        patch.setenv("VIDLOCI_SETTINGS", str(root / "settings.yaml"))
        with App(root / "videos", settings, root / "palaces") as running:
            running.http.timeout = PATIENCE_S
            wait_until(lambda: running.get("status")["indexing"]["finished"])
            yield running


def map_and_wait(app, meanwhile=lambda: None):
    app.http.post("palaces", json={"source": "a.mp4"}).raise_for_status()
    meanwhile()
    wait_until(lambda: app.get("status")["indexing"]["state"] == "idle")
    assert [palace.get("error") for palace in app.get("palaces")["palaces"]] == [None, None]


def test_a_mapping_under_way_sends_nothing_more_once_the_small_reader_is_chosen(app, first):
    app.http.put("reader?test=false", json=choice(first)).raise_for_status()
    first.reply = silence

    def choose_small():
        assert first.arrivals.acquire(timeout=PATIENCE_S)
        small = {"preset": "small", "model": vidloci.Config().reader.model}
        app.http.put("reader?test=false", json=small).raise_for_status()
        assert first.hang_ups.acquire(timeout=PATIENCE_S)
        first.reply = lambda request: late.append(request) or completion("{}")

    late = []
    map_and_wait(app, choose_small)
    assert late == []


def test_a_question_and_a_mapping_under_way_follow_the_command_in_every_role(app, server, choose_reader):
    with Server() as old, ThreadPoolExecutor() as pool:
        old.reply = silence
        app.http.put("reader?test=false", json=choice(old)).raise_for_status()
        asked = pool.submit(app.get, "search", **QUESTION)
        assert old.arrivals.acquire(timeout=PATIENCE_S)
        server.reply = lambda request: completion("red")
        choose_reader("ollama", server.settings[1])
        assert (asked.result()["model"], len(old.requests)) == ("served-1", 1)
        assert app.get("reader")["current"]["model"] == "large"

        def switch_back():
            assert old.arrivals.acquire(timeout=PATIENCE_S)
            server.requests.clear()
            choose_reader("ollama", server.settings[1])

        choose_reader("ollama", old.settings[1])
        map_and_wait(app, switch_back)
        assert {request["model"] for request in server.requests} == {"large"}
        old.shutdown()


@pytest.mark.parametrize(
    ("method", "route", "headers"),
    [
        ("GET", "search", {}),
        ("GET", "search", {"Accept": "application/x-ndjson"}),
        ("POST", "chapters", {}),
        ("POST", "reader/test", {}),
    ],
)
def test_a_call_to_a_silent_reader_ends_with_its_caller(app, server, method, route, headers):
    server.reply = silence
    app.http.put("reader?test=false", json=choice(server)).raise_for_status()
    values = {"search": {"params": QUESTION}, "chapters": {"params": {"video": "a.mp4"}}}
    request = app.http.build_request(
        method, route, headers=headers, **values.get(route, {"json": choice(server)})
    )
    caller = HTTPConnection("127.0.0.1", app.port)
    caller.request(method, request.url.raw_path.decode(), request.content, dict(request.headers))
    assert server.arrivals.acquire(timeout=PATIENCE_S)
    caller.close()
    assert server.hang_ups.acquire(timeout=60)
    assert len(server.requests) == 1
    assert app.get("search", q="red")["kind"] == "search"


def test_the_page_keeps_and_tests_the_users_values_and_names_a_role_that_stays(app, server, browser):
    app.http.put("reader?test=false", json=choice(server)).raise_for_status()
    text = (
        f"reader:\n  backend: openai\n  base_url: {choice(server)['base_url']} # mine\n  model: large\n"
        "  max_tokens: 77\n  extra_body: {think: false}\njudge.base_url: http://127.0.0.1:9/v1\n"
    )
    user_settings_file().write_text(text)
    server.reply = capable
    with tabs(browser) as tab:
        page = tab(f"{app.address}/settings")
        page.get_by_role("button", name="Test it").click()
        expect(page.get_by_text("It works")).to_be_visible()
        page.get_by_role("button", name="Use this reader").click()
        expect(page.get_by_text("Saved")).to_contain_text("except for the roles named below")
        expect(page.get_by_text("The judge does not follow")).to_contain_text("127.0.0.1:9")
    assert (server.requests[0]["max_tokens"], server.requests[0]["think"]) == (77, False)
    found = "  tools: true\n  picture_tokens: 500\n"
    assert sorted(user_settings_file().read_text().splitlines()) == sorted((text + found).splitlines())


def test_the_page_offers_the_models_that_see_and_a_test_can_be_cancelled(app, server, browser):
    seeing = [{"id": name, "capabilities": {"vision": name != "blind"}} for name in ("blind", "one", "two")]
    server.pages["/v1/models"] = {"data": seeing}
    server.reply = silence
    with tabs(browser) as tab:
        page = tab(f"{app.address}/settings")
        page.get_by_label("Another server").check()
        page.get_by_label("The server's address").fill(server.address.removesuffix("/v1"))
        assert server.visits == []
        page.get_by_role("button", name="Find its models").click()
        offered = page.get_by_role("group", name="The server's models").get_by_role("button")
        expect(offered).to_have_text(["one", "two"])
        offered.last.click()
        for leave in (
            page.get_by_role("button", name="Cancel").click,
            lambda: page.get_by_label("Model", exact=True).fill("x"),
        ):
            page.get_by_role("button", name="Test it").click()
            assert server.arrivals.acquire(timeout=PATIENCE_S)
            leave()
            assert server.hang_ups.acquire(timeout=60)
            expect(page.locator(".panel [role=status]")).to_be_empty()
    assert {request["model"] for request in server.requests} == {"two"}


def test_another_servers_key_does_not_go_to_ollama(app, server, monkeypatch):
    monkeypatch.setenv("VIDLOCI_READER_KEY", "for-the-hosted-one")
    server.reply = capable
    app.http.post("reader/test", json=choice(server) | {"preset": "ollama"}).raise_for_status()
    assert set(server.keys) == {"Bearer unused"}


def test_the_page_shows_an_agents_steps_as_they_come(app, server, browser):
    server.reply = capable
    app.http.put("reader", json=choice(server)).raise_for_status()
    may_answer = threading.Event()
    cited = [{"video": "a.mp4", "start_s": 0, "end_s": 9}]

    def reply(request):
        if len(request["messages"]) == 2:
            return tool_turn(tool_call("search", query="red"))
        may_answer.wait(PATIENCE_S)
        return tool_turn(tool_call("give_answer", answer="Nothing but red.", cited=cited))

    server.reply = reply
    with tabs(browser) as tab:
        page = tab(f"{app.address}/search?q=What is on the first screen?")
        expect(page.locator(".answer .steps li")).to_have_text(["Searching for “red”"])
        may_answer.set()
        expect(page.locator(".answer .words")).to_have_text("Nothing but red.")
        expect(page.locator(".answer summary")).to_have_text("The reader took 1 step")


def test_only_a_few_photographs_are_taken_at_once(app):
    png = io.BytesIO()
    Image.new("RGB", (8, 8)).save(png, "PNG")
    request = app.http.build_request("POST", "photos", content=png.getvalue())
    slow = [HTTPConnection("127.0.0.1", app.port) for _ in range(5)]
    for upload in slow:
        upload.request("POST", request.url.path, headers=dict(request.headers))
    refused, _, _ = select.select([upload.sock for upload in slow], [], [], PATIENCE_S)
    for upload in slow:
        if upload.sock not in refused:
            upload.send(request.content)
    assert sorted(upload.getresponse().status for upload in slow) == [200] * 4 + [429]
