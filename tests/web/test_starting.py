import os
import re
import stat
import subprocess
import sys
import threading
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
from support.datasets import colour_questions
from support.web import App, expect, tabs

import vidloci
from vidloci.library._worker import IndexJob, Worker, WorkerEnded
from vidloci.web._annotating import annotating

TOKEN = "0123456789abcdefgh"


@pytest.fixture
def broken(tiny, tmp_path):
    """Settings whose encoder cannot load, so that nothing is indexed."""
    (tmp_path / "encoder").mkdir()
    return [*tiny, f"encoder.model={tmp_path / 'encoder'}"]


def test_with_no_folder_it_offers_samples_and_says_when_the_models_cannot_load(
    browser, broken, tmp_path, monkeypatch
):
    monkeypatch.setattr("vidloci.web._sample._FPS", 1)  # fewer frames to make
    with App(None, broken, tmp_path) as app, tabs(browser) as tab:
        page = tab(f"{app.address}/")
        expect(page.locator(".card")).to_have_count(3)
        expect(page.locator(".progress")).to_contain_text("The models could not be loaded")
        expect(page.locator(".progress")).to_contain_text(str(tmp_path / "encoder"))
        expect(page.locator(".welcome a").first).to_have_attribute("href", "/search?q=a+cup+of+coffee")
        page.get_by_text("Home 2025").click()
        expect(page.locator(".cue")).to_have_text(
            ["0:06This is exhibit Tundra.", "0:12This is exhibit Quartz."]
        )


@pytest.fixture
def token_file(tmp_path, monkeypatch):
    monkeypatch.delenv("VIDLOCI_TOKEN", raising=False)
    monkeypatch.setenv("VIDLOCI_SETTINGS", str(tmp_path / "own/settings.yaml"))
    return tmp_path / "own/server-token"


def status_of(address, **options):
    return httpx.get(address, trust_env=False, timeout=60, **options).status_code


def test_a_browser_is_asked_for_the_token_once_and_its_bookmarks_outlast_a_restart(
    browser, broken, tmp_path, token_file
):
    with App(tmp_path, broken, tmp_path) as app, browser.new_context() as context:
        page = context.new_page()
        assert page.goto(f"{app.address}/palace").status == 401
        page.get_by_label("Token").fill(token_file.read_text().strip())
        page.keyboard.press("Enter")
        expect(page.get_by_text("Nothing has been mapped yet")).to_be_visible()
        assert (page.url, page.evaluate("document.cookie")) == (f"{app.address}/palace", "")
        assert stat.S_IMODE(token_file.stat().st_mode) == 0o600
        app.stop()
        app.start()
        page = context.new_page()
        page.goto(app.address)
        expect(page.get_by_text("No videos here yet")).to_be_visible()

        # A server on another port is sent the cookie, and a copied link to a picture holds the key.
        cookie = {"Cookie": "{name}={value}".format(**context.cookies()[0])}
        key = {"key": page.evaluate("localStorage.getItem('key')")}
        assert app.token not in f"{cookie} {key}"
        halves = ({"headers": cookie}, {"params": key}, {"headers": cookie, "params": key})
        assert [status_of(f"{app.address}/api/v1/library", **half) for half in halves] == [401, 401, 200]


def test_programs_send_the_token_to_the_app_and_to_the_annotation_tool(broken, tmp_path, token_file):
    tool = annotating(colour_questions(tmp_path, (1,)), tmp_path / "out.jsonl", vidloci.Config(), 0)
    with App(tmp_path, broken, tmp_path) as app, tool as printed:
        token = token_file.read_text().strip()
        for address, route in ((app.printed, "library"), (printed, "questions")):
            assert address.endswith(f"/?token={token}")
            route = f"api/v1/{route}"
            root = address.partition("?")[0]
            for path in ("", "?token=wrong", "?token=", route, f"{route}?token=é", "static/main.js"):
                assert status_of(root + path) == 401
            assert status_of(root + route, headers={"Authorization": f"Bearer {token}", "Host": "nas"}) == 200
            assert status_of(root + route, params={"token": token}) == 200


def test_a_token_that_others_can_read_is_refused_and_the_environment_can_give_one(
    command, broken, tmp_path, token_file, monkeypatch
):
    token_file.parent.mkdir()
    for text, mode, error in ((TOKEN, 0o644, "other users have access"), ("", 0o600, "at least 16 letters")):
        token_file.write_text(text)
        token_file.chmod(mode)
        status, _, errors = command("serve", tmp_path, "--port", 0, "--no-browser")
        assert (status, str(token_file) in errors, error in errors) == (2, True, True), errors
    monkeypatch.setenv("VIDLOCI_TOKEN", TOKEN)
    with App(tmp_path, broken, tmp_path) as app:
        assert app.printed.endswith(f"?token={TOKEN}")


def test_the_browser_is_opened_with_no_token_on_its_command_line(browser, broken, tmp_path, token_file):
    program = (
        "import sys, vidloci, webbrowser\n"
        "webbrowser.register('echo', None, webbrowser.BackgroundBrowser('echo'), preferred=True)\n"
        "vidloci.serve(sys.argv[1], vidloci.load_config(*sys.argv[2:]), port=0, browser=True)"
    )
    words = [sys.executable, "-c", program, tmp_path, *broken]
    variables = os.environ | {"TMPDIR": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=variables) as server:
        try:
            address = re.search(r"http://[^?\s]+", server.stdout.readline())[0]
            opened = server.stdout.readline().strip()
            assert token_file.read_text().strip() not in opened
            assert stat.S_IMODE(Path(opened.removeprefix("file://")).stat().st_mode) == 0o600
            with browser.new_context() as context:
                page = context.new_page()
                page.goto(opened)
                expect(page.get_by_text("No videos here yet")).to_be_visible()
                assert page.url == address
        finally:
            server.kill()


def test_what_cannot_be_served_is_refused_by_name(command, server, tmp_path):
    (tmp_path / "a.mp4").touch()
    for words, error in (
        ([tmp_path / "missing"], "missing: no such folder"),
        ([tmp_path / "a.mp4"], "a.mp4: not a folder"),
        ([tmp_path, "search.method=tstar"], "needs a search that has an index"),
        ([tmp_path, "--port", server.server_port], f"--port {server.server_port}: Address already in use"),
        ([tmp_path, "--port", 70_000], "--port 70000"),
    ):
        status, _, errors = command("serve", *words, "--no-browser")
        assert (status, error in errors) == (2, True), errors


def test_the_worker_starts_nothing_while_it_is_held_and_can_be_ended(tmp_path):
    worker, outcomes = Worker(vidloci.Config()), []

    def run():
        with pytest.raises(vidloci.VidlociError) as failed:
            worker.run(IndexJob(tmp_path / "missing.mp4", ()), print)
        outcomes.append(failed.value)

    run()
    worker.hold(True)
    (waiting := threading.Thread(target=run)).start()
    waiting.join(0.5)
    assert len(outcomes) == 1
    worker.hold(False)
    waiting.join()
    worker.end()
    run()
    assert ["no such file" in str(each) for each in outcomes] == [True, True, False]
    assert isinstance(outcomes[-1], WorkerEnded)


def test_a_request_that_is_never_finished_does_not_keep_the_app_from_stopping(tiny, tmp_path):
    with App(tmp_path, tiny, tmp_path / "palaces") as app:
        request = app.http.build_request("POST", "photos", content=b"never sent")
        upload = HTTPConnection("127.0.0.1", app.port)
        upload.request("POST", request.url.path, headers=dict(request.headers))
        app.get("status")
    with pytest.raises(ConnectionRefusedError):
        HTTPConnection("127.0.0.1", app.port).connect()
