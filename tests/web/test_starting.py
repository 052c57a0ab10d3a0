import threading

import pytest
from support.web import App, expect, tabs

import vidloci
from vidloci.web._server import token_for
from vidloci.web._worker import IndexJob, Worker, WorkerEnded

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


def test_a_token_is_needed_off_loopback_and_is_then_kept_as_a_cookie(browser, broken, tmp_path, monkeypatch):
    monkeypatch.delenv("VIDLOCI_TOKEN", raising=False)
    assert [token_for(host) for host in ("127.0.0.1", "localhost", "::1")] == [None] * 3
    assert len({token_for(host) for host in ("0.0.0.0", "::", "192.0.2.1", "nas", "")} - {None}) == 5
    monkeypatch.setenv("VIDLOCI_TOKEN", TOKEN)
    with App(tmp_path, broken, tmp_path) as app, tabs(browser) as tab:
        for path in ("/", "/?token=wrong", "/api/v1/library", "/static/main.js"):
            assert app.http.get(app.address + path).status_code == 401
        assert (
            app.http.get("library", headers={"Authorization": f"Bearer {TOKEN}", "Host": "nas"}).status_code
            == 200
        )
        page = tab(app.printed)
        expect(page.get_by_text("No videos here yet")).to_be_visible()
        assert (page.url, page.evaluate("document.cookie")) == (f"{app.address}/", "")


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
